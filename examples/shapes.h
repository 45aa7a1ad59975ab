#ifndef KILN_EXAMPLES_SHAPES_H_
#define KILN_EXAMPLES_SHAPES_H_

#include <cstdint>
#include <filesystem>

#include "absl/status/status.h"

namespace kiln {

// Draws `count` pictures of circles, squares, triangles and crosses on
// cluttered backgrounds. Writes `folder`/images/*.png and their COCO labels,
// `folder`/instances.json. The same seed gives the same files; different seeds
// share no picture. examples/shapes.onnx was trained on seed 0.
absl::Status WriteShapes(const std::filesystem::path& folder, int count,
                         uint32_t seed);

}  // namespace kiln

#endif  // KILN_EXAMPLES_SHAPES_H_
