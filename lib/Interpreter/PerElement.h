//===- PerElement.h - Gathers, scatters, atomics and prints -----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INTERPRETER_PERELEMENT_H
#define TILEWRIGHT_LIB_INTERPRETER_PERELEMENT_H

#include "tilewright/IR/Tile.h"
#include "tilewright/Interpreter/View.h"

namespace tilewright::interp {

/// Gives the value of an operand that is a scalar or a tile.
using TileLookup = llvm::function_ref<const Tile &(mlir::Value)>;

/// How many floats atomics have added to each element, by tensor and offset.
using AtomicSums = llvm::DenseMap<std::pair<HostTensor *, int64_t>, int64_t>;

/// Elements take effect in row-major order.
Tile gather(tile::GatherOp op, const View &view, TileLookup lookup);
void scatter(tile::ScatterOp op, const View &view, TileLookup lookup);
Tile update(tile::AtomicOp op, const View &view, TileLookup lookup,
            AtomicSums &sums);
void print(tile::PrintOp op, llvm::raw_ostream &out, TileLookup lookup);

} // namespace tilewright::interp

#endif // TILEWRIGHT_LIB_INTERPRETER_PERELEMENT_H
