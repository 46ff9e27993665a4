//===- BlockWork.h - What one block does for a grid point -------*- C++ -*-===//
//
// The cost model's count of one trip of a kernel's loops, and of the rest of a
// work item. It holds for any cluster and any split.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_POLICY_BLOCKWORK_H
#define TILEWRIGHT_POLICY_BLOCKWORK_H

#include "tilewright/IR/Tile.h"

namespace tilewright {

/// A dimension, or else a constant, divided by `step` and rounded up. First it
/// may gain some `padding` for each of a number of `groups`.
struct Count {
  std::optional<unsigned> dim;
  int64_t constant = 0, step = 1;
  std::optional<unsigned> groups = {};
  int64_t padding = 0;

  int64_t evaluate(llvm::ArrayRef<int64_t> dims) const;
  Count dividedBy(int64_t parts) const {
    return {dim, constant, step * parts, groups, padding};
  }
  bool operator==(const Count &other) const {
    return dim == other.dim && constant == other.constant && step == other.step;
  }
};

/// What some code does for one block. Loads and stores count bytes.
struct Tally {
  /// The tensor cores' clocks and instructions, and those of the instructions
  /// that take an operand from registers.
  double mmaClocks = 0, mmaStarts = 0, heldStarts = 0;
  double sharedLines = 0, elementOps = 0;
  /// `streamed` is what varies along the grid's last axis.
  double loaded = 0, streamed = 0, stored = 0;
  /// The operands that neighbours along each of the grid's last two axes share.
  std::array<double, 2> common = {};
  /// The runs of contiguous bytes in what is streamed.
  double runs = 0;
  /// The copies that the producer starts.
  double boxes = 0;
};

struct BlockWork {
  /// The grid points are the product of these.
  llvm::SmallVector<Count, 3> grid;
  Count trips;
  /// One trip of every loop, and what stands outside the loops.
  Tally trip, rest;
  double loops = 0;
  /// The bytes that the loops carry, and those of a trip that an earlier loop
  /// has read.
  double carried = 0, reread = 0;
  /// With `split`, the most blocks that could share the epilogue.
  int64_t sharers = 1;
  /// Whether a dot takes its operands the other way round.
  bool isSwapped = false;
  /// Whether a warpgroup's dots and its arithmetic wait for each other.
  bool waitsEachTrip = false;
  /// Whether that arithmetic takes the dots' results.
  bool usesResults = false;
  /// Whether all warpgroups wait at once, to put an operand in shared memory.
  bool meetsEachTrip = false;

  /// For a planned kernel. None unless a ring feeds its loops, and the host can
  /// count or guess its grid points and their trips.
  static std::optional<BlockWork> of(tile::KernelOp kernel);
};

} // namespace tilewright

#endif // TILEWRIGHT_POLICY_BLOCKWORK_H
