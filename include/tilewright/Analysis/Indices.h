//===- Indices.h - Tiles of indices that name neighbours --------*- C++ -*-===//
//
// Rows by index, as a mixture of experts takes them, are a gather whose last
// index counts up along each row, while the others stay the same. Such rows can
// move 16 bytes at a time, like those of a load.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_INDICES_H
#define TILEWRIGHT_ANALYSIS_INDICES_H

#include "tilewright/Analysis/Access.h"
#include "tilewright/Layout/Layout.h"

namespace tilewright {

/// How many of an indexed access's elements are known to be neighbours.
struct IndexRun {
  /// The tile's axis along which they lie.
  unsigned axis = 0;
  /// Each run of this many is aligned to its size, and all inside the tensor
  /// and the mask, or all outside. It has at most 16 bytes.
  int64_t length = 1;
  /// What keeps it under 16 bytes, or empty.
  llvm::StringRef obstacle;

  static IndexRun of(const Access &access);
};

/// If an indexed access with no mask covers a block of its tensor's last two
/// axes, as a store would: for each, a power of two that divides its start.
std::optional<Position> findBlockAlignment(const Access &access);

/// The index of the first element of such an access, along each axis.
llvm::SmallVector<mlir::Value> createBlockOffsets(mlir::OpBuilder &builder,
                                                  const Access &access);

/// The mask of a gather, a scatter or an atomic, or null.
mlir::Value getMask(mlir::Operation *indexed);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_INDICES_H
