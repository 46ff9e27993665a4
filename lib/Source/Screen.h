//===- Screen.h - Checks between the parser and the verifier ----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_SOURCE_SCREEN_H
#define TILEWRIGHT_LIB_SOURCE_SCREEN_H

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// The interpreter and the passes start from the `tile` dialect alone, or from
/// what tile-expand makes of it.
mlir::LogicalResult refuseCta(mlir::ModuleOp module, bool hasRoles);

/// Every value must be defined before it is used. MLIR checks this last, but an
/// op's verifier reads the ops that define its operands, which have to be
/// verified by then.
mlir::LogicalResult verifyOrder(mlir::ModuleOp module);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_SOURCE_SCREEN_H
