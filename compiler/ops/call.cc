#include "compiler/ops/call.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/base/no_destructor.h"
#include "base/status.h"

namespace kiln {
namespace {

// Empty unless the tensor holds integers.
Shape AsIntegers(const Tensor& tensor) {
  if (tensor.type() != DType::kInt64) return {};
  return {tensor.values<int64_t>().begin(), tensor.values<int64_t>().end()};
}

}  // namespace

void Attributes::Set(const std::string& name, const Shape& integers) {
  numbers[name] = std::make_shared<Tensor>(
      Tensor::Int64s({std::ssize(integers)}, integers));
}

void Attributes::SetNumber(const std::string& name, float number) {
  numbers[name] = std::make_shared<Tensor>(Tensor::Floats({}, {&number, 1}));
}

double Call::Number(const std::string& name, double otherwise) const {
  const auto found = attributes.numbers.find(name);
  return found == attributes.numbers.end() || found->second->size() == 0
             ? otherwise
             : found->second->Get(0);
}

int64_t Call::Integer(const std::string& name, int64_t otherwise) const {
  const Shape values = Integers(name);
  return values.empty() ? otherwise : values[0];
}

Shape Call::Integers(const std::string& name, Shape otherwise) const {
  const auto found = attributes.numbers.find(name);
  return found == attributes.numbers.end() ? std::move(otherwise)
                                           : AsIntegers(*found->second);
}

std::string Call::Text(const std::string& name,
                       const std::string& otherwise) const {
  const auto found = attributes.texts.find(name);
  return found == attributes.texts.end() ? otherwise : found->second;
}

absl::StatusOr<std::shared_ptr<const Tensor>> Call::Constant(int input) const {
  KILN_REQUIRE(Has(input), "input ", input, " is missing");
  const Value& value = builder.value(inputs[input]);
  KILN_REQUIRE(value.constant, "input '", value.name, "' must be a constant");
  return value.constant;
}

absl::StatusOr<Shape> Call::ConstantIntegers(int input) const {
  KILN_ASSIGN_OR_RETURN(const auto tensor, Constant(input));
  KILN_REQUIRE(tensor->type() == DType::kInt64, "input ", input,
               " must hold integers");
  return AsIntegers(*tensor);
}

absl::StatusOr<Shape> Call::IntegersFrom(const std::string& name, int input,
                                         Shape otherwise) const {
  return Has(input) ? ConstantIntegers(input)
                    : Integers(name, std::move(otherwise));
}

absl::StatusOr<double> Call::ConstantNumber(int input, double otherwise) const {
  if (!Has(input)) return otherwise;
  KILN_ASSIGN_OR_RETURN(const auto tensor, Constant(input));
  KILN_REQUIRE(tensor->size() <= 1, "input ", input, " must be one number");
  return tensor->size() == 0 ? otherwise : tensor->Get(0);
}

bool Call::IsWhole(int input) const {
  return Has(input) && (builder.value(inputs[input]).type == DType::kInt64 ||
                        facts.whole.contains(inputs[input]));
}

Builder::Result Call::Whole(const Term& term) const {
  KILN_ASSIGN_OR_RETURN(const ValueId id, term.value());
  const auto constant = builder.value(id).constant;
  if (!constant) return *facts.whole.insert(id).first;
  if (constant->type() == DType::kInt64) return id;
  Tensor integers(DType::kInt64, constant->shape());
  for (int64_t i = 0; i < integers.size(); ++i) {
    KILN_REQUIRE(std::abs(constant->Get(i)) < 0x1p63, constant->Get(i),
                 " is not an integer");
    integers.Set(i, constant->Get(i));
  }
  return builder.Constant(std::move(integers));
}

Term Call::Lower(const std::string& name) {
  const auto results = OperatorTable::Get().Lower(name, *this);
  return results.ok() ? Term(builder, results->front())
                      : Term(builder, results.status());
}

ValueId Call::Scalar(float value) const {
  return builder.Constant(Tensor::Floats({}, {&value, 1}));
}

Term Call::Of(Tensor constant) const {
  return {builder, builder.Constant(std::move(constant))};
}

Term Call::Filled(const Shape& shape, double value) const {
  if (absl::Status fits = builder.Afford(shape); !fits.ok())
    return {builder, fits};
  const bool integers = builder.value(inputs[0]).type == DType::kInt64;
  Tensor tensor(integers ? DType::kInt64 : DType::kFloat32, shape);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.Set(i, integers && !(std::abs(value) < 0x1p63) ? 0 : value);
  return Of(std::move(tensor));
}

absl::StatusOr<int> Axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  KILN_REQUIRE(axis >= -count && axis < count, "axis ", axis,
               " is outside a tensor of ", rank, " dimensions");
  return axis < 0 ? axis + count : axis;
}

absl::StatusOr<std::set<int>> AxisSet(const Shape& axes, size_t rank) {
  std::set<int> result;
  for (const int64_t given : axes) {
    KILN_ASSIGN_OR_RETURN(const int axis, Axis(given, rank));
    KILN_REQUIRE(result.insert(axis).second, "it names axis ", axis, " twice");
  }
  return result;
}

std::set<int> AxesFrom(int first, size_t rank) {
  std::set<int> axes;
  for (int axis = first; axis < rank; ++axis) axes.insert(axis);
  return axes;
}

const OperatorTable& OperatorTable::Get() {
  static const absl::NoDestructor<OperatorTable> table([] {
    OperatorTable result;
    for (const auto add : {AddConvolutions, AddEinsum, AddElementwise,
                           AddMovement, AddNormalizations, AddPadding,
                           AddPooling, AddQuantized, AddReductions, AddResize,
                           AddSampling, AddSelection, AddShapes, AddTransposed})
      add(result);
    result.operators_.at("Where").typed_by = 1;
    for (const char* name : {"Cast", "CastLike", "ConstantOfShape",
                             "DequantizeLinear", "QuantizeLinear"})
      result.operators_.at(name).typed_by = -1;
    return result;
  }());
  return *table;
}

const Operator* OperatorTable::Find(const std::string& name) const {
  const auto found = operators_.find(name);
  return found == operators_.end() ? nullptr : &found->second;
}

absl::StatusOr<std::vector<ValueId>> OperatorTable::Lower(
    const std::string& name, Call& call) const {
  const Operator* op = Find(name);
  KILN_REQUIRE(op != nullptr, "the operator is not supported");
  for (int i = 0; i < op->required_inputs; ++i)
    KILN_REQUIRE(call.Has(i), "input ", i, " is missing");
  const bool whole = op->typed_by >= 0 && call.IsWhole(op->typed_by);
  KILN_ASSIGN_OR_RETURN(std::vector<ValueId> results, op->lower(call));
  if (!whole) return results;
  for (ValueId& id : results) {
    KILN_ASSIGN_OR_RETURN(id, call.Whole({call.builder, id}));
  }
  return results;
}

void OperatorTable::Add(const std::string& name, int required_inputs,
                        const Lowering& lower) {
  Add(name, {required_inputs,
             [lower](Call& call) -> absl::StatusOr<std::vector<ValueId>> {
               KILN_ASSIGN_OR_RETURN(const ValueId result, lower(call));
               return std::vector{result};
             }});
}

void OperatorTable::Add(const std::string& name, Operator op) {
  operators_[name] = std::move(op);
}

}  // namespace kiln
