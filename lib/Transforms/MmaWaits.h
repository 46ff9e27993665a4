//===- MmaWaits.h - Wait for each MMA as late as possible -------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_MMAWAITS_H
#define TILEWRIGHT_LIB_TRANSFORMS_MMAWAITS_H

#include "tilewright/IR/Cta.h"

namespace tilewright {

/// Where an MMA is known to have ended.
struct Completion {
  cta::MmaWaitOp wait;
  /// For an MMA that outlasts its trip of a loop, `wait` is in the next trip,
  /// and this one ends the last trip's.
  cta::MmaWaitOp afterLoop;
};

using Completions = llvm::DenseMap<mlir::Operation *, Completion>;

/// Puts a wait before the first op that needs the result of each MMA in `grid`.
/// Until then, those ops take the pending values as if they were tiles.
Completions placeWaits(tile::GridOp grid, const tile::Schedule &schedule);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_MMAWAITS_H
