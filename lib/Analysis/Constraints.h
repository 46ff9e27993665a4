//===- Constraints.h - Linear facts about integers --------------*- C++ -*-===//
//
// Can two tiles of 128 at different points of a grid share an element? Write
//
//   128 * s + i = 128 * t + j,  0 <= i, j < 128,  and  s > t or s < t
//
// and ask whether it all may hold. The simplex method answers for the
// rationals, and each "or" is tried both ways. So "no" is a proof, and "yes" is
// not.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_ANALYSIS_CONSTRAINTS_H
#define TILEWRIGHT_LIB_ANALYSIS_CONSTRAINTS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DynamicAPInt.h"

#include <vector>

namespace tilewright {

using Number = llvm::DynamicAPInt;

/// Both ends count.
struct Interval {
  Number low, high;

  bool holds(const Interval &other) const {
    return low <= other.low && other.high <= high;
  }
};

/// A constant plus multiples of variables. As a fact, it says that this is not
/// negative.
struct Form {
  /// The constant, then each variable's factor up to the last that is not zero.
  std::vector<Number> terms;

  // NOLINTBEGIN(google-explicit-constructor): a number is a form.
  Form(const Number &constant) : terms{constant} {}
  Form(int64_t constant = 0) : Form(Number(constant)) {}
  // NOLINTEND(google-explicit-constructor)

  bool isConstant() const { return terms.size() == 1; }
  const Number &getConstant() const { return terms[0]; }
  bool operator<(const Form &other) const { return terms < other.terms; }
  bool operator==(const Form &other) const { return terms == other.terms; }
};

Form operator+(Form a, const Form &b);
Form operator-(const Form &a, const Form &b);
Form operator*(Form a, const Number &factor);

inline Form atLeast(const Form &a, const Form &b) { return a - b; }
inline Form below(const Form &a, const Form &b) { return b - a - 1; }

/// Facts that hold together.
using Case = std::vector<Form>;

/// `more`, and that `a` is `b`.
Case equal(const Form &a, const Form &b, Case more = {});

class Constraints {
public:
  /// A new variable. Its range serves getRange alone, and is not a fact.
  Form addVariable(const Interval &range);
  /// A new variable that is required to be from 0 to `count` - 1.
  Form addCounter(int64_t count);
  /// Lowers the top of a variable's range.
  void limit(const Form &variable, const Number &high);
  size_t countVariables() const { return variables.size(); }
  Interval getRange(const Form &form) const;

  void require(const Form &fact);
  void requireZero(Form form);
  void requireOneOf(std::vector<Case> cases);

  /// Takes its work from `budget`, and says yes if that runs out.
  bool mayHold(int64_t &budget) const;

private:
  struct Variable {
    Interval range;
    bool isCounter;
  };
  std::vector<Variable> variables;
  std::vector<Form> facts;
  std::vector<std::vector<Case>> choices;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_ANALYSIS_CONSTRAINTS_H
