//===- Cost.h - How long a setting of a kernel should take ------*- C++ -*-===//
//
// The model counts what one trip of a kernel's loops does, and what the rest of
// a work item does, and prices both by the target's rates. It decides nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DRIVER_COST_H
#define TILEWRIGHT_DRIVER_COST_H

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

struct Cost {
  /// The work items are the product of these.
  llvm::SmallVector<Count, 3> grid;
  Count trips;
  int64_t blocks = 1;
  CostTerms terms = {};
  /// What sets the pace of a trip.
  llvm::StringRef limit;

  /// For a planned kernel. None unless a ring feeds its loops, and the host can
  /// count its work items and their trips.
  static std::optional<Cost> of(tile::KernelOp kernel);

  /// In microseconds, on a typical device.
  double estimate(const Problem &problem, const Target &target) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_COST_H
