#ifndef KILN_RUNTIME_EXECUTOR_SELF_CHECK_H_
#define KILN_RUNTIME_EXECUTOR_SELF_CHECK_H_

#include <span>

#include "runtime/simd/kernels.h"

namespace kiln {

// Whether the kernels give the reference's bytes on a tiny program that takes
// in each way of multiplying.
bool PassesSelfCheck(const simd::Kernels& kernels);

// The kernels that this CPU has and that pass, fastest first. May be empty.
std::span<const simd::Kernels* const> TrustedKernels();

}  // namespace kiln

#endif  // KILN_RUNTIME_EXECUTOR_SELF_CHECK_H_
