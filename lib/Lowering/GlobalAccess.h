//===- GlobalAccess.h - Bounds-safe access to global memory -----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_LOWERING_GLOBALACCESS_H
#define TILEWRIGHT_LIB_LOWERING_GLOBALACCESS_H

#include "Emitter.h"

namespace tilewright::lowering {

/// Where a tile lies in its tensor.
struct GlobalTile {
  struct Axis {
    /// In bytes.
    Int stride;
    /// The positions from `low` up to `high` are inside both tile and tensor.
    Int low, high;
  };

  /// With `useFacts`, the contiguous axis has a constant stride. With
  /// `mayHoist`, what is computed from the others may leave loops, and so hold
  /// registers throughout them.
  GlobalTile(Emitter &e, Value tensor, ValueRange offsets,
             mlir::RankedTensorType tile, bool useFacts, bool mayHoist = false);

  /// The address of the tile's first element, which may be outside the tensor.
  Int origin;
  SmallVector<Axis, 2> axes;
};

/// Whether all of a tile is in its tensor. That takes fewer instructions than
/// finding which part is.
Int isWhollyInside(Emitter &e, Value tensor, ValueRange offsets,
                   mlir::RankedTensorType tile);

/// Where `predicate` holds, replaces `words` with those at `address`.
SmallVector<Value> loadGlobal(Builder &b, Int address, Int predicate,
                              ValueRange words);
void storeGlobal(Builder &b, Int address, Int predicate, ValueRange words);

/// Takes the registers, address and predicate of one instruction.
using RunVisitor = llvm::function_ref<void(ArrayRef<int64_t>, Int, Int)>;

/// The parts of a value of `type`, from the runs that `forEach` visits. What is
/// not loaded is `pad`, or zero if that is null.
SmallVector<Value> loadRuns(Emitter &e, Type type, Value pad,
                            llvm::function_ref<void(RunVisitor)> forEach);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_GLOBALACCESS_H
