//===- Shadow.h - The ranges of a running kernel's values -------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INTERPRETER_SHADOW_H
#define TILEWRIGHT_LIB_INTERPRETER_SHADOW_H

#include "Interval.h"
#include "tilewright/Interpreter/Bounds.h"
#include "tilewright/Interpreter/Environment.h"

namespace tilewright::interp {

/// Two more environments, with tensors of their own, which hold the ends of the
/// range of each value in `plain`. Control flow is the caller's, in all three.
class Shadow {
public:
  Shadow(tile::KernelOp kernel, Environment &plain, Bounds &bounds)
      : low(kernel, bounds.low), high(kernel, bounds.high), plain(plain),
        bounds(bounds) {}

  /// Follows an op that `plain` has just run.
  mlir::LogicalResult run(mlir::Operation *op);
  /// Allows for another order of the `terms` that a fold or a scan combined.
  void reorder(mlir::Value result, int64_t terms);

  Environment low, high;

private:
  Interval get(mlir::Value value);
  void set(mlir::Value value, Interval range);
  bool isPoint(mlir::Value value);

  std::optional<Interval> findRange(mlir::Operation *op);
  std::optional<Interval> findSum(mlir::Operation *op);
  Interval approximate(mlir::Operation *op, double error);
  Interval runMatmul(tile::MatmulOp op);
  template <typename Op>
  Interval multiply(Op op, Interval lhs, Interval rhs, const Interval &acc);

  Environment &plain;
  Bounds &bounds;
};

} // namespace tilewright::interp

#endif // TILEWRIGHT_LIB_INTERPRETER_SHADOW_H
