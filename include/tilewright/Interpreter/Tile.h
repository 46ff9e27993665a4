//===- Tile.h - Tiles on the host, and what ops do to them ------*- C++ -*-===//
//
// These functions know nothing of the IR, so any dialect's interpreter can be
// built on them. They expect operands that a verifier has accepted.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_INTERPRETER_TILE_H
#define TILEWRIGHT_INTERPRETER_TILE_H

#include "tilewright/Tensor/ElementType.h"

#include "llvm/ADT/SmallVector.h"

namespace tilewright::interp {

/// A tile of one or two axes, or a scalar, which has none.
struct Tile {
  Tile(const ElementType &type, llvm::ArrayRef<int64_t> shape, Bits fill = 0)
      : type(&type), shape(shape), elements(getRows() * getColumns(), fill) {}

  /// A vector counts as one row, and a scalar as a row of one element.
  int64_t getRows() const { return shape.size() == 2 ? shape[0] : 1; }
  int64_t getColumns() const { return shape.empty() ? 1 : shape.back(); }

  /// An integer scalar's signed value.
  int64_t getInteger() const {
    return llvm::SignExtend64(elements[0], type->width);
  }

  const ElementType *type;
  llvm::SmallVector<int64_t, 2> shape;
  /// Row by row.
  llvm::SmallVector<Bits, 1> elements;
};

/// Repeats a scalar, or a vector that runs along `axis` of the result.
Tile broadcast(const Tile &source, llvm::ArrayRef<int64_t> shape,
               std::optional<unsigned> axis);

Tile transpose(const Tile &source);

/// Takes every `steps` elements from `offsets` on, until `shape` is filled.
Tile slice(const Tile &source, llvm::ArrayRef<int64_t> offsets,
           llvm::ArrayRef<int64_t> steps, llvm::ArrayRef<int64_t> shape);

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_TILE_H
