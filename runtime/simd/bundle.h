#ifndef KILN_RUNTIME_SIMD_BUNDLE_H_
#define KILN_RUNTIME_SIMD_BUNDLE_H_

#include "runtime/simd/vector.h"

namespace kiln::simd::KILN_ISA {

// Several vectors that take each step of a function together. A function is one
// long chain, and a CPU does not look far enough ahead to overlap many of them.
template <int kCount>
struct Bundle {
  using V = Bundle;

  // The bundle of make(0), make(1)...
  template <typename Make>
  static HWY_INLINE V Of(Make make) {
    V bundle;
    Unrolled<kCount>([&](int i) { bundle.at[i] = make(i); });
    return bundle;
  }
  template <auto kOperation, typename... Operands>
  static HWY_INLINE V Each(const Operands&... operands) {
    return Of([&](int i) { return kOperation(operands.at[i]...); });
  }

  static HWY_INLINE V LoadFrom(const float* from) {
    return Of([&](int i) { return Load(from + i * kLanes); });
  }
  HWY_INLINE void StoreTo(float* to) const {
    Unrolled<kCount>([&](int i) { Store(at[i], to + i * kLanes); });
  }

  // VectorOps, vector by vector.
  static HWY_INLINE V Set(float x) {
    return Of([&](int) { return VectorOps::Set(x); });
  }
  static HWY_INLINE V Fma(V a, V b, V c) {
    return Each<VectorOps::Fma>(a, b, c);
  }
  static HWY_INLINE V Abs(V x) { return Each<VectorOps::Abs>(x); }
  static HWY_INLINE V Sqrt(V x) { return Each<VectorOps::Sqrt>(x); }
  static HWY_INLINE V Floor(V x) { return Each<VectorOps::Floor>(x); }
  static HWY_INLINE V IfEqual(V a, V b, V yes, V no) {
    return Each<VectorOps::IfEqual>(a, b, yes, no);
  }
  static HWY_INLINE V IfLess(V a, V b, V yes, V no) {
    return Each<VectorOps::IfLess>(a, b, yes, no);
  }
  static HWY_INLINE V Min(V a, V b) { return Each<VectorOps::Min>(a, b); }
  static HWY_INLINE V Max(V a, V b) { return Each<VectorOps::Max>(a, b); }
  static HWY_INLINE V IfNan(V x, V yes) {
    return Each<VectorOps::IfNan>(x, yes);
  }
  static HWY_INLINE V FromExponent(V x) {
    return Each<VectorOps::FromExponent>(x);
  }
  static HWY_INLINE V ToExponent(V x) { return Each<VectorOps::ToExponent>(x); }

  friend HWY_INLINE V operator+(V a, V b) {
    return Of([&](int i) { return a.at[i] + b.at[i]; });
  }
  friend HWY_INLINE V operator-(V a, V b) {
    return Of([&](int i) { return a.at[i] - b.at[i]; });
  }
  friend HWY_INLINE V operator*(V a, V b) {
    return Of([&](int i) { return a.at[i] * b.at[i]; });
  }
  friend HWY_INLINE V operator/(V a, V b) {
    return Of([&](int i) { return a.at[i] / b.at[i]; });
  }

  FloatVector at[kCount];
};

// The vectors in a bundle: as many as the registers can carry through SiLU.
inline constexpr int kBundle = 4;

// Calls body(a bundle, its first float) so as to cover `count` floats.
template <typename Body>
HWY_INLINE void ForEachBundle(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + kBundle * kLanes <= count; i += kBundle * kLanes)
    body(Bundle<kBundle>{}, i);
  for (; i < count; i += kLanes) body(Bundle<1>{}, i);
}

}  // namespace kiln::simd::KILN_ISA

#endif  // KILN_RUNTIME_SIMD_BUNDLE_H_
