//===- DeadCode.h - Erase what nothing needs --------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_DEADCODE_H
#define TILEWRIGHT_LIB_TRANSFORMS_DEADCODE_H

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Whether `op` itself, apart from any regions, does more than give results.
bool hasEffect(mlir::Operation *op);

/// Erases everything inside `root` that no op in `isNeeded` depends on,
/// including values that loops and branches carry.
void keepOnly(mlir::Operation *root,
              llvm::function_ref<bool(mlir::Operation *)> isNeeded);

/// keepOnly, for the ops that have an effect.
void eraseDeadCode(mlir::Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_DEADCODE_H
