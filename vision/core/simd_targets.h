#ifndef KILN_VISION_CORE_SIMD_TARGETS_H_
#define KILN_VISION_CORE_SIMD_TARGETS_H_

// The instruction sets that vision's loops are built for. Include it before
// Highway.
#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS                                              \
  (HWY_SSSE3 | HWY_SSE4 | ((HWY_AVX2 - 1) & ~HWY_AVX3_DL) | HWY_ALL_SVE | \
   HWY_NEON_BF16 | HWY_NEON)

#endif  // KILN_VISION_CORE_SIMD_TARGETS_H_
