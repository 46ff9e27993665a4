//===- Elementwise.h - The meaning of ops on one element --------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INTERPRETER_ELEMENTWISE_H
#define TILEWRIGHT_LIB_INTERPRETER_ELEMENTWISE_H

#include "tilewright/IR/Tile.h"
#include "tilewright/Interpreter/Tile.h"

namespace tilewright::interp {

/// Takes an element of each operand, and gives an element of the result.
using ElementFunction = std::function<Bits(const Bits *)>;

/// What `op` does to each element; empty if it is not an elementwise op.
ElementFunction getElementFunction(mlir::Operation *op);
/// The same for an op on floats, were they of `type`.
ElementFunction getFloatFunction(mlir::Operation *op, const ElementType &type);

/// Fills `result` in. A scalar among the operands, as `arith.select` allows,
/// serves every element.
Tile mapElements(Tile result, const ElementFunction &function,
                 llvm::ArrayRef<const Tile *> operands);

/// What `tile.random` gives for a seed and a counter.
Bits drawRandom(tile::Distribution kind, uint64_t seed, uint64_t counter);

/// These two give NaN if either operand is NaN, and put -0 below +0.
float minimum(float a, float b);
float maximum(float a, float b);

} // namespace tilewright::interp

#endif // TILEWRIGHT_LIB_INTERPRETER_ELEMENTWISE_H
