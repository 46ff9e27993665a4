//===- Defaults.h - What a schedule leaves open -----------------*- C++ -*-===//
//
// Each pass asks for its settings when it knows enough, and records the answer.
// No pass has a preference of its own.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_POLICY_DEFAULTS_H
#define TILEWRIGHT_POLICY_DEFAULTS_H

#include "tilewright/IR/Cta.h"

namespace tilewright::policy {

/// The loads that are worth fetching ahead, although no dot or descriptor asks.
llvm::SmallVector<tile::LoadOp> choosePrefetches(tile::GridOp grid);

/// Whether some load of `grid` is marked to be fetched ahead.
bool hasPrefetch(tile::GridOp grid);

/// Settles `pingpong`, `dynamic`, `warpgroups` and `cluster`, and with a
/// producer, `persistent`.
tile::Schedule chooseWarps(tile::GridOp grid);

/// Whether the dots take their operands straight from loads, and nothing else
/// needs much shared memory or many registers. Two teams then suit them.
bool onlyMultipliesLoads(tile::GridOp grid);

/// The columns in one chunk of an epilogue. Each of the `roots` is a store or a
/// reduction of `tile`, among `neighbours` in all.
struct EpilogueRoot {
  mlir::RankedTensorType tile;
  bool reduces;
  size_t neighbours;
};
int64_t chooseChunk(tile::GridOp grid, llvm::ArrayRef<EpilogueRoot> roots);

/// The narrowest that chunks become for blocks to share: a sector of 16 bits.
constexpr int64_t leastSharedChunk = 16;

/// Settles `persistent` and `swizzle`.
void chooseOrder(tile::GridOp grid, bool hostKnowsWork,
                 tile::Schedule &schedule);

/// How many tiles a block claims ahead, under a dynamic schedule.
int64_t chooseQueueDepth(tile::GridOp grid, const tile::Schedule &schedule);

/// What an area of shared memory is for.
enum class Use : uint8_t {
  Operands,
  Prefetch,
  Staging,
  Scratch,
  Combining,
  Overreach,
  /// Staging for a store in a loop.
  Streaming
};

/// In this order, areas grow to these depths while they fit. A loop must not
/// wait for its own stores, and four stages hide the latency of memory; after
/// that, a second buffer lets an epilogue overlap its own stores and loads;
/// more stages only absorb jitter.
constexpr std::pair<Use, int64_t> growth[] = {
    {Use::Operands, 2}, {Use::Streaming, 2}, {Use::Operands, 4},
    {Use::Staging, 2},  {Use::Prefetch, 2},  {Use::Operands, 8},
    {Use::Prefetch, 4}, {Use::Staging, 4},   {Use::Streaming, 4}};

/// TMA pads this many lines as quickly as it takes one more instruction.
constexpr int64_t fewPaddedLines = 8;

/// Whether a fill in a loop should have a shorter box at its tensor's edge.
bool avoidsPadding(cta::FillOp fill, cta::TmaBox box);

} // namespace tilewright::policy

#endif // TILEWRIGHT_POLICY_DEFAULTS_H
