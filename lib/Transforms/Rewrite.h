//===- Rewrite.h - Edits that several passes make ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_REWRITE_H
#define TILEWRIGHT_LIB_TRANSFORMS_REWRITE_H

#include "tilewright/IR/Cta.h"

namespace tilewright {

/// The kernel's grid. Reports an error and returns null if it has none, which
/// means that passes were run out of order.
tile::GridOp findGrid(tile::KernelOp kernel);

/// As findGrid, and the schedule must have what tile-plan settles.
tile::GridOp findPlannedGrid(tile::KernelOp kernel);

/// As findPlannedGrid, and every tile must have a layout.
tile::GridOp findGridWithLayouts(tile::KernelOp kernel);

/// The ops of one kind inside `root`, inner ones first, for editing in turn.
template <typename Op>
llvm::SmallVector<Op> collect(mlir::Operation *root) {
  llvm::SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

/// Makes a copy of `op` with other operands and results, and moves the regions.
mlir::Operation *rebuild(mlir::Operation *op, mlir::ValueRange operands,
                         mlir::TypeRange types);

/// Replaces a loop or a branch with one that has further results. The caller
/// adds their block arguments and yields.
mlir::Operation *appendResults(mlir::Operation *op, mlir::TypeRange types,
                               mlir::ValueRange inits);

/// Puts `op` under a new branch on `condition`. Its results must be unused.
mlir::scf::IfOp runOnlyIf(mlir::Value condition, mlir::Operation *op);

/// The same for `first` and all that follows it, in a block with no terminator.
mlir::scf::IfOp runRestOnlyIf(mlir::Value condition, mlir::Operation *first);

/// The ops behind `values` that are `inScope`, and those behind them in turn,
/// in the order of their block, which has to be one.
llvm::SmallVector<mlir::Operation *>
findSlice(mlir::ValueRange values,
          llvm::function_ref<bool(mlir::Operation *)> inScope);

/// Gives the present users of `value` what `wrap` makes from it instead.
void wrapUses(mlir::Value value, llvm::function_ref<mlir::Value()> wrap);

/// Gives `tile` a layout, and so too its value, if it is a constant.
void setLayout(mlir::Value tile, const Layout &layout);

/// A new shared buffer for the elements of `tile`.
mlir::Value createBuffer(mlir::Value tile, mlir::Location location,
                         llvm::ArrayRef<int64_t> shape, unsigned contiguous);

/// Gives `value` another layout, or another shape, through shared memory. With
/// `offsets` and `steps`, it takes a slice.
mlir::Value convertLayout(mlir::OpBuilder &builder, mlir::Location location,
                          mlir::Value value, mlir::Type type,
                          llvm::ArrayRef<int64_t> offsets = {},
                          llvm::ArrayRef<int64_t> steps = {});

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_REWRITE_H
