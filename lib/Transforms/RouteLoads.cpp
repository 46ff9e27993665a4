//===- RouteLoads.cpp - Choose each load's path ---------------------------===//
// Expects: tiles have layouts, and epilogues are in chunks.
// Ensures: each load or gather that goes through shared memory has a route, and
// every one has a reason.
//===----------------------------------------------------------------------===//

#include "DeadCode.h"
#include "Gathers.h"
#include "Rewrite.h"
#include "tilewright/Analysis/Dependents.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Policy/SharedMemory.h"
#include "tilewright/Target/Target.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_ROUTELOADSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;
using policy::maxPrefetchBytes;

namespace {
struct RouteLoadsPass : tilewright::impl::RouteLoadsPassBase<RouteLoadsPass> {
  void runOnOperation() override;
};
} // namespace

namespace {
struct Route {
  /// None for a load straight into registers.
  std::optional<cta::Path> path;
  std::string reason;
  unsigned contiguous = 0;
};
} // namespace

/// Whether `value` is read from memory that this grid point writes.
static bool isOverwritten(Value value, ArrayRef<Access> accesses) {
  std::optional<Access> load = Access::of(value.getDefiningOp());
  return load && llvm::any_of(accesses, [&](const Access &other) {
           return other.conflictsWith(*load) || load->conflictsWith(other);
         });
}

/// What only the consumers can know.
static Dependents findResults(tile::KernelOp kernel,
                              ArrayRef<Access> accesses) {
  return {kernel, [&](Value value) {
            return tile::isTile(value.getType()) ||
                   isOverwritten(value, accesses);
          }};
}

static bool followsStore(const Access &load, ArrayRef<Access> accesses) {
  return llvm::any_of(accesses,
                      [&](const Access &a) { return a.conflictsWith(load); });
}

/// The producer fetches ahead the whole rows that a dot is waiting for.
static void routeGathers(tile::KernelOp kernel, tile::GridOp grid) {
  if (!contains<tile::GatherOp>(grid))
    return;
  SmallVector<Access, 8> accesses = Access::collect(grid);
  Operands operands(grid);
  Dependents results = findResults(kernel, accesses);
  // With a queue of tiles, one of the producers' warps serves that.
  int64_t warps = warpsPerGroup - int(cta::getSchedule(kernel).dynamic == true);
  for (tile::GatherOp gather : collect<tile::GatherOp>(grid)) {
    Access access = *Access::of(gather);
    // The rows have arrived before any later store, but not so their indices.
    auto isEarly = [&](Operation *op) {
      return !results.control(op) &&
             !(op == gather ? followsStore(access, accesses)
                            : isOverwritten(op->getResult(0), accesses)) &&
             llvm::none_of(op->getOperands(), [&](Value v) {
               return !tile::isTile(v.getType()) && results.contains(v);
             });
    };
    IndexRun run = IndexRun::of(access);
    const Operand *operand = operands.find(gather);
    if (access.getType().getRank() == 2 && run.obstacle.empty() &&
        !gather.getPad() &&
        (operand ? policy::canLieAlong(*operand, run.axis)
                 : operands.feedsDot(gather) &&
                       access.getBufferType(run.axis).getBytes() <=
                           maxPrefetchBytes))
      handToProducer(gather, run.axis, warps, isEarly);
  }
  eraseDeadCode(kernel);
}

/// Only the consumers can know `results`. `room` is what is left for tiles that
/// are prefetched together.
static Route chooseRoute(tile::LoadOp load, ArrayRef<Access> accesses,
                         const Operands &operands, const Dependents &results,
                         int64_t &room) {
  Access access(load);
  bool kernelHasDot = !operands.getAll().empty();
  if (!kernelHasDot && !load->hasAttr(cta::attr::prefetch))
    return {std::nullopt, "no dot, loop or descriptor asks for a prefetch"};
  if (load.getPad())
    return {std::nullopt, "it pads with a value of its own"};
  if (followsStore(access, accesses))
    return {std::nullopt, "it may read what an earlier store wrote"};
  if (results.reach(load))
    return {std::nullopt,
            "its address, or whether it runs, depends on a result"};

  std::optional<std::string> obstacle = access.findAsyncObstacle();
  const Operand *operand = operands.find(load);
  unsigned contiguous = access.getContiguousAxis().value_or(
      operand ? operand->getDepthAxis() : 0);
  cta::SmemType buffer = access.getBufferType(contiguous);
  bool hasTma = Target::of(load).hasTma;
  cta::Path path = hasTma ? cta::Path::Tma : cta::Path::Async;
  if (!obstacle && hasTma && !cta::getTmaBox(buffer, 1))
    obstacle = "no TMA box divides the tile";
  if (operand && !policy::canLieAlong(*operand, contiguous)) {
    obstacle = "the tensor cores need this operand contiguous along K, and the "
               "tensor is not";
    contiguous = operand->getDepthAxis();
  }
  if (operand && !obstacle)
    return {path, "an aligned operand of a dot", contiguous};
  if (operand && cta::suitsThreads(access.getBufferType(contiguous)))
    return {cta::Path::Threads, *obstacle, contiguous};
  if (obstacle)
    return {std::nullopt, *obstacle};
  if (buffer.getBytes() > maxPrefetchBytes)
    return {std::nullopt, "the tile is too large to prefetch"};
  // The chunks of an epilogue take turns in their buffers.
  if (!kernelHasDot || buffer.isVector()) {
    if (buffer.getBytes() > room)
      return {std::nullopt,
              "earlier tiles have taken the room for prefetching"};
    room -= buffer.getBytes();
  }
  return {path, "aligned, so it is fetched ahead of its use", contiguous};
}

/// The axes of `cluster` along which blocks can share `load`. `byAxis` has what
/// depends on each of the grid's indices.
static SmallVector<int64_t> findMulticastAxes(tile::LoadOp load,
                                              ArrayRef<Dependents> byAxis,
                                              ArrayRef<int64_t> cluster) {
  cta::SmemType buffer =
      Access(load).getBufferType(cta::getRoute(load).getContiguous());
  SmallVector<int64_t> axes;
  int64_t shares = 1;
  for (auto [axis, extent] : llvm::enumerate(cluster))
    if (extent > 1 && !byAxis[axis].reach(load) &&
        cta::getTmaBox(buffer, shares * extent)) {
      axes.push_back(int64_t(axis));
      shares *= extent;
    }
  return axes;
}

/// Whether all blocks of a cluster take the same slots in the same order.
static bool runInStep(ArrayRef<Operation *> buffered,
                      ArrayRef<Dependents> byAxis, ArrayRef<int64_t> cluster) {
  for (auto [dependents, extent] : llvm::zip(byAxis, cluster))
    for (Operation *load : buffered)
      if (extent > 1 && dependents.control(load))
        return false;
  return true;
}

/// Whether a spare block can repeat a tile, with no effects, while its owner
/// writes the results. No loop's length may depend on what either of them does.
static bool canRepeatTiles(tile::GridOp grid, ArrayRef<Access> accesses) {
  Dependents overwritten(grid,
                         [&](Value v) { return isOverwritten(v, accesses); });
  return llvm::none_of(collect<Operation *>(grid), [&](Operation *op) {
    if (tile::isObservable(op))
      return !op->use_empty();
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop)
      return false;
    scf::IfOp guard = cta::findGuard(loop);
    Block *body = guard ? guard.thenBlock() : loop.getBody();
    return overwritten.control(body->getTerminator());
  });
}

void RouteLoadsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  routeGathers(kernel, grid);
  Builder builder(kernel);
  SmallVector<Access, 8> accesses = Access::collect(grid);
  Operands operands(grid);
  Dependents results = findResults(kernel, accesses);
  int64_t room =
      policy::getPrefetchRoom(Target::of(kernel), !operands.getAll().empty());
  SmallVector<Operation *> buffered;
  for (const Access &access : accesses) {
    Operation *op = access.getOperation();
    auto load = dyn_cast<tile::LoadOp>(op);
    if (!op->hasAttr(cta::attr::reason) && (load || access.isIndexed())) {
      Route route = load ? chooseRoute(load, accesses, operands, results, room)
                         : Route{std::nullopt, *access.findAsyncObstacle()};
      op->removeAttr(cta::attr::prefetch);
      op->setAttr(cta::attr::reason, builder.getStringAttr(route.reason));
      if (route.path)
        op->setAttr(cta::attr::route,
                    builder.getAttr<cta::RouteAttr>(
                        *route.path, route.contiguous, ArrayRef<int64_t>()));
    }
    if (cta::getRoute(op))
      buffered.push_back(op);
  }

  tile::Schedule schedule = cta::getSchedule(kernel);
  // A variant for awkward tensors may have no ring where the first has one.
  if (schedule.stages && buffered.empty() && kernel.hasExpectedFacts()) {
    grid.emitError("'stages' needs a load that goes through shared memory, and "
                   "none does; without it, --explain says why");
    return signalPassFailure();
  }
  if (llvm::product_of(schedule.cluster) == 1 ||
      !canRepeatTiles(grid, accesses))
    return;
  SmallVector<Dependents> byAxis;
  for (Value index : grid.getBody()->getArguments())
    byAxis.emplace_back(grid, index);
  if (!runInStep(buffered, byAxis, schedule.cluster))
    return;
  for (Operation *load : buffered)
    if (cta::RouteAttr route = cta::getRoute(load);
        route.getPath() == cta::Path::Tma && operands.find(load->getResult(0)))
      load->setAttr(cta::attr::route,
                    builder.getAttr<cta::RouteAttr>(
                        route.getPath(), route.getContiguous(),
                        findMulticastAxes(cast<tile::LoadOp>(load), byAxis,
                                          schedule.cluster)));
}
