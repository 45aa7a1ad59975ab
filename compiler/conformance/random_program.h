#ifndef KILN_COMPILER_CONFORMANCE_RANDOM_PROGRAM_H_
#define KILN_COMPILER_CONFORMANCE_RANDOM_PROGRAM_H_

#include <cstdint>

#include "runtime/format/graph.h"

namespace kiln {

// A few nodes drawn from every primitive, on ragged shapes and mixed types. It
// has one input.
Graph RandomProgram(uint32_t seed);

// For every fourth seed, it holds NaN, infinities and a denormal.
Tensor RandomInput(const Graph& graph, uint32_t seed);

}  // namespace kiln

#endif  // KILN_COMPILER_CONFORMANCE_RANDOM_PROGRAM_H_
