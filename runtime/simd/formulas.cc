// Float arithmetic on scratch tiles.

#include <limits>

#include "runtime/arithmetic/function_table.h"
#include "runtime/simd/bundle.h"

namespace kiln::simd::KILN_ISA {
namespace {

HWY_FLATTEN void Apply(int function, const Operand* operands, int64_t count,
                       float* result) {
  const float* data[kMaxArity];
  int64_t mask[kMaxArity];
  Unrolled<kMaxArity>([&](int n) {
    data[n] = operands[n].data;
    mask[n] = operands[n].is_constant ? 0 : -1;
  });
  int64_t i = 0;
  const auto apply = [&]<int kCount>(Bundle<kCount>) {
    WithFunction<Functions<Bundle<kCount>>>(function, [&](auto row) {
      for (; i + kCount * kLanes <= count; i += kCount * kLanes) {
        const auto y = CallRow(row, [&](int n) {
          return Bundle<kCount>::Of([&](int v) {
            return Load(data[n] + ((i + v * kLanes) & mask[n]));
          });
        });
        y.StoreTo(result + i);
      }
    });
  };
  apply(Bundle<kBundle>());
  if (i < count) apply(Bundle<1>());
}

template <bool kIsMax, int kCount>
HWY_INLINE Bundle<kCount> Fold(const float* tile, int64_t stride, int rows) {
  using V = Bundle<kCount>;
  V folded = V::Set(kIsMax ? -std::numeric_limits<float>::infinity() : 0);
  for (int r = 0; r < rows; ++r) {
    const V x = V::LoadFrom(tile + r * stride);
    folded = kIsMax ? V::Max(x, folded) : x + folded;
  }
  return folded;
}

// Calls visit(row, e^(x - the largest x)) down the rows, and gives their sum.
template <int kCount, typename Visit>
HWY_INLINE Bundle<kCount> SumPowers(const float* tile, int64_t stride, int rows,
                                    Visit visit) {
  using V = Bundle<kCount>;
  const V largest = Fold<true, kCount>(tile, stride, rows);
  V sum = V::Set(0);
  for (int r = 0; r < rows; ++r) {
    const V power = Functions<V>::Exp(V::LoadFrom(tile + r * stride) - largest);
    visit(r, power);
    sum = power + sum;
  }
  return sum;
}

HWY_FLATTEN void Reduce(int kind, const float* tile, int64_t stride, int rows,
                        int cols, float* result) {
  ForEachBundle(cols, [&]<int kCount>(Bundle<kCount> folded, int64_t c) {
    using V = Bundle<kCount>;
    if (kind == format::Reduce::MAX) {
      folded = Fold<true, kCount>(tile + c, stride, rows);
    } else if (kind == format::Reduce::EXPECTATION) {
      folded = V::Set(0);
      const V sum = SumPowers<kCount>(
          tile + c, stride, rows,
          [&](int r, V power) { folded = power * V::Set(r) + folded; });
      folded = folded / sum;
    } else {
      folded = Fold<false, kCount>(tile + c, stride, rows);
      if (kind == format::Reduce::MEAN) folded = folded / V::Set(rows);
    }
    folded.StoreTo(result + c);
  });
}

HWY_FLATTEN void Softmax(float* tile, int64_t stride, int rows, int cols) {
  ForEachBundle(cols, [&]<int kCount>(Bundle<kCount>, int64_t c) {
    using V = Bundle<kCount>;
    float* const column = tile + c;
    const V sum = SumPowers<kCount>(column, stride, rows, [&](int r, V power) {
      power.StoreTo(column + r * stride);
    });
    for (int r = 0; r < rows; ++r)
      (V::LoadFrom(column + r * stride) / sum).StoreTo(column + r * stride);
  });
}

}  // namespace

void AddFormulas(Kernels& kernels) {
  kernels.apply = Apply;
  kernels.reduce = Reduce;
  kernels.softmax = Softmax;
}

}  // namespace kiln::simd::KILN_ISA
