#ifndef KILN_VISION_PRESETS_CONTRACT_TEXT_H_
#define KILN_VISION_PRESETS_CONTRACT_TEXT_H_

#include <string>

#include "runtime/format/metadata.pb.h"

namespace kiln {

// As the flags that would give it.
std::string FormatPreprocess(const format::Preprocess& preprocess);

std::string FormatDecoder(const format::Decoder& decoder);

}  // namespace kiln

#endif  // KILN_VISION_PRESETS_CONTRACT_TEXT_H_
