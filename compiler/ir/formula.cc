#include "compiler/ir/formula.h"

namespace kiln {

format::Formula::Operand Register(int index) {
  format::Formula::Operand operand;
  operand.set_reg(index);
  return operand;
}

format::Formula::Operand Immediate(float constant) {
  format::Formula::Operand operand;
  operand.set_constant(constant);
  return operand;
}

void AddStep(format::Formula& formula, format::Function function,
             std::span<const format::Formula::Operand> operands) {
  format::Formula::Step& step = *formula.add_steps();
  step.set_function(function);
  step.mutable_operands()->Assign(operands.begin(), operands.end());
}

format::Formula UnaryFormula(format::Function function,
                             const std::vector<float>& constants) {
  std::vector operands = {Register(0)};
  for (const float constant : constants)
    operands.push_back(Immediate(constant));
  format::Formula formula;
  AddStep(formula, function, operands);
  return formula;
}

int AppendFormula(format::Formula& formula, int inputs,
                  const format::Formula& tail, std::span<const int> sources) {
  std::vector<int> registers(sources.begin(), sources.end());
  for (const format::Formula::Step& step : tail.steps()) {
    registers.push_back(inputs + formula.steps_size());
    for (format::Formula::Operand& operand :
         *(*formula.add_steps() = step).mutable_operands()) {
      if (operand.has_reg()) operand.set_reg(registers[operand.reg()]);
    }
  }
  return registers.back();
}

}  // namespace kiln
