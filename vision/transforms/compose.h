#ifndef KILN_VISION_TRANSFORMS_COMPOSE_H_
#define KILN_VISION_TRANSFORMS_COMPOSE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "vision/transforms/steps.h"
#include "vision/transforms/tensors.h"

namespace kiln::transforms {

// Transforms in a row, described in YAML or JSON. Immutable, so threads may
// share it.
//
//   - resize: 256
//   - center_crop: {output_size: [224, 224]}
//   - to_tensor
//   - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
class Compose {
 public:
  // A tensor if the steps end in to_tensor, or in that and normalize.
  using Result = std::variant<Image, Planes<float>>;

  // Errors give the line.
  static absl::StatusOr<Compose> Parse(const std::string& text);
  static absl::StatusOr<Compose> Load(const std::filesystem::path& path);

  absl::StatusOr<Result> Run(const ImageView& picture) const;

 private:
  absl::Status Add(const std::string& name, const Arguments& arguments);

  std::vector<Step> steps_;
  bool to_tensor_ = false;
  std::optional<Moments> moments_;
};

}  // namespace kiln::transforms

#endif  // KILN_VISION_TRANSFORMS_COMPOSE_H_
