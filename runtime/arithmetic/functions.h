#ifndef KILN_RUNTIME_ARITHMETIC_FUNCTIONS_H_
#define KILN_RUNTIME_ARITHMETIC_FUNCTIONS_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace kiln {

// The IEEE operations that every function is built from, on one float. The
// SIMD kernels supply the same operations on vectors.
struct ScalarOps {
  using V = float;
  static V Set(float x) { return x; }
  static V Fma(V a, V b, V c) { return std::fma(a, b, c); }
  static V Abs(V x) { return std::fabs(x); }
  static V Sqrt(V x) { return std::sqrt(x); }
  static V Floor(V x) { return std::floor(x); }
  // Both give `b` if either is NaN, or if they are zeros of any sign.
  static V Min(V a, V b) { return a < b ? a : b; }
  static V Max(V a, V b) { return a > b ? a : b; }
  static V IfLess(V a, V b, V yes, V no) { return a < b ? yes : no; }
  static V IfEqual(V a, V b, V yes, V no) { return a == b ? yes : no; }
  static V IfNan(V x, V yes) { return std::isnan(x) ? yes : x; }
  // The float whose exponent field is the low bits of x.
  static V ToExponent(V x) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(x) << 23);
  }
  // The exponent field of a positive float.
  static V FromExponent(V x) { return std::bit_cast<int32_t>(x) >> 23; }
};

// Adding this rounds a float below 2^22 to an integer, ties to even, and leaves
// that integer in the low bits.
inline constexpr float kRounder = 12582912.0f;

// Each function is one fixed sequence of operations, so scalars and vectors of
// any width give the same bits. The coefficients are minimax fits.
template <typename Ops>
struct Functions : Ops {
  using V = typename Ops::V;
  using Ops::Abs, Ops::Fma, Ops::IfLess, Ops::Max, Ops::Min, Ops::Set;

  static V Clamp(V x, V low, V high) { return Min(high, Max(low, x)); }

  static V LeakyRelu(V x, V slope) { return IfLess(x, Set(0), x * slope, x); }

  static V Exp(V x) {
    x = Clamp(x, Set(-104), Set(89));
    const V n = Fma(x, Set(kLog2E), Set(kRounder)) - Set(kRounder);
    // Two factors reach the denormals and infinity, which one cannot.
    const V half = Fma(n, Set(0.5f), Set(kRounder)) - Set(kRounder);
    return ExpOfRemainder(x, n) * PowerOfTwo(half) * PowerOfTwo(n - half);
  }

  static V Log(V x) {
    // Moved toward 1, x is no denormal and its product with root 2 is finite.
    const V shift = IfLess(x, Set(1), Set(-24), Set(24));
    const V moved = x * PowerOfTwo(Set(0) - shift);
    const V n = Ops::FromExponent(moved * Set(1.41421356f)) - Set(127);
    const V m = moved * PowerOfTwo(Set(0) - n);
    // The series of 2 artanh s.
    const V s = (m - Set(1)) / (m + Set(1));
    const V y =
        Fma(n + shift, Set(0.693147181f),
            s * Horner(s * s, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2.0f));
    const V infinity = Set(std::numeric_limits<float>::infinity());
    return IfLess(
        Set(0), x, IfLess(x, infinity, y, x),
        IfLess(x, Set(0), Set(std::numeric_limits<float>::quiet_NaN()),
               x - infinity));
  }

  // Taylor's series near zero, and elsewhere Abramowitz and Stegun's 7.1.26.
  static V Erf(V x) {
    const V a = Min(Set(4), Abs(x));
    const V square = a * a;
    const V near =
        Horner(square, -0.000854832702f, 0.00522397763f, -0.0268661706f,
               0.112837917f, -0.376126389f, 1.12837917f);
    const V t = Set(1) / Fma(a, Set(0.3275911f), Set(1));
    const V tail = Horner(t, 1.061405429f, -1.453152027f, 1.421413741f,
                          -0.284496736f, 0.254829592f);
    const V far = Set(1) - t * tail * Exp(Set(0) - square);
    return IfLess(a, Set(0.5f), x * near, IfLess(x, Set(0), Set(0) - far, far));
  }

  static V Sigmoid(V x) { return Set(1) / OnePlusExp(Set(0) - x); }

  static V Silu(V x) {
    return Max(Set(-kNormalExp), x) / OnePlusExp(Set(0) - x);
  }

  // SiLU is max(x, 0) less a bump that depends on |x| alone. Within 0.0002.
  static V CoarseSilu(V x) {
    const V a = Abs(x);
    const V root =
        Horner(a, 0.00683424765f, 0.00323974521f, 0.332536729f, 0.895145065f);
    const V square = root * root;
    return Max(Set(0), x) - a / Fma(square, square, Set(1.37003388f));
  }

  static V Tanh(V x) {
    const V square = x * x;
    const V series = Horner(square, -0.00570490143f, 0.0206390141f,
                            -0.0537396938f, 0.13331442f, -0.333332819f);
    return IfLess(Abs(x), Set(0.625f), Fma(series * square, x, x),
                  Set(1) - Set(2) / OnePlusExp(x + x));
  }

  static V HardSigmoid(V x, V slope, V offset) {
    return Clamp(Fma(x, slope, offset), Set(0), Set(1));
  }

  static V HardSwish(V x) {
    return x * HardSigmoid(x, Set(1.0f / 6), Set(0.5f));
  }

  static V Lerp(V from, V to, V fraction) {
    return Fma(to - from, fraction, from);
  }

  static V Dequantize(V q, V zero_point, V scale) {
    return (q - zero_point) * scale;
  }

  // The integer plus kRounder, which the last three arguments include too. NaN
  // becomes the lowest integer.
  static V Quantize(V x, V inverse_scale, V zero_point, V low, V high) {
    return Min(Max(Fma(x, inverse_scale, zero_point), low), high);
  }

  // Machines disagree on a NaN's sign and payload, so one form is stored.
  static V Canonical(V x) {
    return Ops::IfNan(x, Set(std::numeric_limits<float>::quiet_NaN()));
  }

 private:
  static constexpr float kLog2E = 1.44269502f;
  // Within this, e^x and its inverse are normal floats.
  static constexpr float kNormalExp = 87;

  template <typename... Lower>
  static V Horner(V x, float highest, Lower... lower) {
    V sum = Set(highest);
    ((sum = Fma(sum, x, Set(lower))), ...);
    return sum;
  }

  static V PowerOfTwo(V n) { return Ops::ToExponent(n + Set(kRounder + 127)); }

  // e^(x - n ln 2), with ln 2 in two parts so that the first product is exact.
  static V ExpOfRemainder(V x, V n) {
    const V r = Fma(n, Set(2.12194440e-4f), Fma(n, Set(-0.693359375f), x));
    return Horner(r, 0.00138146162f, 0.00836871966f, 0.041668388f, 0.166665206f,
                  0.499999934f, 1.0f, 1.0f);
  }

  static V OnePlusExp(V x) {
    x = Clamp(x, Set(-kNormalExp), Set(kNormalExp));
    const V biased = Fma(x, Set(kLog2E), Set(kRounder + 127));
    return Fma(ExpOfRemainder(x, biased - Set(kRounder + 127)),
               Ops::ToExponent(biased), Set(1));
  }
};

using Scalar = Functions<ScalarOps>;

inline float Exp(float x) { return Scalar::Exp(x); }

}  // namespace kiln

#endif  // KILN_RUNTIME_ARITHMETIC_FUNCTIONS_H_
