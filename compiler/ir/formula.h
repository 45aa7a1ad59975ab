#ifndef KILN_COMPILER_IR_FORMULA_H_
#define KILN_COMPILER_IR_FORMULA_H_

#include <span>
#include <vector>

#include "runtime/format/op.pb.h"

namespace kiln {

format::Formula::Operand Register(int index);
format::Formula::Operand Immediate(float constant);

void AddStep(format::Formula& formula, format::Function function,
             std::span<const format::Formula::Operand> operands);

// function(register 0, constants...).
format::Formula UnaryFormula(format::Function function,
                             const std::vector<float>& constants = {});

// Appends the steps of `tail` to a formula that has `inputs` inputs. Input i of
// `tail` becomes register sources[i]. Gives the register of tail's result.
int AppendFormula(format::Formula& formula, int inputs,
                  const format::Formula& tail, std::span<const int> sources);

}  // namespace kiln

#endif  // KILN_COMPILER_IR_FORMULA_H_
