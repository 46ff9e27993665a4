//===- Cost.h - How long a setting of a kernel should take ------*- C++ -*-===//
//
// The model counts what one trip of a kernel's loops does, and what the rest of
// a work item does, and prices both by the target's rates. It decides nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_POLICY_COST_H
#define TILEWRIGHT_POLICY_COST_H

#include "runtime/src/cost.h"
#include "tilewright/IR/Tile.h"
#include "tilewright/Target/Target.h"

namespace tilewright {

/// A dimension, or else a constant, divided by `step` and rounded up.
struct Count {
  std::optional<unsigned> dim;
  int64_t constant = 0, step = 1;

  int64_t evaluate(llvm::ArrayRef<int64_t> dims) const;
};

/// The sizes of one launch.
struct Problem {
  llvm::SmallVector<int64_t> dims;
  /// The size of all the tensors.
  double bytes = 0;
  /// Zero for no limit.
  int64_t smBudget = 0;

  static Problem of(tile::KernelOp kernel, llvm::ArrayRef<int64_t> dims);
};

/// What some code does for one block. Loads and stores count bytes.
struct Tally {
  double mmaClocks = 0, mmaStarts = 0, sharedLines = 0, elementOps = 0;
  double loaded = 0, streamed = 0, stored = 0;
};

/// All that the rates put a price on.
struct BlockWork {
  /// One trip of every loop, and what stands outside the loops.
  Tally trip, rest;
  double loops = 0, stages = 0;
  /// The bytes that a split combines, and those of a trip that an earlier loop
  /// has read.
  double combined = 0, reread = 0;
  int64_t warpgroups = 1, teams = 1;
  /// The blocks along the grid's last axis that fetch what they share together.
  int64_t sharers = 1;
  /// Whether a dot takes its operands the other way round, and whether its
  /// warps stall while they read them.
  bool isSwapped = false, readsOperands = false;
  /// Whether each trip computes with the result of its dots.
  bool waitsEachTrip = false;
  bool isSplit = false;
};

struct Cost {
  /// The work items are the product of these.
  llvm::SmallVector<Count, 3> grid;
  Count trips;
  int64_t blocks = 1;
  BlockWork work;
  CostTerms terms = {};
  /// What sets the pace of a trip.
  llvm::StringRef limit;

  /// For a planned kernel. None unless a ring feeds its loops, and the host can
  /// count its work items and their trips.
  static std::optional<Cost> of(tile::KernelOp kernel);

  /// Sets `terms` and `limit` from `work`.
  void price(const Rates &rates);

  /// In microseconds, on a typical device.
  double estimate(const Problem &problem, const Target &target) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_POLICY_COST_H
