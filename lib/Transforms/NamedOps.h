//===- NamedOps.h - Ops that stand for several others -----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_NAMEDOPS_H
#define TILEWRIGHT_LIB_TRANSFORMS_NAMEDOPS_H

#include "tilewright/IR/Tile.h"

namespace tilewright {

/// Rewrites the ops that stand for others, such as matmul, quantize and sin,
/// with the core ops. Leaves only reductions that are plain and of 32 bits or
/// more, and only dots that the tensor cores can do as they stand.
void expandNamedOps(tile::KernelOp kernel);

/// Every thread holds a scalar. An op that must run only once takes it as a
/// vector of one element, which one thread holds.
mlir::Value toVector(mlir::ImplicitLocOpBuilder &builder, mlir::Value scalar);
mlir::Value toScalar(mlir::ImplicitLocOpBuilder &builder, mlir::Value vector);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_NAMEDOPS_H
