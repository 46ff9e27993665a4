//===- Plan.cpp - Choose the warps that work on a tile --------------------===//
// Expects: an expanded kernel.
// Ensures: the kernel has a schedule with `warpgroups`, `cluster`, `pingpong`
// and `dynamic`, and every dot and tile fits the tensor cores and the
// registers.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Target/Target.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_PLANPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct PlanPass : tilewright::impl::PlanPassBase<PlanPass> {
  void runOnOperation() override;
};
} // namespace

/// What a thread needs beside its accumulators: addresses, counters and the
/// chunk of an epilogue that it is working on.
static constexpr int64_t workingRegisters = 24;
/// The accumulator registers that still leave a team room for its epilogue.
static constexpr int64_t teamAccumulators = 128;
/// Two buffers of this size still leave room for four stages of operands.
static constexpr int64_t maxTeamScratchBytes = 32 << 10;
/// Tiles past the register file spill, but only so far.
static constexpr int64_t maxElementsPerThread = 1024;
/// Without a dot, a thread takes up to this much of a tile, times the block's
/// warpgroups: large blocks are few on an SM, and cannot hide their barriers.
static constexpr int64_t idealElementsPerThread = 32;
static constexpr int64_t threadsPerGroup = warpsPerGroup * warpSize;

static LogicalResult checkDotShape(tile::DotOp dot, const Target &target) {
  RankedTensorType lhs = dot.getLhs().getType();
  int64_t depth =
      target.mmaDepthBytes / tile::getElementBytes(lhs.getElementType());
  auto require = [&](StringRef axis, int64_t size, int64_t unit) {
    if (size % unit == 0)
      return success();
    return LogicalResult(dot.emitError()
                         << "on " << target.name << ", a dot of "
                         << lhs.getElementType() << " needs a tile whose "
                         << axis << " is a multiple of " << unit << ", not "
                         << size);
  };
  return failure(failed(require("M", lhs.getDimSize(0), target.mmaRows)) ||
                 failed(require("N", dot.getType().getDimSize(1), 8)) ||
                 failed(require("K", lhs.getDimSize(1), depth)));
}

static bool dividesRows(ArrayRef<tile::DotOp> dots, int64_t warpgroups,
                        const Target &target) {
  return llvm::all_of(dots, [&](tile::DotOp dot) {
    return dot.getType().getDimSize(0) % (warpgroups * target.mmaRows) == 0;
  });
}

/// The elements of all matrices that are live during `dot`.
static int64_t countAccumulators(tile::DotOp dot) {
  int64_t elements = 0;
  auto loop = dot->getParentOfType<scf::ForOp>();
  if (loop)
    for (Type type :
         llvm::make_filter_range(loop.getResultTypes(), tile::isTile))
      if (cast<ShapedType>(type).getRank() == 2)
        elements += cast<ShapedType>(type).getNumElements();
  // A sum that starts inside the loop needs registers of its own.
  if (!loop || dot.getAcc().getDefiningOp<arith::ConstantOp>())
    elements += dot.getType().getNumElements();
  return elements;
}

static bool isLoaded(Value tile) {
  while (auto transpose = tile.getDefiningOp<tile::TransposeOp>())
    tile = transpose.getSource();
  return tile.getDefiningOp<tile::LoadOp>();
}

/// Whether `op` may take a large tile through shared memory, where each team
/// would need a buffer of its own.
static bool needsLargeScratch(Operation *op) {
  if (!isa<tile::TransposeOp, tile::ReshapeOp, tile::SliceOp>(op))
    return false;
  auto type = cast<RankedTensorType>(op->getOperand(0).getType());
  if (type.getRank() != 2 ||
      type.getNumElements() * tile::getElementBytes(type.getElementType()) <=
          maxTeamScratchBytes)
    return false;
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    return !Layout::accumulator(type.getDimSize(0), type.getDimSize(1),
                                warpsPerGroup)
                .slice(type.getShape(), slice.getOffsets(),
                       slice.getType().getShape(), slice.getSteps());
  return !isLoaded(op->getResult(0));
}

/// Two teams hide each other's epilogues. That pays whenever one warpgroup can
/// hold the accumulators, and has nothing to do between its dots.
static bool choosePingpong(tile::GridOp grid, ArrayRef<tile::DotOp> dots,
                           const tile::Schedule &schedule) {
  return !dots.empty() && !schedule.warpgroups && schedule.split <= 1 &&
         llvm::none_of(collect<Operation *>(grid), needsLargeScratch) &&
         schedule.persistent.value_or(true) &&
         llvm::all_of(dots, [](tile::DotOp dot) {
           return isLoaded(dot.getLhs()) && isLoaded(dot.getRhs()) &&
                  countAccumulators(dot) <= teamAccumulators * threadsPerGroup;
         });
}

static int64_t chooseWarpgroups(tile::GridOp grid, ArrayRef<tile::DotOp> dots,
                                const tile::Schedule &schedule,
                                const Target &target) {
  if (schedule.getTeams() > 1)
    return 1;
  if (!dots.empty()) {
    for (int64_t warpgroups : {2, 3})
      if (dividesRows(dots, warpgroups, target))
        return warpgroups;
    return 1;
  }
  int64_t warpgroups = 1;
  grid.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      while (tile::isTile(type) && warpgroups < 4 &&
             cast<ShapedType>(type).getNumElements() >
                 warpgroups * warpgroups * threadsPerGroup *
                     idealElementsPerThread)
        warpgroups *= 2;
  });
  return warpgroups;
}

static bool hasPrefetch(tile::GridOp grid) {
  return llvm::any_of(collect<tile::LoadOp>(grid), [](tile::LoadOp load) {
    return load->hasAttr(cta::attr::prefetch);
  });
}

static LogicalResult checkSchedule(tile::GridOp grid,
                                   ArrayRef<tile::DotOp> dots,
                                   const tile::Schedule &schedule,
                                   const Target &target) {
  if (schedule.split > 1 &&
      (schedule.getTeams() > 1 || llvm::product_of(schedule.cluster) > 1))
    return grid.emitError()
           << "'split' gives a whole cluster one tile at a time, so it cannot "
           << "go with '" << (schedule.getTeams() > 1 ? "pingpong" : "cluster")
           << "'";
  if (schedule.getClusterSize() > target.maxClusterSize)
    return grid.emitError()
           << "the cluster has " << schedule.getClusterSize() << " blocks; "
           << target.name << " allows " << target.maxClusterSize;
  if (schedule.getTeams() > 1 && schedule.warpgroups > 2)
    return grid.emitError() << "'pingpong' takes teams of 1 or 2 warpgroups, "
                            << "not " << schedule.warpgroups;
  if (!dividesRows(dots, schedule.warpgroups, target))
    return grid.emitError()
           << schedule.warpgroups << " warpgroups need each dot's tile to have "
           << "a multiple of " << schedule.warpgroups * target.mmaRows
           << " rows";
  if (schedule.persistent == false &&
      (schedule.getTeams() > 1 || schedule.dynamic == true))
    return grid.emitError()
           << "'" << (schedule.getTeams() > 1 ? "pingpong" : "dynamic")
           << "' needs a persistent grid, whose blocks take more than one tile";
  if (schedule.swizzle && grid.getSteps().size() < 2)
    return grid.emitError("'swizzle' needs a grid with two or more axes");
  if (schedule.occupancy > 1 && !dots.empty())
    return grid.emitError("a kernel with a dot takes a whole SM, so its "
                          "'occupancy' is 1");
  if (!dots.empty())
    return success();
  if (schedule.getTeams() > 1 || schedule.chunk)
    return grid.emitError() << "'" << (schedule.chunk ? "chunk" : "pingpong")
                            << "' needs a kernel with a dot";
  bool prefetches = hasPrefetch(grid);
  int64_t groups =
      schedule.warpgroups + (prefetches || schedule.dynamic == true);
  if (schedule.occupancy * groups * threadsPerGroup > target.threadsPerSm)
    return grid.emitError()
           << "'occupancy' asks for " << schedule.occupancy << " blocks of "
           << groups * threadsPerGroup << " threads; an SM of " << target.name
           << " holds " << target.threadsPerSm << " threads";
  if (schedule.stages && !prefetches)
    return grid.emitError(
        "'stages' needs a kernel with a dot or a load through a descriptor");
  return success();
}

static LogicalResult checkAccumulators(tile::DotOp dot,
                                       const tile::Schedule &schedule,
                                       const Target &target) {
  int64_t groups = schedule.warpgroups * schedule.getTeams();
  int64_t room = target.splitRegisters(groups).consumer - workingRegisters;
  int64_t need =
      countAccumulators(dot) / (schedule.warpgroups * threadsPerGroup);
  if (need <= room)
    return success();
  InFlightDiagnostic error = dot.emitError();
  error << "the tile does not fit: its accumulators need " << need
        << " registers in each thread of " << schedule.warpgroups
        << " warpgroups, and " << target.name << " has room for " << room;
  error.attachNote() << "accumulators of up to "
                     << room * schedule.warpgroups * threadsPerGroup
                     << " elements in all would fit";
  return error;
}

static LogicalResult checkTiles(Operation *op, tile::GridOp grid,
                                int64_t threads) {
  for (Type type :
       llvm::make_filter_range(op->getResultTypes(), tile::isTile)) {
    if (!grid->isAncestor(op))
      return op->emitError(
          "on the GPU, a grid's bounds cannot depend on tiles");
    int64_t share = cast<ShapedType>(type).getNumElements() / threads;
    if (share > maxElementsPerThread)
      return op->emitError()
             << "the tile does not fit: " << type << " puts " << share
             << " elements in each of " << threads << " threads, and the limit "
             << "is " << maxElementsPerThread;
    if (auto constant = dyn_cast<arith::ConstantOp>(op);
        constant && !isa<SplatElementsAttr>(constant.getValue()))
      return op->emitError("on the GPU, a constant tile must repeat one value; "
                           "pass other tables as arguments");
  }
  return success();
}

static LogicalResult plan(tile::KernelOp kernel) {
  tile::GridOp grid = findGrid(kernel);
  if (!grid)
    return failure();
  const Target &target = Target::of(kernel);
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(grid);
  for (tile::DotOp dot : dots)
    if (failed(checkDotShape(dot, target)))
      return failure();

  auto schedule = tile::Schedule::of(grid.getScheduleAttr());
  schedule.pingpong =
      schedule.pingpong.value_or(choosePingpong(grid, dots, schedule));
  // A block with no producer has nothing to overlap between its tiles.
  if (!dots.empty() || hasPrefetch(grid) || schedule.dynamic == true)
    schedule.persistent = schedule.persistent.value_or(true);
  schedule.dynamic = schedule.dynamic.value_or(false);
  if (!schedule.warpgroups)
    schedule.warpgroups = chooseWarpgroups(grid, dots, schedule, target);
  if (failed(checkSchedule(grid, dots, schedule, target)))
    return failure();
  if (!dots.empty())
    schedule.occupancy = 1;
  // L2 keeps up with tiles of the usual sizes, and blocks that share loads wait
  // for each other, so a cluster has to be asked for.
  schedule.cluster.resize(grid.getSteps().size(), 1);
  for (tile::DotOp dot : dots)
    if (failed(checkAccumulators(dot, schedule, target)))
      return failure();
  WalkResult walk = kernel.walk([&](Operation *op) -> WalkResult {
    return checkTiles(op, grid, schedule.warpgroups * threadsPerGroup);
  });
  if (walk.wasInterrupted())
    return failure();

  grid.removeScheduleAttr();
  cta::setSchedule(kernel, schedule);
  return success();
}

void PlanPass::runOnOperation() {
  if (failed(plan(getOperation())))
    signalPassFailure();
}
