#ifndef KILN_COMPILER_OPS_TERM_H_
#define KILN_COMPILER_OPS_TERM_H_

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "compiler/ir/builder.h"

namespace kiln {

// A value or a number, so that a lowering reads as its formula. A term that
// failed passes its error on to every term that is made from it.
class Term {
 public:
  Term(Builder& builder, Builder::Result value)
      : builder_(&builder), value_(std::move(value)) {}
  Term(double number) : number_(number) {}  // NOLINT: numbers mix with values.

  const Builder::Result& value() const { return value_; }

  // Broadcasts as NumPy does. Integer constants give exact integers.
  static Term Apply(format::Function function, const std::vector<Term>& terms);
  static Term Concat(int axis, const std::vector<Term>& terms);

  // Applies an op whose first input is this.
  Term Then(const format::Op& op, const std::vector<Term>& others = {}) const;
  // The elements along an axis that computed indices choose.
  Term Take(int axis, const Term& indices) const;
  // Constants may be integers, but all that is computed is floats.
  Term AsFloats() const;
  Term Reshape(const Shape& shape) const;
  Term Transpose(const std::vector<int>& perm) const;
  // Folds each axis to size 1.
  Term Reduce(format::Reduce::Kind kind, const std::set<int>& axes) const;

 private:
  Builder* builder_ = nullptr;
  Builder::Result value_ = -1;
  double number_ = 0;
};

// clang-format off
inline Term operator+(const Term& a, const Term& b) { return Term::Apply(format::ADD, {a, b}); }
inline Term operator-(const Term& a, const Term& b) { return Term::Apply(format::SUB, {a, b}); }
inline Term operator*(const Term& a, const Term& b) { return Term::Apply(format::MUL, {a, b}); }
inline Term operator/(const Term& a, const Term& b) { return Term::Apply(format::DIV, {a, b}); }
inline Term operator-(const Term& x) { return x * -1; }
inline Term Min(const Term& a, const Term& b) { return Term::Apply(format::MIN, {a, b}); }
inline Term Max(const Term& a, const Term& b) { return Term::Apply(format::MAX, {a, b}); }
inline Term Abs(const Term& x) { return Term::Apply(format::ABS, {x}); }
inline Term Sqrt(const Term& x) { return Term::Apply(format::SQRT, {x}); }
inline Term Exp(const Term& x) { return Term::Apply(format::EXP, {x}); }
inline Term Log(const Term& x) { return Term::Apply(format::LOG, {x}); }
inline Term Floor(const Term& x) { return Term::Apply(format::FLOOR, {x}); }
inline Term Less(const Term& a, const Term& b) { return Term::Apply(format::LESS, {a, b}); }
inline Term Equal(const Term& a, const Term& b) { return Term::Apply(format::EQUAL, {a, b}); }
inline Term Select(const Term& test, const Term& yes, const Term& no) { return Term::Apply(format::SELECT, {test, yes, no}); }
// clang-format on

// To the nearest whole number, and halves to the even side.
Term Round(const Term& x);
inline Term Truncate(const Term& x) {
  return Select(Less(x, 0), -Floor(-x), Floor(x));
}

}  // namespace kiln

#endif  // KILN_COMPILER_OPS_TERM_H_
