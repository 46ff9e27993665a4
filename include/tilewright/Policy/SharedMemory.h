//===- SharedMemory.h - What is worth shared memory -------------*- C++ -*-===//

#ifndef TILEWRIGHT_POLICY_SHAREDMEMORY_H
#define TILEWRIGHT_POLICY_SHAREDMEMORY_H

#include "tilewright/Analysis/Access.h"
#include "tilewright/Target/Target.h"

namespace tilewright::policy {

/// A larger tile that only registers need is not worth the shared memory.
constexpr int64_t maxPrefetchBytes = 32 << 10;

/// The bytes of the tiles that are fetched ahead together, in one slot each,
/// apart from the operands of dots.
int64_t getPrefetchRoom(const Target &target, bool hasDot);

/// The most that loads which share a slot may take together.
int64_t getLargestSlot(const Target &target);

/// What a warp hands to TMA at once: 16 lines of 128 bytes.
constexpr int64_t maxPieceBytes = 2048;

/// Whether direct stores do as well as TMA.
bool isGoodDirect(const Access &store, unsigned contiguous, bool isPipelined);

/// The largest buffer that a conversion keeps to itself, to save a barrier: a
/// few words, as the warps of a reduction take.
constexpr int64_t maxOwnBufferBytes = 256;

} // namespace tilewright::policy

#endif // TILEWRIGHT_POLICY_SHAREDMEMORY_H
