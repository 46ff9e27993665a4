//===- Overlap.cpp - How far dots run beside other work -------------------===//

#include "tilewright/Policy/Overlap.h"

#include "tilewright/Analysis/Access.h"
#include "tilewright/Policy/Dots.h"

using namespace mlir;
using namespace tilewright;

/// Overlap holds two slots at once, which one stage cannot give. mma.sync has
/// read its operands by the time that it is waited for.
bool policy::overlaps(const tile::Schedule &schedule, const Target &target) {
  return schedule.stages != 1 && target.hasWgmma;
}

bool policy::canHold(int64_t slots, int64_t bytes,
                     const tile::Schedule &schedule, const Target &target) {
  return (schedule.stages == 0 || slots <= schedule.stages) &&
         slots * bytes <= target.getSharedBytes(schedule.occupancy) / 2;
}

/// That saves a pair of barriers on each trip, but rounds each slot up.
bool policy::vectorsJoinOperands(int64_t bytes, const tile::Schedule &schedule,
                                 const Target &target) {
  constexpr int64_t rounding = 1 << 10, otherUses = 32 << 10;
  return schedule.stages * (bytes + rounding) + otherUses <=
         target.getSharedBytes(schedule.occupancy);
}

/// With one stage, nothing is fetched while the dots run.
bool policy::hasRoomToStage(tile::GridOp grid, int64_t bytes) {
  tile::Schedule schedule = cta::getSchedule(grid);
  int64_t spare = Target::of(grid).getSharedBytes(schedule.occupancy);
  Operands operands(grid);
  // The trips that were peeled off a loop use its slots.
  DenseMap<std::pair<unsigned, Block *>, int64_t> inBlock;
  DenseMap<unsigned, int64_t> most;
  for (const Access &load : Access::collect(grid)) {
    Operation *op = load.getOperation();
    if (!cta::getRoute(op) || !operands.feedsDot(load.getValue()))
      continue;
    unsigned tensor = load.getTensor().index;
    int64_t &sum = inBlock[{tensor, op->getBlock()}];
    sum += (op->getParentOfType<scf::ForOp>() ? 2 : 1) *
           tile::getTileBytes(load.getType());
    most[tensor] = std::max(most[tensor], sum);
  }
  for (int64_t taken : llvm::make_second_range(most))
    spare -= taken;
  return schedule.stages == 1 || spare < 0 ||
         spare >= bytes * schedule.getTeams();
}

/// Two warpgroups fall into step, and then leave the tensor cores idle
/// together. Three keep them busy unaided, unless there is much to compute, as
/// between two dots. A barrier in the loop would undo the turns, and mma.sync
/// needs all the warps that it can get.
bool policy::takesTurns(scf::ForOp loop, const tile::Schedule &schedule) {
  return overlaps(schedule, Target::of(loop)) && schedule.getTeams() == 1 &&
         !contains<cta::BarrierOp, cta::ConvertOp>(loop) &&
         llvm::all_of(loop.getOps<cta::MmaOp>(),
                      [](cta::MmaOp mma) {
                        return mma.getPrecision() == cta::Precision::AsIs;
                      }) &&
         (schedule.warpgroups == 2 ||
          (schedule.warpgroups > 2 &&
           llvm::hasNItemsOrMore(loop.getOps<cta::MmaOp>(), 2)));
}

/// It saves reads of shared memory, and so power. A shallow dot loses more than
/// that, since a warp has to wait while the tensor cores read its registers.
bool policy::keepsLeftInRegisters(tile::DotOp dot) {
  constexpr int64_t leastDepth = 128;
  return Target::of(dot).hasWgmma &&
         dot.getLhs().getType().getDimSize(1) >= leastDepth;
}

/// A step starts on a panel of the other operand. More than two gain nothing,
/// and nor does running on into the next trip, which ptxas before 13.3 may
/// mishandle.
int64_t policy::countSteps(tile::DotOp dot, const tile::Schedule &schedule) {
  constexpr int64_t steps = 2, panel = 64;
  return cta::getHeldSide(dot) && overlaps(schedule, Target::of(dot)) &&
                 dot.getLhs().getType().getDimSize(1) % (steps * panel) == 0
             ? steps
             : 1;
}

/// A whole tile combines soonest, but four stages of operands matter more.
int64_t policy::chooseCombiningBytes(int64_t whole, int64_t tripBytes,
                                     int64_t tiles,
                                     const tile::Schedule &schedule,
                                     const Target &target) {
  constexpr int64_t least = 16 << 10, stages = 4, otherUses = 17 << 10;
  int64_t room = (target.getSharedBytes(schedule.occupancy) - otherUses -
                  (schedule.stages ? schedule.stages : stages) * tripBytes) /
                 std::max<int64_t>(tiles, 1);
  return whole <= std::max(room, least)
             ? whole
             : std::max(room / least, int64_t(1)) * least;
}

int64_t policy::chooseCombiningBytes(tile::GridOp grid, int64_t whole) {
  int64_t tripBytes = 0, tiles = 0;
  for (auto loop : grid.getBody()->getOps<scf::ForOp>()) {
    loop.walk([&](Operation *op) {
      if (isa<tile::LoadOp, tile::GatherOp>(op))
        if (auto type = dyn_cast<RankedTensorType>(op->getResultTypes()[0]))
          tripBytes += tile::getTileBytes(type);
    });
    tiles += llvm::count_if(loop.getResultTypes(), [](Type type) {
      auto tile = dyn_cast<RankedTensorType>(type);
      return tile && tile.getRank() == 2;
    });
  }
  return chooseCombiningBytes(whole, tripBytes, tiles, cta::getSchedule(grid),
                              Target::of(grid));
}

Value policy::findScaledSum(tile::DotOp dot) {
  if (!isa<scf::ForOp>(dot->getParentOp()) || !startsFromZero(dot))
    return {};
  for (Value value = dot; value.hasOneUse();) {
    Operation *user = *value.user_begin();
    if (user == dot->getBlock()->getTerminator())
      return value == dot ? Value() : value;
    if (user->getBlock() != dot->getBlock() || !tile::isElementwise(user))
      break;
    value = user->getResult(0);
  }
  return {};
}

/// Rows go first, since wide instructions read the least from shared memory.
Position policy::choosePart(tile::DotOp dot, const Registers &registers,
                            const tile::Schedule &schedule) {
  RankedTensorType type = dot.getType();
  Position part(type.getShape());
  Division division = divide(dot, schedule.warpgroups);
  if (!findScaledSum(dot) || division.isSwapped || !division.isByRows())
    return part;
  int64_t whole = registers.count(type);
  const Target &target = Target::of(dot);
  int64_t room = getTileRegisters(schedule, target) -
                 getOperandRegisters(target) - (registers.countAt(dot) - whole);
  auto fits = [&] {
    return whole * part[0] * part[1] < room * type.getNumElements();
  };
  if (!fits())
    part[0] = schedule.warpgroups * Target::mmaRows;
  for (int64_t columns = part[1] / Target::mmaRows * Target::mmaRows;
       columns > 0 && !fits(); columns -= Target::mmaRows)
    if (type.getDimSize(1) % columns == 0)
      part[1] = columns;
  return part;
}
