#include "runtime/kernels/formula.h"

namespace kiln {

TileFormula::TileFormula(const simd::Kernels& kernels,
                         const format::Formula& formula, int inputs)
    : kernels_(kernels), inputs_(inputs) {
  for (const format::Formula::Step& step : formula.steps()) {
    Instruction& instruction = steps_.emplace_back(step.function());
    for (int i = 0; i < step.operands_size(); ++i) {
      instruction.sources[i] =
          step.operands(i).has_reg() ? step.operands(i).reg() : -1;
      instruction.constants[i].fill(step.operands(i).constant());
    }
  }
}

float* TileFormula::Run(float* tiles, int64_t pitch, int64_t count) const {
  float* result = tiles + (inputs_ - 1) * pitch;
  for (const Instruction& step : steps_) {
    simd::Operand operands[kMaxArity];
    for (int i = 0; i < kMaxArity; ++i) {
      const bool is_constant = step.sources[i] < 0;
      operands[i] = {is_constant ? step.constants[i].data()
                                 : tiles + step.sources[i] * pitch,
                     is_constant};
    }
    result += pitch;
    kernels_.apply(step.function, operands, count, result);
  }
  return result;
}

}  // namespace kiln
