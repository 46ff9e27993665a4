//===- Offsets.h - What is known of an index at compile time ----*- C++ -*-===//
//
// Each query may say no when the answer is yes, and never the reverse.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_OFFSETS_H
#define TILEWRIGHT_ANALYSIS_OFFSETS_H

#include "tilewright/IR/Tile.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright {

/// No loop lives to make 2^44 trips, which bounds what it counts.
constexpr int tripBits = 44;

/// Whether `value` is always a multiple of `factor`, a power of two.
bool isMultipleOf(mlir::Value value, int64_t factor);

bool isNonNegative(mlir::Value value);

/// `bound` as a constant or one of the kernel's dimensions, or null. It is
/// never negative.
mlir::AffineExpr getHostSize(mlir::Value bound, tile::KernelOp kernel);

/// The values that a loop, a branch or a select may pass on as `value`.
llvm::SmallVector<mlir::Value, 2> getIncoming(mlir::Value value);

/// An index as a constant plus multiples of values that are opaque.
struct LinearSum {
  int64_t constant = 0;
  llvm::SmallMapVector<mlir::Value, int64_t, 2> terms;

  static LinearSum of(mlir::Value value);
  bool hasSameTerms(const LinearSum &other) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_OFFSETS_H
