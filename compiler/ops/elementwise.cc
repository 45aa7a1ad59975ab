// Arithmetic, comparisons and activations, each a formula.

#include <cmath>
#include <limits>
#include <numbers>

#include "base/status.h"
#include "compiler/ops/call.h"

namespace kiln {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// An operand after the first: an attribute with its default, or a fixed number.
struct Parameter {
  std::string attribute;
  float value;
};

void AddUnary(OperatorTable& table, const std::string& name,
              format::Function function,
              const std::vector<Parameter>& parameters = {}) {
  table.Add(name, 1, [=](Call& call) {
    std::vector operands = {call[0]};
    for (const auto& [attribute, value] : parameters)
      operands.emplace_back(call.Number(attribute, value));
    return Term::Apply(function, operands).value();
  });
}

void AddUnary(OperatorTable& table, const std::string& name,
              Term (*formula)(const Term&, const Call&)) {
  table.Add(name, 1,
            [=](Call& call) { return formula(call[0], call).value(); });
}

using Binary = Term (*)(const Term&, const Term&);

Builder::Result Fold(const Call& call, Binary combine) {
  Term result = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    KILN_REQUIRE(call.Has(i), "input ", i, " is missing");
    result = combine(result, call[i]);
  }
  return result.value();
}

void AddFold(OperatorTable& table, const std::string& name, Binary combine) {
  table.Add(name, 1, [=](Call& call) { return Fold(call, combine); });
}

Builder::Result Clip(Call& call) {
  KILN_REQUIRE(!call.builder.value(call.inputs[0]).quantized(),
               "clipping integers is not supported");
  return Term::Apply(
             format::CLAMP,
             {call[0], call.Has(1) ? call[1] : call.Number("min", -kInfinity),
              call.Has(2) ? call[2] : call.Number("max", kInfinity)})
      .value();
}

Term IsWhole(const Term& x) { return Equal(Floor(x), x); }

Builder::Result Pow(Call& call) {
  const auto fixed = call.builder.value(call.inputs[1]).constant;
  const double exponent = fixed && fixed->size() == 1 ? fixed->Get(0) : 0;
  const Term x(call.builder,
               call.builder.ToRank(call.inputs[0], call.ShapeOf(1).size()));
  if (exponent == 0.5) return Sqrt(x).value();
  if (exponent >= 1 && exponent <= 8 && exponent == std::floor(exponent)) {
    Term result = x;
    for (int i = 1; i < exponent; ++i) result = result * x;
    return result.value();
  }
  // The product makes an integer exponent a float.
  const Term y = call[1] * Term(call.builder, call.Scalar(1));
  const Term size = Select(Equal(y, 0), 1, Exp(y * Log(Abs(x))));
  const Term sign = Select(IsWhole(y), Select(IsWhole(y * 0.5), 1, -1), Log(x));
  return Select(Less(x, 0), sign * size, size).value();
}

Builder::Result Div(Call& call) {
  return (call.IsWhole(0) ? Truncate(call[0] / call[1]) : call[0] / call[1])
      .value();
}

// With the divisor's sign, unless `fmod` asks for the dividend's.
Builder::Result Mod(Call& call) {
  const Term rest = call[0] - Truncate(call[0] / call[1]) * call[1];
  if (call.Integer("fmod", 0) != 0) return rest.value();
  return (rest + Less(rest * (Less(0, call[1]) * 2 - 1), 0) * call[1]).value();
}

Term Elu(const Term& x, double alpha, double stretch = 1) {
  return Select(Less(x, 0), alpha * (Exp(x * stretch) - 1), x);
}

Term Softplus(const Term& x, const Call&) {
  return Max(0, x) + Log(1 + Exp(-Abs(x)));
}

Term Gelu(const Term& x, const Call& call) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Term gate =
      call.Text("approximate", "none") == "tanh"
          ? Term::Apply(format::TANH,
                        {x * (x * x * (0.044715 * slope) + slope)})
          : Term::Apply(format::ERF, {x * (1 / std::numbers::sqrt2)});
  return x * (gate * 0.5 + 0.5);
}

Term LessOrEqual(const Term& a, const Term& b) {
  return Less(a, b) + Equal(a, b);
}

void AddArithmetic(OperatorTable& table) {
  AddUnary(table, "Abs", format::ABS);
  AddUnary(table, "Erf", format::ERF);
  AddUnary(table, "Exp", format::EXP);
  AddUnary(table, "Floor", format::FLOOR);
  AddUnary(table, "Log", format::LOG);
  AddUnary(table, "Neg", format::MUL, {{"", -1}});
  AddUnary(table, "Round", [](auto& x, auto&) { return Round(x); });
  AddUnary(table, "Sqrt", format::SQRT);
  AddUnary(table, "Ceil", [](auto& x, auto&) { return -Floor(-x); });
  AddUnary(table, "Reciprocal", [](auto& x, auto&) { return 1 / x; });
  AddUnary(table, "Sign",
           [](auto& x, auto&) { return Less(0, x) - Less(x, 0); });
  AddFold(table, "Add", operator+);
  table.Add("Div", 2, Div);
  AddFold(table, "Max", Max);
  AddFold(table, "Min", Min);
  AddFold(table, "Mul", operator*);
  AddFold(table, "Sub", operator-);
  AddFold(table, "Sum", operator+);
  table.Add("Mean", 1, [](Call& call) {
    return (Term(call.builder, Fold(call, operator+)) / call.inputs.size())
        .value();
  });
  table.Add("Mod", 2, Mod);
  table.Add("Pow", 2, Pow);
}

void AddLogic(OperatorTable& table) {
  AddUnary(table, "Not", format::EQUAL, {{"", 0}});
  AddFold(table, "And", Min);
  AddFold(table, "Equal", Equal);
  AddFold(table, "Greater", [](auto& a, auto& b) { return Less(b, a); });
  AddFold(table, "GreaterOrEqual",
          [](auto& a, auto& b) { return LessOrEqual(b, a); });
  AddFold(table, "Less", Less);
  AddFold(table, "LessOrEqual", LessOrEqual);
  AddFold(table, "Or", Max);
  AddFold(table, "Xor", [](auto& a, auto& b) { return Abs(a - b); });
  table.Add("Where", 3, [](Call& call) {
    return Select(call[0], call[1], call[2]).value();
  });
}

void AddActivations(OperatorTable& table) {
  AddUnary(table, "Gelu", Gelu);
  AddUnary(table, "HardSigmoid", format::HARD_SIGMOID,
           {{"alpha", 0.2f}, {"beta", 0.5f}});
  AddUnary(table, "HardSwish", format::HARD_SWISH);
  AddUnary(table, "LeakyRelu", format::LEAKY_RELU, {{"alpha", 0.01f}});
  AddUnary(table, "Relu", format::CLAMP, {{"", 0}, {"", kInfinity}});
  AddUnary(table, "Sigmoid", format::SIGMOID);
  AddUnary(table, "Softplus", Softplus);
  AddUnary(table, "Tanh", format::TANH);
  AddUnary(table, "Celu", [](auto& x, auto& call) {
    return Elu(x, call.Number("alpha", 1), 1 / call.Number("alpha", 1));
  });
  AddUnary(table, "Elu",
           [](auto& x, auto& call) { return Elu(x, call.Number("alpha", 1)); });
  AddUnary(table, "Mish", [](auto& x, auto& call) {
    return x * Term::Apply(format::TANH, {Softplus(x, call)});
  });
  AddUnary(table, "Selu", [](auto& x, auto& call) {
    return Elu(x, call.Number("alpha", 1.67326319)) *
           call.Number("gamma", 1.05070102);
  });
  AddUnary(table, "Softsign", [](auto& x, auto&) { return x / (1 + Abs(x)); });
  AddUnary(table, "Swish", [](auto& x, auto& call) {
    const double alpha = call.Number("alpha", 1);
    return x * Term::Apply(format::SIGMOID, {alpha == 1 ? x : x * alpha});
  });
  AddUnary(table, "ThresholdedRelu", [](auto& x, auto& call) {
    return Select(Less(call.Number("alpha", 1), x), x, 0);
  });
  table.Add("Clip", 1, Clip);
  table.Add("PRelu", 2, [](Call& call) {
    return Term::Apply(format::LEAKY_RELU, {call[0], call[1]}).value();
  });
}

}  // namespace

void AddElementwise(OperatorTable& table) {
  AddArithmetic(table);
  AddLogic(table);
  AddActivations(table);
}

}  // namespace kiln
