//===- Space.h - The schedules that are worth trying ------------*- C++ -*-===//

#ifndef TILEWRIGHT_POLICY_SPACE_H
#define TILEWRIGHT_POLICY_SPACE_H

#include "tilewright/IR/Cta.h"

namespace tilewright::policy {

/// Other values for some settings of a schedule.
struct Change {
  /// Keys and values, as `-D schedule.KEY=VALUE` takes them.
  llvm::SmallVector<std::pair<std::string, std::string>, 1> settings;
  tile::Schedule schedule;
};

/// Each function takes the settings that a kernel has, and what planning made
/// of them. It changes only those that are open.
///
/// Other teams for a dot, and more blocks on an SM. Each is planned anew.
std::vector<Change> listTeams(tile::GridOp grid, const tile::Schedule &open,
                              const tile::Schedule &planned);

/// Clusters and splits, which change nothing else of `planned`.
std::vector<Change> listClusters(tile::GridOp grid, const tile::Schedule &open,
                                 const tile::Schedule &planned);

/// What the cost model knows nothing about, for the tuner to try.
std::vector<Change> listUnpriced(tile::GridOp grid, const tile::Schedule &open,
                                 const tile::Schedule &planned);

/// As `-D schedule.cluster` takes it.
std::string spellCluster(llvm::ArrayRef<int64_t> blocks);

} // namespace tilewright::policy

#endif // TILEWRIGHT_POLICY_SPACE_H
