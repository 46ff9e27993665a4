//===- Scenario.h - Two runs of a kernel's code, as facts -------*- C++ -*-===//
//
// A scenario follows two runs that part at a fork: two points of the grid, or
// two trips of a loop. Each integer in each run becomes a linear form. What is
// not linear becomes a variable, and both runs share it if its operands agree.
//
// Arithmetic wraps, so a form is right only modulo 2^bits. It is compared or
// divided only if its range shows that it did not wrap. For that question
// alone, sizes and the grid's bounds are taken to be under 2^31.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_ANALYSIS_SCENARIO_H
#define TILEWRIGHT_LIB_ANALYSIS_SCENARIO_H

#include "Constraints.h"
#include "tilewright/IR/Tile.h"

#include <bitset>
#include <map>

namespace tilewright {

using ArgumentSet = std::bitset<tile::maxArguments>;

class Scenario : public Constraints {
public:
  enum Run : uint8_t { First, Second };

  /// With no `fork`, both runs are on the same trip of every loop.
  Scenario(mlir::Operation *fork, ArgumentSet written)
      : fork(fork), written(written) {}

  /// Requires that `run` gets to `op`.
  void reach(mlir::Operation *op, Run run);
  /// How many steps the counter of a grid or a loop has taken.
  Form getTrip(mlir::Value counter, Run run);
  /// A scalar, or the element of a tile that is `at` some position.
  Form evaluate(mlir::Value value, Run run, llvm::ArrayRef<Form> at = {});
  /// The same, as a signed number that has not wrapped.
  Form evaluateExactly(mlir::Value value, Run run,
                       llvm::ArrayRef<Form> at = {});
  /// The signed number of so many `bits` that `form` stands for.
  Form unwrap(const Form &form, unsigned bits = 64);
  /// Requires that two indices are equal, even if either has wrapped.
  void requireSame(const Form &a, const Form &b);

private:
  struct Division {
    Form dividend, divisor, quotient, remainder;
    bool isSigned;
  };
  /// A value, and what decides it.
  using Key = std::pair<const void *, std::vector<Form>>;

  Key getKey(mlir::Value value, Run run, llvm::ArrayRef<Form> at) const;
  std::optional<Form> evaluateCounter(mlir::BlockArgument counter, Run run,
                                      llvm::ArrayRef<Form> at);
  std::optional<Number> findAdvance(mlir::scf::ForOp loop,
                                    mlir::BlockArgument carried, Run run,
                                    llvm::ArrayRef<Form> at);
  std::optional<Form> evaluateLinear(mlir::Operation *op, Run run,
                                     llvm::ArrayRef<Form> at);
  std::optional<Form> evaluateShape(mlir::Operation *op, Run run,
                                    llvm::ArrayRef<Form> at);
  std::optional<Form> evaluateFunction(mlir::OpResult result, Run run,
                                       llvm::ArrayRef<Form> at);
  Form apply(mlir::Operation *op, llvm::ArrayRef<Form> operands, unsigned bits);
  Form multiply(const Form &a, const Form &b, unsigned bits);
  Form compare(mlir::arith::CmpIPredicate predicate, const Form &a,
               const Form &b);
  Division divide(const Form &a, const Form &b, bool isSigned, unsigned bits);

  mlir::Operation *fork;
  ArgumentSet written;
  int steps = 0;
  std::map<Key, Form> values, trips, functions;
  std::map<std::pair<unsigned, Form>, Form> unwrapped;
  std::vector<Division> divisions;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_ANALYSIS_SCENARIO_H
