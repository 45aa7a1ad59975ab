#ifndef KILN_VISION_TRANSFORMS_STEPS_H_
#define KILN_VISION_TRANSFORMS_STEPS_H_

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "vision/core/image.h"

// The transforms from picture to picture by torchvision's names and arguments,
// for files and for Python.
namespace kiln::transforms {

// A word, or numbers with any nesting flattened. True is 1.
using Argument = std::variant<std::string, std::vector<double>>;
using Arguments = std::map<std::string, Argument, std::less<>>;

using Step = std::function<absl::StatusOr<Image>(const ImageView&)>;

struct Signature {
  std::string name;
  // In torchvision's order.
  std::vector<std::string> parameters;
};

std::vector<Signature> StepSignatures();

// Errors name the step and the argument. The step's own name it too.
absl::StatusOr<Step> MakeStep(std::string_view name,
                              const Arguments& arguments);

}  // namespace kiln::transforms

#endif  // KILN_VISION_TRANSFORMS_STEPS_H_
