//===- Plan.cpp - Choose the warps that work on a tile --------------------===//
// Expects: an expanded kernel.
// Ensures: the kernel has a schedule with `warpgroups`, `cluster`, `pingpong`
// and `dynamic`, every dot and tile fits the registers, and each dot knows
// which operand it holds in them. The grid has no schedule of its own, and
// loads that are worth fetching ahead are marked `cta.prefetch`.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Defaults.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Policy/Overlap.h"
#include "tilewright/Policy/RegisterBudget.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/TypeUtilities.h"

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

/// Tiles past the register file spill, but only so far.
static constexpr int64_t maxElementsPerThread = 1024;
/// Passes compare accesses in pairs.
static constexpr size_t maxAccesses = 4096;
/// The lowering writes each op once for each element that a thread holds.
static constexpr int64_t maxUnrolledOps = 1 << 17;
/// With more, a thread has under 80 registers.
static constexpr int64_t maxGroupsPerSm = 6;

/// Whether `dot` needs a producer to fetch an operand.
static bool needsProducer(tile::DotOp dot) {
  return llvm::any_of(Operand::of(dot), [](const Operand &operand) {
    tile::LoadOp load = operand.getLoad();
    return load && !load.getPad();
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
  if (schedule.tail == true && schedule.split <= 1)
    return grid.emitError("'tail' needs a 'split' of 2 or more");
  if (schedule.getClusterSize() > 1 && target.maxClusterSize == 1)
    return grid.emitError() << "'" << (schedule.split > 1 ? "split" : "cluster")
                            << "' needs a cluster of blocks, and code for "
                            << target.name << " has none";
  if (schedule.getClusterSize() > target.maxClusterSize)
    return grid.emitError()
           << "the cluster has " << schedule.getClusterSize() << " blocks; "
           << target.name << " allows " << target.maxClusterSize;
  if (schedule.getTeams() > 1 && schedule.warpgroups > 2)
    return grid.emitError() << "'pingpong' takes teams of 1 or 2 warpgroups, "
                            << "not " << schedule.warpgroups;
  if (schedule.persistent == false &&
      (schedule.getTeams() > 1 || schedule.dynamic == true))
    return grid.emitError()
           << "'" << (schedule.getTeams() > 1 ? "pingpong" : "dynamic")
           << "' needs a persistent grid, whose blocks take more than one tile";
  if (schedule.swizzle && grid.getSteps().size() < 2)
    return grid.emitError("'swizzle' needs a grid with two or more axes");
  if (!dots.empty() && schedule.occupancy > 1 &&
      schedule.occupancy * (schedule.warpgroups * schedule.getTeams() + 1) >
          maxGroupsPerSm)
    return grid.emitError()
           << "with a dot, an SM has registers for " << maxGroupsPerSm
           << " warpgroups, counting a producer in each block, so 'occupancy' "
           << "cannot be " << schedule.occupancy;
  if (!dots.empty())
    return success();
  if (schedule.getTeams() > 1 || schedule.chunk)
    return grid.emitError() << "'" << (schedule.chunk ? "chunk" : "pingpong")
                            << "' needs a kernel with a dot";
  bool prefetches = policy::hasPrefetch(grid);
  int64_t helpers = prefetches && !target.hasTma
                        ? warpsPerGroup
                        : int(prefetches) + int(schedule.dynamic == true);
  int64_t threads = schedule.warpgroups * threadsPerGroup + helpers * warpSize;
  if (schedule.occupancy * threads > target.threadsPerSm)
    return grid.emitError()
           << "'occupancy' asks for " << schedule.occupancy << " blocks of "
           << threads << " threads; an SM of " << target.name << " holds "
           << target.threadsPerSm << " threads";
  // A loop's loads are not fetched ahead in a variant for awkward tensors.
  if (schedule.stages && !prefetches &&
      grid->getParentOfType<tile::KernelOp>().hasExpectedFacts())
    return grid.emitError(
        "'stages' needs a kernel with a dot, or a load that a descriptor "
        "or a loop has fetched ahead");
  return success();
}

static LogicalResult checkAccumulators(tile::DotOp dot, RankedTensorType part,
                                       const Registers &registers,
                                       const tile::Schedule &schedule,
                                       const Target &target) {
  int64_t room = policy::getTileRegisters(schedule, target);
  // Other tiles may spill.
  int64_t need = registers.countAccumulators(dot, part);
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

static LogicalResult planDots(tile::GridOp grid, ArrayRef<tile::DotOp> dots,
                              const tile::Schedule &schedule,
                              const Target &target) {
  if (dots.empty())
    return success();
  bool hasProducer = llvm::any_of(dots, needsProducer);
  Registers registers(grid, schedule.warpgroups * threadsPerGroup);
  Operands operands(grid);
  for (tile::DotOp dot : dots) {
    if (std::optional<unsigned> side =
            policy::chooseHeldSide(dot, operands, registers, schedule))
      dot->setAttr(cta::attr::held, Builder(dot).getI64IntegerAttr(*side));
    Division part = policy::divide(dot, schedule.warpgroups);
    part.shape = policy::choosePart(dot, registers, schedule);
    if (failed(checkAccumulators(dot, dot.getType().clone(part.shape),
                                 registers, schedule, target)) ||
        failed(policy::checkMmaRegisters(dot, part, schedule, hasProducer,
                                         /*leftInRegisters=*/false)))
      return failure();
  }
  return success();
}

static LogicalResult checkLength(tile::KernelOp kernel, int64_t threads) {
  int64_t ops = 0;
  kernel.walk([&](Operation *op) {
    RankedTensorType type = tile::findTileType(op);
    ops += type ? llvm::divideCeilSigned(type.getNumElements(), threads) : 1;
  });
  if (ops > maxUnrolledOps)
    return kernel.emitError()
           << "the kernel is too long: it has " << ops << " ops, counting each "
           << "once for every element that a thread holds, and the limit is "
           << maxUnrolledOps << "; use a loop, or smaller tiles";
  if (size_t count = collect<tile::AccessOpInterface>(kernel).size();
      count > maxAccesses)
    return kernel.emitError()
           << "the kernel is too long: it has " << count << " loads and "
           << "stores, and the limit is " << maxAccesses << "; use a loop";
  return success();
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

/// Without the hardware, fp8 can only be moved about.
static LogicalResult checkFp8(Operation *op, const Target &target) {
  auto isFp8 = [](Type type) {
    return tile::isFp8(getElementTypeOrSelf(type));
  };
  bool computes =
      isa<tile::DotOp>(op) ||
      (tile::isElementwise(op) && !isa<arith::SelectOp, arith::BitcastOp>(op));
  if (target.hasFp8 || !computes ||
      (llvm::none_of(op->getOperandTypes(), isFp8) &&
       llvm::none_of(op->getResultTypes(), isFp8)))
    return success();
  return op->emitError() << target.name
                         << " has no fp8 arithmetic; that needs sm_89 or later";
}

static LogicalResult plan(tile::KernelOp kernel) {
  tile::GridOp grid = findGrid(kernel);
  if (!grid)
    return failure();
  const Target &target = Target::of(kernel);
  for (Operation *op : collect<Operation *>(kernel))
    if (failed(checkFp8(op, target)))
      return failure();
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(grid);
  for (tile::LoadOp load : policy::choosePrefetches(grid))
    load->setAttr(cta::attr::prefetch, UnitAttr::get(kernel.getContext()));
  tile::Schedule schedule = policy::chooseWarps(grid);
  if (failed(checkSchedule(grid, dots, schedule, target)) ||
      failed(planDots(grid, dots, schedule, target)))
    return failure();
  WalkResult walk = kernel.walk([&](Operation *op) -> WalkResult {
    return checkTiles(op, grid, schedule.warpgroups * threadsPerGroup);
  });
  if (walk.wasInterrupted() ||
      failed(checkLength(kernel, schedule.warpgroups * threadsPerGroup)))
    return failure();

  grid.removeScheduleAttr();
  cta::setSchedule(kernel, schedule);
  return success();
}

void PlanPass::runOnOperation() {
  if (failed(plan(getOperation())))
    signalPassFailure();
}
