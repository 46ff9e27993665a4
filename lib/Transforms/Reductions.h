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

/// Does, before `reduce`, the part of it that needs no other thread. The
/// threads form the first axis of the result. Null if one thread does it all.
mlir::TypedValue<mlir::RankedTensorType> reduceInThreads(tile::ReduceOp reduce);

/// Makes `reduce` finish from such `parts`.
void finishFrom(tile::ReduceOp reduce, mlir::Value parts);

/// Leaves no `tile.reduce` that spans warps. Tiles must have their layouts.
void distributeReductions(tile::GridOp grid);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_REDUCTIONS_H
