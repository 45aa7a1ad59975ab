#ifndef KILN_VISION_CORE_ANTIALIAS_H_
#define KILN_VISION_CORE_ANTIALIAS_H_

#include <memory>

#include "vision/core/resize.h"

namespace kiln {

// Pillow 13's resize with any filter but the nearest, bit for bit.
std::unique_ptr<Resizer> MakeAntialiasedResizer(Filter filter,
                                                const ResizeShape& shape);

}  // namespace kiln

#endif  // KILN_VISION_CORE_ANTIALIAS_H_
