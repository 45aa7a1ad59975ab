#ifndef KILN_COMPILER_FALLBACK_H_
#define KILN_COMPILER_FALLBACK_H_

#include <string>

#include "compiler/source/source.h"
#include "compiler/targets/target.h"

namespace kiln {

// Why the target's operator rules leave `node` to the CPU. Empty if they do
// not, or if the target has none.
std::string FindFallbackReason(const SourceNode& node, const Target& target);

// The same by the limits alone: an operator that no rule names has none.
std::string FindExceededLimit(const SourceNode& node, const Target& target);

}  // namespace kiln

#endif  // KILN_COMPILER_FALLBACK_H_
