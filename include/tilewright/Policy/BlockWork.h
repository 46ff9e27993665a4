//===- BlockWork.h - What one block does for a grid point -------*- C++ -*-===//
//
// The cost model's count of one trip of a kernel's loops, and of the rest of a
// work item. It holds for any cluster and any split.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_POLICY_BLOCKWORK_H
#define TILEWRIGHT_POLICY_BLOCKWORK_H

#include "tilewright/Policy/Counts.h"

namespace tilewright {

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
  /// The runs of contiguous bytes in what is streamed, and with no dot, in what
  /// is stored.
  double runs = 0;
  /// The lines of 128 bytes that the accesses touch, in whole or in part.
  double lines = 0;
  /// The copies that the producer starts, and the lines that its threads
  /// copy themselves.
  double boxes = 0, copied = 0;
  /// What of `loaded` goes through rings, and how many times those turn.
  double ringed = 0, turns = 0;
  /// What of `stored` goes to indices.
  double scattered = 0;
  /// How often the threads wait for loads of their own, and for each other to
  /// reduce. And the values that each thread has to exchange for
  /// that.
  double stalls = 0, reductions = 0, exchanged = 0;
  /// The passes through the body of the grid or of a loop.
  double passes = 0;
};

struct BlockWork {
  /// The grid points are the product of these.
  llvm::SmallVector<Count, 3> grid;
  /// Of the loop that runs most. The others are taken to grow with it.
  Count trips;
  /// All loops' work for one such trip, and what stands outside the loops.
  Tally trip, rest;
  /// The bytes of each value that the loops carry.
  llvm::SmallVector<int64_t> carried;
  /// The bytes of a trip that an earlier loop has read.
  double reread = 0;
  /// What each thread needs for its tiles, if there is no dot or threads copy.
  int64_t registers = 0;
  bool hasDot = false, gathers = false;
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

  /// For a planned kernel.
  static BlockWork of(tile::KernelOp kernel);
};

} // namespace tilewright

#endif // TILEWRIGHT_POLICY_BLOCKWORK_H
