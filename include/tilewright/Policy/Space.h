//===- Space.h - The schedules that are worth trying ------------*- C++ -*-===//

#ifndef TILEWRIGHT_POLICY_SPACE_H
#define TILEWRIGHT_POLICY_SPACE_H

#include "tilewright/IR/Cta.h"

namespace tilewright::policy {

/// Another value for one setting of a schedule.
struct Change {
  /// As `-D schedule.KEY=VALUE` takes them.
  std::string key, value;
  /// The schedule to plan from.
  tile::Schedule schedule;
  /// Whether the cost model can tell what it gains. The tuner tries the others.
  bool isPriced;
};

/// The changes to settings that the grid of an expanded kernel leaves open.
/// `planned` is what planning made of it.
std::vector<Change> listChanges(tile::GridOp grid,
                                const tile::Schedule &planned);

/// As `-D schedule.cluster` takes it.
std::string spellCluster(llvm::ArrayRef<int64_t> blocks);

} // namespace tilewright::policy

#endif // TILEWRIGHT_POLICY_SPACE_H
