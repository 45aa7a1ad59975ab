#ifndef KILN_VERIFY_EVALUATION_SUSPECTS_H_
#define KILN_VERIFY_EVALUATION_SUSPECTS_H_

#include <string>
#include <vector>

#include "runtime/format/metadata.pb.h"

// The mistakes that people make in preprocessing.
namespace kiln {

// The contract with each other pairing of the customary means and deviations.
std::vector<format::Preprocess> OtherNormalizations(
    const format::Preprocess& contract);

// The contract with each other resize mode that suits the kind of model.
std::vector<format::Preprocess> ListOtherResizeModes(
    const format::Preprocess& contract, bool is_classifier);

// The resizing flags that would turn `from` into `to`, such as "--pad 100, not
// 114". Empty if they are the same.
std::string DescribeResizeChange(const format::Preprocess& from,
                                 const format::Preprocess& to);

// BGR for RGB, or the reverse. Grey stays grey.
format::Preprocess WithSwappedColor(format::Preprocess contract);

// How a contract's preprocessing departs from the right one.
struct Mistake {
  // "swapped_channels", "wrong_mean", "wrong_std" or "other_resizing".
  std::string kind;
  // Such as "red and blue are swapped (--color bgr, where rgb is right)".
  std::string text;
};
std::vector<Mistake> FindMistakes(const format::Preprocess& used,
                                  const format::Preprocess& right);

}  // namespace kiln

#endif  // KILN_VERIFY_EVALUATION_SUSPECTS_H_
