//===- SharedAccess.h - Between registers and shared buffers ----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_LOWERING_SHAREDACCESS_H
#define TILEWRIGHT_LIB_LOWERING_SHAREDACCESS_H

#include "Emitter.h"

namespace tilewright::lowering {

/// The offset in `buffer` of byte `byte` of line `line`.
Int getSwizzledOffset(cta::SmemType buffer, Int line, Int byte);
int64_t getSwizzledOffset(cta::SmemType buffer, int64_t line, int64_t byte);

/// Writes a whole tile, held as `parts`, to the buffer at `base`.
void writeShared(Emitter &e, cta::SmemType buffer, Int base,
                 mlir::RankedTensorType tile, ArrayRef<Value> parts,
                 ArrayRef<int64_t> offsets = {}, bool isBesideMma = false);

/// Reads a whole tile from the buffer at `base` in the cluster's block `rank`.
SmallVector<Value> readRemote(Emitter &e, cta::SmemType buffer, Int base,
                              mlir::RankedTensorType tile, Int rank);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_SHAREDACCESS_H
