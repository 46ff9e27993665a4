//===- Evaluate.h - The meaning of ops on values ----------------*- C++ -*-===//

#ifndef TILEWRIGHT_INTERPRETER_EVALUATE_H
#define TILEWRIGHT_INTERPRETER_EVALUATE_H

#include "tilewright/Interpreter/Tile.h"

#include "mlir/IR/Operation.h"

namespace tilewright::interp {

/// The table's row for a scalar type, or for a tile type's elements.
const ElementType &getElementType(mlir::Type type);

/// A scalar or a tile of `type`, with `fill` in each element.
Tile makeLike(mlir::Type type, Bits fill = 0);

/// The result of a verified op, other than a dot, that maps scalars and tiles
/// to one scalar or tile, and touches no memory. Reports an error at any other
/// op.
mlir::FailureOr<Tile> evaluate(mlir::Operation *op,
                               llvm::ArrayRef<const Tile *> operands);

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_EVALUATE_H
