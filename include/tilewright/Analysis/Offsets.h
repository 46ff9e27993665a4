//===- Offsets.h - What is known of an index at compile time ----*- C++ -*-===//
//
// Each query may say no when the answer is yes, and never the reverse.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_OFFSETS_H
#define TILEWRIGHT_ANALYSIS_OFFSETS_H

#include "tilewright/IR/Tile.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

/// Whether `value` is always a multiple of `factor`, a power of two.
bool isMultipleOf(mlir::Value value, int64_t factor);

bool isNonNegative(mlir::Value value);

/// `bound` as a constant or one of the kernel's dimensions, or null. It is
/// never negative.
mlir::AffineExpr getHostSize(mlir::Value bound, tile::KernelOp kernel);

/// All values that may change how often `op` runs.
llvm::SetVector<mlir::Value> getControlSources(mlir::Operation *op);

/// Those, and all that may change its operands, through data or control flow.
llvm::SetVector<mlir::Value> getSources(mlir::Operation *op);

/// `value`, and all that may change it.
llvm::SetVector<mlir::Value> getValueSources(mlir::Value value);

/// An index as a constant plus multiples of values that are opaque.
struct LinearSum {
  int64_t constant = 0;
  llvm::SmallMapVector<mlir::Value, int64_t, 2> terms;

  static LinearSum of(mlir::Value value);
  bool hasSameTerms(const LinearSum &other) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_OFFSETS_H
