//===- Validate.cpp - What the checker relies on --------------------------===//
//
// The compiler's own code passes by construction. These rules are for code that
// was written or edited by hand.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/Finished.h"
#include "tilewright/Checker/Checker.h"
#include "tilewright/IR/Cta.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

namespace {
struct Area {
  Operation *op;
  int64_t start, bytes;
  /// Whether the history follows its accesses. Such areas may share memory.
  bool isTraced;
};
} // namespace

static cta::RoleOp getInnermostRole(Operation *op) {
  auto role = op->getParentOfType<cta::RoleOp>();
  return role && role.isInnermost() ? role : nullptr;
}

static LogicalResult validateRing(cta::RingOp ring) {
  cta::RoleOp sides[2];
  for (Operation *user : ring->getUsers()) {
    if (isa<cta::TileLoopOp, cta::DepthOp>(user))
      continue;
    cta::RoleOp &side = sides[isa<cta::AcquireOp, cta::DispatchOp>(user)];
    if (side && side != getInnermostRole(user))
      return user->emitError("each side of a ring belongs to one role");
    side = getInnermostRole(user);
  }
  if (sides[0] && sides[0] == sides[1])
    return ring.emitError("the two sides of a ring need different roles");
  return success();
}

static LogicalResult validateOp(Operation *op) {
  if (auto ring = dyn_cast<cta::RingOp>(op))
    return validateRing(ring);
  if (auto reduce = dyn_cast<cta::WarpReduceOp>(op)) {
    ArrayRef<int64_t> from = reduce.getSource().getType().getShape(),
                      to = reduce.getType().getShape();
    if (from.size() != to.size() ||
        (from.size() == 2 && from[1 - reduce.getAxis()] != to[1]))
      return op->emitError()
             << "'" << op->getName()
             << "' has to keep the axis that it does not reduce";
  }
  return success();
}

/// Adds what `op` takes of shared memory, where it has been placed.
static void addAreas(Operation *op, SmallVectorImpl<Area> &areas) {
  auto add = [&](uint64_t start, uint64_t count, uint64_t bytes,
                 bool isTraced) {
    areas.push_back({op, int64_t(start),
                     int64_t(std::min<uint64_t>(
                         llvm::SaturatingMultiply(count, bytes), INT32_MAX)),
                     isTraced});
  };
  uint64_t teams = 1, warps = 1;
  for (Operation *user : op->getUsers())
    if (cta::RoleOp role = getInnermostRole(user)) {
      teams = std::max(teams, role.getTeams());
      warps = std::max(warps, role.getWarps());
    }
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](cta::RingOp ring) {
        uint64_t depth = std::min<uint64_t>(*ring.getDepth(), INT32_MAX);
        add(*ring.getOffset(), depth, ring.getSlotBytes(),
            llvm::any_of(op->getUsers(), llvm::IsaPred<cta::WaitOp>));
        add(*ring.getBarriers(), 1,
            cta::RingOp::getBarrierBytes(int64_t(depth)), false);
      })
      .Case([&](cta::StagingOp staging) {
        add(*staging.getOffset(),
            llvm::SaturatingMultiply(warps, *staging.getDepth()),
            staging.getSlotBytes(), false);
      })
      .Case([&](cta::AllocOp alloc) {
        add(*alloc.getOffset(), 1,
            (teams - 1) * alloc.getTeamStride() + alloc.getType().getBytes(),
            true);
      });
}

static LogicalResult validateSharedMemory(tile::KernelOp kernel) {
  auto total = kernel->getAttrOfType<IntegerAttr>(cta::attr::sharedBytes);
  SmallVector<Area> areas;
  for (Operation &op : *kernel.getBody())
    addAreas(&op, areas);
  cta::MmaOp furthest = cta::findFurthestReader(kernel);
  int64_t overreach = furthest ? furthest.getOverreach() : 0;
  for (auto [index, area] : llvm::enumerate(areas)) {
    if (area.start >
        total.getInt() - area.bytes - (area.isTraced ? overreach : 0))
      return area.op->emitError()
             << "this reaches past the kernel's " << total.getInt()
             << " bytes of shared memory";
    for (const Area &other : ArrayRef(areas).take_front(index)) {
      if ((area.isTraced && other.isTraced) ||
          area.start >= other.start + other.bytes ||
          other.start >= area.start + area.bytes)
        continue;
      InFlightDiagnostic error =
          area.op->emitError("this overlaps another area of shared memory");
      error.attachNote(other.op->getLoc()) << "the other area";
      return error;
    }
  }
  return success();
}

LogicalResult checker::validate(tile::KernelOp kernel) {
  if (failed(checkFinished(kernel)) ||
      kernel.walk([](Operation *op) -> WalkResult { return validateOp(op); })
          .wasInterrupted())
    return failure();
  return validateSharedMemory(kernel);
}
