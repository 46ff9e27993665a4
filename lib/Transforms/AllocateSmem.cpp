//===- AllocateSmem.cpp - Size the rings and place everything -------------===//
// Expects: the kernel is split into roles.
// Ensures: every ring and staging area has a depth, everything has an aligned
// offset, and the total fits the target and is in `cta.shared_bytes`. The
// schedule has the `stages` of any operand ring, and the `occupancy` that ptxas
// has to be told. A conversion that need not start by meeting has `has_met`.
//
// Everything starts at the least depth that works, and grows while it fits, in
// the order in which depth pays.
//===----------------------------------------------------------------------===//

#include "tilewright/Policy/Defaults.h"
#include "tilewright/Policy/RegisterBudget.h"
#include "tilewright/Policy/SharedMemory.h"
#include "tilewright/Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright {
#define GEN_PASS_DEF_ALLOCATESMEMPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct AllocateSmemPass
    : tilewright::impl::AllocateSmemPassBase<AllocateSmemPass> {
  void runOnOperation() override;
};
} // namespace

namespace {
using policy::Use;

struct Area {
  Operation *op;
  Use use;
  /// The bytes that each unit of depth takes, and their alignment.
  int64_t unit, alignment;
  int64_t depth = 1;
  bool isFixed = false;
  /// Buffers that take turns in this area with `op`.
  SmallVector<cta::AllocOp> others = {};

  int64_t getBarrierBytes() const {
    return isa<cta::RingOp>(op) ? cta::RingOp::getBarrierBytes(depth) : 0;
  }
  int64_t getBytes() const { return unit * depth + getBarrierBytes(); }
};
} // namespace

/// Buffers that only conversions use are never in use together, if each starts
/// by meeting.
static bool isTransient(Operation *op) {
  return isa<cta::AllocOp>(op) &&
         llvm::all_of(op->getUsers(), [](Operation *user) {
           auto convert = dyn_cast<cta::ConvertOp>(user);
           return convert && !convert.getHasMet();
         });
}

/// A conversion with a buffer of its own need not start by meeting, if another
/// always comes between two of its runs. That is worth a small buffer, where
/// no ring of operands wants the room.
static void spareMeetings(tile::KernelOp kernel, int64_t room) {
  if (contains<cta::MmaOp>(kernel))
    return;
  kernel.walk([&](cta::ConvertOp convert) {
    cta::SmemType buffer = convert.getBuffer().getType();
    if (buffer.getBytes() > std::min(policy::maxOwnBufferBytes, room) ||
        !convert.getBuffer().hasOneUse() ||
        llvm::hasSingleElement(convert->getBlock()->getOps<cta::ConvertOp>()))
      return;
    room -= buffer.getBytes();
    convert.setHasMet(true);
  });
}

static void addBuffer(cta::AllocOp alloc, int64_t teams,
                      SmallVector<Area, 4> &areas) {
  cta::SmemType type = alloc.getType();
  Area *shared = llvm::find_if(
      areas, [](const Area &area) { return isTransient(area.op); });
  if (shared == areas.end() || !isTransient(alloc))
    return areas.push_back({alloc, Use::Scratch, type.getBytes(),
                            type.getAlignment(), teams, true});
  shared->others.push_back(alloc);
  shared->alignment = std::max(shared->alignment, type.getAlignment());
  shared->unit = int64_t(llvm::alignTo(std::max(shared->unit, type.getBytes()),
                                       shared->alignment));
}

static SmallVector<Area, 4> findAreas(tile::KernelOp kernel, int64_t stages) {
  auto getUser = [](Operation *op) {
    return op->use_empty() ? cta::RoleOp()
                           : op->user_begin()->getParentOfType<cta::RoleOp>();
  };
  // Without a loop of dots, `stages` is about whatever rings there are.
  bool hasOperands =
      llvm::any_of(kernel.getBody()->getOps<cta::RingOp>(),
                   [](cta::RingOp r) { return r.getOperands(); });
  SmallVector<Area, 4> areas;
  for (Operation &op : *kernel.getBody()) {
    cta::RoleOp role = getUser(&op);
    if (auto ring = dyn_cast<cta::RingOp>(op)) {
      int64_t given = int64_t(ring.getDepth().value_or(
          ring.getOperands() || !hasOperands ? stages : 0));
      Use use = llvm::any_of(ring->getUsers(), llvm::IsaPred<cta::CombineOp>)
                    ? Use::Combining
                : ring.getOperands() ? Use::Operands
                                     : Use::Prefetch;
      areas.push_back({ring, use, int64_t(ring.getSlotBytes()),
                       ring.getSlotAlignment(),
                       given ? given : int64_t(ring.getHeld()), given != 0});
    } else if (auto staging = dyn_cast<cta::StagingOp>(op); staging && role) {
      auto slot = int64_t(staging.getSlotBytes());
      bool streams = llvm::any_of(staging->getUsers(), [](Operation *store) {
        return cast<cta::TmaStoreOp>(store).streams();
      });
      areas.push_back({staging, streams ? Use::Streaming : Use::Staging,
                       slot * int64_t(role.getWarps()),
                       cta::getNaturalAlignment(slot)});
    } else if (auto alloc = dyn_cast<cta::AllocOp>(op); alloc && role) {
      addBuffer(alloc, int64_t(role.getTeams()), areas);
    }
  }
  // It has the least alignment, so it goes last.
  if (cta::MmaOp mma = cta::findFurthestReader(kernel))
    areas.push_back({mma, Use::Overreach, mma.getOverreach(), 1, 1, true});
  return areas;
}

static int64_t getTotal(ArrayRef<Area> areas) {
  return llvm::sum_of(llvm::map_range(areas, std::mem_fn(&Area::getBytes)));
}

static void grow(MutableArrayRef<Area> areas, int64_t budget) {
  for (auto [use, limit] : policy::growth)
    for (int64_t depth = 2; depth <= limit; ++depth)
      for (Area &area : areas) {
        if (area.use != use || area.isFixed || area.depth != depth - 1)
          continue;
        ++area.depth;
        if (getTotal(areas) > budget)
          --area.depth;
      }
}

static void reportOverflow(tile::KernelOp kernel, MutableArrayRef<Area> areas,
                           int64_t budget) {
  InFlightDiagnostic error = kernel.emitError();
  error << "the tiles do not fit: '" << kernel.getSymName() << "' needs "
        << getTotal(areas) << " bytes of shared memory; "
        << Target::of(kernel).name << " allows " << budget;
  if (int64_t blocks = cta::getSchedule(kernel).occupancy; blocks > 1)
    error << " for each of " << blocks << " blocks";
  constexpr StringLiteral names[] = {"operand ring",
                                     "prefetch ring",
                                     "output staging",
                                     "buffer",
                                     "buffer for 'split' to combine",
                                     "padding of a dot",
                                     "output staging"};
  for (const Area &area : areas)
    error.attachNote(area.op->getLoc())
        << names[unsigned(area.use)] << ": " << area.depth << " x " << area.unit
        << " bytes";
  auto *deepest = llvm::max_element(
      areas, [](const Area &a, const Area &b) { return a.depth < b.depth; });
  for (int64_t stages = deepest->depth - 1; stages > 0; --stages) {
    for (Area &area : areas)
      if (isa<cta::RingOp>(area.op))
        area.depth = std::min(area.depth, stages);
    if (getTotal(areas) <= budget) {
      error.attachNote(deepest->op->getLoc())
          << "stages = " << stages << " would fit, at " << getTotal(areas)
          << " bytes";
      return;
    }
  }
}

/// Each size is a multiple of its alignment, so the strictest go first and
/// nothing needs padding. Barriers go last.
static void assignOffsets(MutableArrayRef<Area> areas) {
  llvm::stable_sort(areas, [](const Area &a, const Area &b) {
    return a.alignment > b.alignment;
  });
  int64_t offset = 0;
  for (Area &area : areas) {
    llvm::TypeSwitch<Operation *>(area.op)
        .Case([&](cta::AllocOp first) {
          area.others.push_back(first);
          for (cta::AllocOp alloc : area.others) {
            alloc.setOffset(offset);
            alloc.setStride(area.unit);
          }
        })
        .Case<cta::RingOp, cta::StagingOp>([&](auto op) {
          op.setOffset(offset);
          op.setDepth(area.depth);
        });
    offset += area.unit * area.depth;
  }
  for (Area &area : areas) {
    if (auto ring = dyn_cast<cta::RingOp>(area.op))
      ring.setBarriers(offset);
    offset += area.getBarrierBytes();
  }
}

void AllocateSmemPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::Schedule schedule = cta::getSchedule(kernel);
  int64_t budget = Target::of(kernel).getSharedBytes(schedule.occupancy);
  SmallVector<Area, 4> areas = findAreas(kernel, schedule.stages);
  if (getTotal(areas) > budget) {
    reportOverflow(kernel, areas, budget);
    return signalPassFailure();
  }
  spareMeetings(kernel, budget - getTotal(areas));
  areas = findAreas(kernel, schedule.stages);
  grow(areas, budget);
  assignOffsets(areas);

  for (const Area &area : areas)
    if (area.use == Use::Operands && !schedule.stages)
      schedule.stages = area.depth;
  kernel->setAttr(cta::attr::sharedBytes,
                  Builder(kernel).getI64IntegerAttr(getTotal(areas)));
  if (!schedule.occupancy && !kernel.getBody()->getOps<cta::RoleOp>().empty())
    schedule.occupancy = policy::chooseOccupancy(kernel);
  cta::setSchedule(kernel, schedule);
}
