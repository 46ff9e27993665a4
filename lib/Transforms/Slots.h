//===- Slots.h - Release each slot after its last use -----------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_SLOTS_H
#define TILEWRIGHT_LIB_TRANSFORMS_SLOTS_H

#include "MmaWaits.h"

namespace tilewright {

/// Releases each slot once nothing can still be reading it. Each ring has one
/// cta.wait to begin with. Rings whose slots are used one after the other are
/// then merged, so that an epilogue's loads pass through the operands' memory
/// and need none of their own.
void releaseSlots(tile::GridOp grid, const Completions &completions,
                  const tile::Schedule &schedule);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_SLOTS_H
