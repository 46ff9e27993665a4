//===- Space.cpp - The schedules that are worth trying --------------------===//

#include "tilewright/Policy/Space.h"

#include "tilewright/Policy/Defaults.h"
#include "tilewright/Policy/RegisterBudget.h"
#include "tilewright/Target/Target.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using policy::Change;
using tile::Schedule;

std::string policy::spellCluster(ArrayRef<int64_t> blocks) {
  return llvm::formatv("[{0:$[,]}]", llvm::iterator_range(blocks));
}

static Change setNumber(Schedule schedule, const char *key,
                        int64_t Schedule::*field, int64_t value) {
  schedule.*field = value;
  return {{{key, std::to_string(value)}}, schedule};
}

static Change setPingpong(Schedule schedule, bool value) {
  schedule.pingpong = value;
  return {{{"pingpong", value ? "true" : "false"}}, schedule};
}

std::vector<Change> policy::listTeams(tile::GridOp grid, const Schedule &open,
                                      const Schedule &planned) {
  // What the accumulators may take of one warpgroup's registers: beside a
  // narrow chunk of an epilogue, and beside a second block.
  constexpr int64_t mostInTeam = 208, mostBesideBlock = 64;
  std::vector<Change> changes;
  if (!contains<tile::DotOp>(grid) || open.warpgroups)
    return changes;
  const Target &target = Target::of(grid);
  // Fewer warps read the right operand fewer times, and have more registers.
  if (!target.hasWgmma && planned.warpgroups > 1)
    changes.push_back(setNumber(open, "warpgroups", &Schedule::warpgroups, 1));
  int64_t registers =
      Registers(grid, threadsPerGroup, /*withScalars=*/false).countAtDots();
  bool hasTeams = planned.getTeams() > 1;
  if (!open.pingpong &&
      (hasTeams ||
       (target.hasWgmma && registers <= mostInTeam && open.split <= 1 &&
        open.occupancy <= 1 && onlyMultipliesLoads(grid))))
    changes.push_back(setPingpong(open, !hasTeams));
  if (!open.occupancy && open.pingpong != true && target.hasWgmma &&
      registers <= mostBesideBlock)
    changes.push_back(setNumber(open, "occupancy", &Schedule::occupancy, 2));
  return changes;
}

std::vector<Change> policy::listClusters(tile::GridOp grid,
                                         const Schedule &open,
                                         const Schedule &planned) {
  std::vector<Change> changes;
  if (!contains<tile::DotOp>(grid) || Target::of(grid).maxClusterSize == 1 ||
      planned.getClusterSize() > 1)
    return changes;
  size_t rank = planned.cluster.size();
  for (size_t axis = rank - 2; open.cluster.empty() && axis < rank; ++axis) {
    Schedule schedule = planned;
    schedule.cluster[axis] = 2;
    changes.push_back(
        {{{"cluster", spellCluster(schedule.cluster)}}, schedule});
  }
  if (open.split || planned.getTeams() > 1)
    return changes;
  for (int64_t blocks : {2, 3, 4})
    changes.push_back(setNumber(planned, "split", &Schedule::split, blocks));
  if (!open.tail && planned.occupancy == 1) {
    Change &tail =
        changes.emplace_back(setNumber(planned, "split", &Schedule::split, 2));
    tail.settings.emplace_back("tail", "true");
    tail.schedule.tail = true;
  }
  return changes;
}

std::vector<Change> policy::listUnpriced(tile::GridOp grid,
                                         const Schedule &open,
                                         const Schedule &planned) {
  std::vector<Change> changes;
  auto add = [&](const char *key, int64_t Schedule::*field, int64_t value) {
    if (open.*field == 0)
      changes.push_back(setNumber(open, key, field, value));
  };
  bool hasDot = contains<tile::DotOp>(grid);
  if (hasDot && planned.cluster.size() > 1)
    add("swizzle", &Schedule::swizzle, 8);
  if (hasDot || hasPrefetch(grid))
    add("stages", &Schedule::stages, 3);
  for (int64_t count : {1, 2, 4})
    if (!hasDot)
      add("warpgroups", &Schedule::warpgroups, count);
  return changes;
}
