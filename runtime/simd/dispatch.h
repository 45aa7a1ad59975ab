#ifndef KILN_RUNTIME_SIMD_DISPATCH_H_
#define KILN_RUNTIME_SIMD_DISPATCH_H_

#include <vector>

#include "runtime/simd/kernels.h"

namespace kiln::simd {

// The kernels that this CPU can run, fastest first. May be empty.
std::vector<const Kernels*> SupportedKernels();

}  // namespace kiln::simd

#endif  // KILN_RUNTIME_SIMD_DISPATCH_H_
