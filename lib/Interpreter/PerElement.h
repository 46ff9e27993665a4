//===- PerElement.h - Gathers, scatters, atomics and prints -----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INTERPRETER_PERELEMENT_H
#define TILEWRIGHT_LIB_INTERPRETER_PERELEMENT_H

#include "tilewright/Interpreter/Environment.h"

namespace tilewright::interp {

/// Gives the value of an operand that is a scalar or a tile.
using TileLookup = llvm::function_ref<const Tile &(mlir::Value)>;

inline Bits getElement(const Tile &tile, size_t position) {
  return tile.elements[tile.shape.empty() ? 0 : position];
}

/// Visits each element that lies inside both the view and the mask.
template <typename Op>
void forEachActive(Op op, size_t count, const View &view, TileLookup lookup,
                   ElementVisitor visit) {
  auto indices = llvm::map_to_vector(op.getIndices(),
                                     [&](mlir::Value v) { return &lookup(v); });
  const Tile *mask = op.getMask() ? &lookup(op.getMask()) : nullptr;
  llvm::SmallVector<int64_t, tile::maxTensorRank> at(indices.size());
  for (size_t i : llvm::seq(count)) {
    for (auto [index, tile] : llvm::zip(at, indices))
      index = llvm::SignExtend64(getElement(*tile, i), tile->type->width);
    if (std::optional<int64_t> offset = view.locate(at);
        offset && (!mask || getElement(*mask, i)))
      visit(int64_t(i), *offset);
  }
}

/// Elements take effect in row-major order.
Tile gather(tile::GatherOp op, const View &view, TileLookup lookup);
void scatter(tile::ScatterOp op, const View &view, TileLookup lookup);
Tile update(tile::AtomicOp op, const View &view, TileLookup lookup,
            AtomicSums &sums);
void print(tile::PrintOp op, llvm::raw_ostream &out, TileLookup lookup);

} // namespace tilewright::interp

#endif // TILEWRIGHT_LIB_INTERPRETER_PERELEMENT_H
