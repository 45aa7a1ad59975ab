#include "compiler/ops/term.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "compiler/ir/edit.h"

namespace kiln {
namespace {

absl::StatusOr<int64_t> OnIntegers(format::Function function,
                                   const std::array<__int128, 3>& operands) {
  const auto [a, b, c] = operands;
  KILN_REQUIRE(function != format::DIV || b != 0,
               "it divides an integer by zero");
  // clang-format off
  switch (function) {
    case format::ADD: return a + b;
    case format::SUB: return a - b;
    case format::MUL: return a * b;
    case format::DIV: return a / b;
    case format::MIN: return std::min(a, b);
    case format::MAX: return std::max(a, b);
    case format::CLAMP: return std::min(std::max(a, b), c);
    case format::ABS: return std::max(a, -a);
    case format::FLOOR: return a;
    case format::LESS: return a < b;
    case format::EQUAL: return a == b;
    case format::SELECT: return a != 0 ? b : c;
    default: return Invalid("it cannot take integers");
  }
  // clang-format on
}

// Shape arithmetic, which must not lose digits in a float.
Builder::Result FoldIntegers(Builder& builder, format::Function function,
                             std::vector<ValueId> operands) {
  Shape shape;
  for (const ValueId id : operands)
    shape.resize(std::max(shape.size(), builder.shape(id).size()), 1);
  for (ValueId& id : operands) {
    KILN_ASSIGN_OR_RETURN(id, builder.ToRank(id, shape.size()));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t size = builder.value(id).shape[axis];
      KILN_REQUIRE(size == 1 || shape[axis] == 1 || size == shape[axis],
                   "its inputs' shapes do not broadcast");
      if (size != 1) shape[axis] = size;
    }
  }
  KILN_RETURN_IF_ERROR(builder.Afford(shape));
  Tensor result(DType::kInt64, shape);
  Shape at(shape.size());
  for (int64_t& element : result.values<int64_t>()) {
    std::array<__int128, 3> numbers = {};
    for (size_t n = 0; n < operands.size(); ++n) {
      const Tensor& operand = *builder.value(operands[n]).constant;
      int64_t i = 0;
      for (size_t axis = 0; axis < at.size(); ++axis)
        i = i * operand.shape()[axis] + at[axis] % operand.shape()[axis];
      // Only a truth can be a float here.
      numbers[n] = operand.type() == DType::kInt64
                       ? operand.values<int64_t>()[i]
                       : operand.Get(i) != 0;
    }
    KILN_ASSIGN_OR_RETURN(element, OnIntegers(function, numbers));
    NextIndex(shape, at);
  }
  return builder.Constant(std::move(result));
}

}  // namespace

Term Term::Apply(format::Function function, const std::vector<Term>& terms) {
  Builder* builder = nullptr;
  bool all_constant = true;
  bool any_integer = false;
  bool any_float = false;
  for (const Term& term : terms) {
    if (!term.value_.ok()) return term;
    if (term.builder_ == nullptr) continue;
    builder = term.builder_;
    const Value& value = builder->value(*term.value_);
    all_constant = all_constant && value.constant;
    if (function == format::SELECT && &term == terms.data()) continue;
    (value.type == DType::kInt64 ? any_integer : any_float) = true;
  }
  const bool exact = all_constant && any_integer && !any_float;
  std::vector<ValueId> operands;
  for (const Term& term : terms) {
    if (term.builder_ != nullptr) {
      operands.push_back(exact ? *term.value_ : *term.AsFloats().value_);
      continue;
    }
    Tensor number(exact ? DType::kInt64 : DType::kFloat32, {});
    number.Set(
        0, exact ? std::clamp(term.number_, -0x1p62, 0x1p62) : term.number_);
    operands.push_back(builder->Constant(std::move(number)));
  }
  return {*builder, exact ? FoldIntegers(*builder, function, operands)
                          : builder->Apply(function, operands)};
}

Term Term::Concat(int axis, const std::vector<Term>& terms) {
  Builder& builder = *terms[0].builder_;
  bool integers = true;
  for (const Term& term : terms) {
    if (!term.value_.ok()) return term;
    integers = integers && builder.value(*term.value_).type == DType::kInt64;
  }
  std::vector<ValueId> parts;
  for (const Term& term : terms) {
    if (ElementCount(builder.shape(*term.value_)) > 0)
      parts.push_back(*(integers ? term : term.AsFloats()).value_);
  }
  return parts.empty() ? terms[0]
                       : Term(builder, builder.Add(ConcatOp(axis), parts));
}

Term Term::Then(const format::Op& op, const std::vector<Term>& others) const {
  if (!value_.ok()) return *this;
  std::vector inputs = {*value_};
  for (const Term& other : others) {
    if (!other.value_.ok()) return other;
    inputs.push_back(*other.value_);
  }
  return {*builder_, builder_->Add(op, inputs)};
}

Term Term::Take(int axis, const Term& indices) const {
  format::Op op;
  op.mutable_indexed()->mutable_take()->set_axis(axis);
  return AsFloats().Then(op, {indices.AsFloats()});
}

Term Term::AsFloats() const {
  if (!value_.ok() || builder_->value(*value_).type != DType::kInt64)
    return *this;
  const Tensor& integers = *builder_->value(*value_).constant;
  Tensor floats(DType::kFloat32, integers.shape());
  for (int64_t i = 0; i < floats.size(); ++i) floats.Set(i, integers.Get(i));
  return {*builder_, builder_->Constant(std::move(floats))};
}

Term Term::Reshape(const Shape& shape) const {
  return value_.ok() ? Term(*builder_, builder_->Reshape(*value_, shape))
                     : *this;
}

Term Term::Transpose(const std::vector<int>& perm) const {
  return Then(TransposeOp(perm));
}

Term Term::Reduce(format::Reduce::Kind kind, const std::set<int>& axes) const {
  Term result = *this;
  for (const int axis : axes) {
    format::Op op;
    op.mutable_reduce()->set_axis(axis);
    op.mutable_reduce()->set_kind(kind);
    result = result.Then(op);
  }
  return result;
}

Term Round(const Term& x) {
  const Term below = Floor(x);
  const Term rest = x - below;
  return below + Select(Equal(rest, 0.5), below - Floor(below * 0.5) * 2,
                        Less(0.5, rest));
}

}  // namespace kiln
