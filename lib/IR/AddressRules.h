//===- AddressRules.h - What every access has to satisfy --------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_IR_ADDRESSRULES_H
#define TILEWRIGHT_LIB_IR_ADDRESSRULES_H

#include "tilewright/IR/Tile.h"

namespace tilewright::tile {

/// Checks, on behalf of `op`, that `address` can take `offsets` and hold
/// `tile`.
mlir::LogicalResult verifyAccess(mlir::Operation *op, mlir::Value address,
                                 mlir::ValueRange offsets,
                                 mlir::RankedTensorType tile,
                                 mlir::AffineMapAttr formula = {});

} // namespace tilewright::tile

#endif // TILEWRIGHT_LIB_IR_ADDRESSRULES_H
