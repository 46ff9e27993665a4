//===- Reductions.h - Reductions that span threads --------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_REDUCTIONS_H
#define TILEWRIGHT_LIB_TRANSFORMS_REDUCTIONS_H

#include "tilewright/IR/Cta.h"

namespace tilewright {

/// The reduction that an elementwise op is one step of, if any.
std::optional<tile::Reduction> getReductionKind(mlir::Operation *op);

/// One step of a sum, a maximum or a minimum.
mlir::Value createReductionStep(mlir::ImplicitLocOpBuilder &builder,
                                tile::Reduction kind, mlir::Value a,
                                mlir::Value b);

/// Leaves no `tile.reduce` that spans warps. Tiles must have their layouts.
void distributeReductions(tile::GridOp grid);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_REDUCTIONS_H
