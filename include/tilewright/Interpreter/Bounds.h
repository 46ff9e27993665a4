//===- Bounds.h - How far off a right GPU may be ----------------*- C++ -*-===//
//
// A GPU's sum may be 1.00390 where the interpreter's is 1.00391. Rounded to
// bf16, the first is 1 and the second 1.0078, and a dot that takes them turns
// that step into many of a smaller result's. No share of the result bounds
// that, short of one that would pass wrong kernels too.
//
// So each element of each value gets a range. Sums and approximate ops widen it
// by their error, and other ops carry it along. A rounding closes most ranges
// to a point, and opens to a whole step only those that hold a tie.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_INTERPRETER_BOUNDS_H
#define TILEWRIGHT_INTERPRETER_BOUNDS_H

#include "tilewright/Interpreter/Interpreter.h"

namespace tilewright::interp {

struct Bounds {
  /// The ends of the range of each element of the results.
  Arguments low, high;
  /// Whether any error grew past f32's last bits, other than in a float's final
  /// rounding.
  bool hasCoarseErrors = false;
};

/// Takes several times as long as `run`. Branches, trip counts and positions
/// are taken to be the interpreter's.
mlir::FailureOr<Bounds> findBounds(tile::KernelOp kernel,
                                   const Arguments &inputs);

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_BOUNDS_H
