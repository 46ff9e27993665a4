//===- Cost.h - How long a setting of a kernel should take ------*- C++ -*-===//
//
// The model prices what a block does by the target's rates. It decides nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_POLICY_COST_H
#define TILEWRIGHT_POLICY_COST_H

#include "runtime/src/cost.h"
#include "tilewright/IR/Schedule.h"
#include "tilewright/Policy/BlockWork.h"
#include "tilewright/Target/Target.h"

namespace tilewright {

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
  /// `schedule` is a planned one, but may have another cluster or split.
  Cost(BlockWork work, tile::Schedule schedule, const Target &target);

  /// For a planned kernel.
  static Cost of(tile::KernelOp kernel);

  BlockWork work;
  tile::Schedule schedule;
  /// The work items are the product of these. The trips are one block's.
  llvm::SmallVector<Count, 3> grid;
  Count trips;
  /// In a cluster, and on an SM. The second is a guess if the schedule is
  /// silent.
  int64_t blocks = 1, occupancy = 1;
  /// The defaults get the benefit of the doubt.
  bool isDefault = false;
  CostTerms terms = {};
  /// What sets the pace of a trip.
  llvm::StringRef limit;

  /// Sets `terms` and `limit`.
  void price(const Target &target);

  /// In microseconds, on a typical device.
  double estimate(const Problem &problem, const Target &target) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_POLICY_COST_H
