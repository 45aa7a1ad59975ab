#include "runtime/simd/dispatch.h"

#include <sys/auxv.h>

#include "hwy/targets.h"

namespace kiln::simd {

#if HWY_ARCH_X86

namespace avx2 {
const Kernels& Table();
}  // namespace avx2
namespace vnni {
const Kernels& Table();
}  // namespace vnni

std::vector<const Kernels*> SupportedKernels() {
  std::vector<const Kernels*> supported;
  const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3_DL) != 0) supported.push_back(&vnni::Table());
  if ((targets & HWY_AVX2) != 0) supported.push_back(&avx2::Table());
  return supported;
}

#else

namespace dotprod {
const Kernels& Table();
}  // namespace dotprod
namespace neon {
const Kernels& Table();
}  // namespace neon

// Highway's own choice would leave the dot product unused on Cortex-A55.
std::vector<const Kernels*> SupportedKernels() {
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0) return {&neon::Table()};
  return {&dotprod::Table(), &neon::Table()};
}

#endif

}  // namespace kiln::simd
