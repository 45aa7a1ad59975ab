#ifndef KILN_COMPILER_OPS_CALL_H_
#define KILN_COMPILER_OPS_CALL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"
#include "compiler/ops/counts.h"
#include "compiler/ops/term.h"

namespace kiln {

// An optional input that was left out.
inline constexpr ValueId kAbsent = -1;

// Integers of every width arrive as int64 tensors, and all floats as float32.
struct Attributes {
  void Set(const std::string& name, const Shape& integers);
  void SetNumber(const std::string& name, float number);

  std::map<std::string, std::shared_ptr<const Tensor>> numbers;
  std::map<std::string, std::string> texts;
};

// What the source has said of its values so far, beyond what the graph holds.
struct SourceFacts {
  struct Range {
    int32_t min, max;
  };
  struct Dequantized {
    ValueId integers;
    std::vector<float> scale;
    int axis;
  };
  // The range of the narrow type that an integer constant had.
  std::map<ValueId, Range> ranges;
  // For each result of DequantizeLinear.
  std::map<ValueId, Dequantized> dequantized;
  // Floats that stand for the source's integers.
  std::set<ValueId> whole;
  Counts counts;
};

// One use of a source operator, with ONNX's names and meanings, to be turned
// into primitives.
struct Call {
  Builder& builder;
  SourceFacts& facts;
  int opset = 0;
  std::vector<ValueId> inputs;
  int output_count = 1;
  Attributes attributes;

  bool Has(size_t input) const {
    return input < inputs.size() && inputs[input] != kAbsent;
  }
  Term operator[](size_t input) const { return {builder, inputs[input]}; }
  Shape ShapeOf(int input) const { return builder.shape(inputs[input]); }

  double Number(const std::string& name, double otherwise) const;
  int64_t Integer(const std::string& name, int64_t otherwise) const;
  Shape Integers(const std::string& name, Shape otherwise = {}) const;
  std::string Text(const std::string& name, const std::string& otherwise) const;

  // An input that must be known while compiling.
  absl::StatusOr<std::shared_ptr<const Tensor>> Constant(int input) const;
  absl::StatusOr<Shape> ConstantIntegers(int input) const;
  // A list that older opsets give as an attribute and newer ones as an input.
  absl::StatusOr<Shape> IntegersFrom(const std::string& name, int input,
                                     Shape otherwise = {}) const;
  // An optional input that is one constant number.
  absl::StatusOr<double> ConstantNumber(int input, double otherwise) const;

  // Whether the source holds integers in an input.
  bool IsWhole(int input) const;
  // Notes that the source holds integers in `term`.
  Builder::Result Whole(const Term& term) const;
  // The first result of another operator, with these inputs and attributes.
  Term Lower(const std::string& name);

  ValueId Scalar(float value) const;
  Term Of(Tensor constant) const;
  // A constant of input 0's kind: integers for integers, and otherwise floats.
  Term Filled(const Shape& shape, double value) const;
};

// An axis that may count from the end.
absl::StatusOr<int> Axis(int64_t axis, size_t rank);
absl::StatusOr<std::set<int>> AxisSet(const Shape& axes, size_t rank);
// `first` and every axis after it.
std::set<int> AxesFrom(int first, size_t rank);

using Lowering = std::function<Builder::Result(Call&)>;

struct Operator {
  // This many inputs are present when `lower` is called.
  int required_inputs = 1;
  std::function<absl::StatusOr<std::vector<ValueId>>(Call&)> lower;
  // If this input holds integers, so do the results. -1 for none.
  int typed_by = 0;
};

class OperatorTable {
 public:
  static const OperatorTable& Get();

  const std::map<std::string, Operator>& all() const { return operators_; }
  // Null if the operator is not supported.
  const Operator* Find(const std::string& name) const;
  absl::StatusOr<std::vector<ValueId>> Lower(const std::string& name,
                                             Call& call) const;

  void Add(const std::string& name, int required_inputs, const Lowering& lower);
  void Add(const std::string& name, Operator op);

 private:
  std::map<std::string, Operator> operators_;
};

// Each file adds one family.
void AddConvolutions(OperatorTable& table);
void AddEinsum(OperatorTable& table);
void AddElementwise(OperatorTable& table);
void AddMovement(OperatorTable& table);
void AddNormalizations(OperatorTable& table);
void AddPadding(OperatorTable& table);
void AddPooling(OperatorTable& table);
void AddQuantized(OperatorTable& table);
void AddReductions(OperatorTable& table);
void AddResize(OperatorTable& table);
void AddSampling(OperatorTable& table);
void AddSelection(OperatorTable& table);
void AddShapes(OperatorTable& table);
void AddTransposed(OperatorTable& table);

}  // namespace kiln

#endif  // KILN_COMPILER_OPS_CALL_H_
