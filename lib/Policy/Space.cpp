//===- Space.cpp - The schedules that are worth trying --------------------===//

#include "tilewright/Policy/Space.h"

#include "tilewright/Policy/Defaults.h"
#include "tilewright/Target/Target.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using tile::Schedule;

std::string policy::spellCluster(ArrayRef<int64_t> blocks) {
  return llvm::formatv("[{0:$[,]}]", llvm::iterator_range(blocks));
}

std::vector<policy::Change> policy::listChanges(tile::GridOp grid,
                                                const Schedule &planned) {
  auto open = Schedule::of(grid.getScheduleAttr());
  std::vector<Change> changes;
  auto add = [&](const char *key, std::string value,
                 bool isPriced) -> Schedule & {
    changes.push_back({key, std::move(value), open, isPriced});
    return changes.back().schedule;
  };
  auto addNumber = [&](const char *key, int64_t Schedule::*field, int64_t value,
                       bool isPriced) {
    if (open.*field == 0)
      add(key, std::to_string(value), isPriced).*field = value;
  };
  if (!contains<tile::DotOp>(grid)) {
    if (hasPrefetch(grid))
      addNumber("stages", &Schedule::stages, 3, /*isPriced=*/false);
    for (int64_t count : {1, 2, 4})
      addNumber("warpgroups", &Schedule::warpgroups, count, /*isPriced=*/false);
    return changes;
  }

  // Fewer warps read the right operand fewer times, and have more registers.
  if (!Target::of(grid).hasWgmma && planned.warpgroups > 1)
    addNumber("warpgroups", &Schedule::warpgroups, 1, /*isPriced=*/true);
  bool hasTeams = planned.getTeams() > 1;
  if (!open.pingpong && hasTeams)
    add("pingpong", "false", /*isPriced=*/true).pingpong = false;
  size_t rank = planned.cluster.size();
  for (size_t axis = rank - 2; open.cluster.empty() && axis < rank; ++axis) {
    SmallVector<int64_t, 3> blocks(rank, 1);
    blocks[axis] = 2;
    // A tile that one warpgroup can hold is small, and loads the most from L2.
    add("cluster", spellCluster(blocks), hasTeams && axis + 1 == rank).cluster =
        blocks;
  }
  for (int64_t blocks : {2, 4})
    addNumber("split", &Schedule::split, blocks, /*isPriced=*/true);
  if (rank > 1)
    addNumber("swizzle", &Schedule::swizzle, 8, /*isPriced=*/false);
  addNumber("stages", &Schedule::stages, 3, /*isPriced=*/false);
  return changes;
}
