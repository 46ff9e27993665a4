//===- SpecializeWarps.cpp - Split the block into producers and consumers -===//
// Expects: one cta.tile_loop, which both fills and uses the slots of rings.
// Ensures: roles hold copies of that loop. Producers keep the filling, with the
// loops, branches and addresses that it needs; consumers keep the rest.
//
// This is the only pipelining: a producer runs ahead until its ring is full.
//===----------------------------------------------------------------------===//

#include "DeadCode.h"
#include "Rewrite.h"
#include "tilewright/Policy/RegisterBudget.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SPECIALIZEWARPSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct SpecializeWarpsPass
    : tilewright::impl::SpecializeWarpsPassBase<SpecializeWarpsPass> {
  void runOnOperation() override;
};
} // namespace

/// The ring that `op` helps to fill, if it is a producer's op.
static cta::RingOp getFilledRing(Operation *op) {
  if (isa<cta::AcquireOp>(op))
    return cta::getRing(op->getResult(0));
  if (auto commit = dyn_cast<cta::CommitOp>(op))
    return cta::getRing(commit.getSlot());
  if (cta::getFillPath(op))
    if (auto buffer = op->getOperands().back().getDefiningOp<cta::BufferOp>())
      return cta::getRing(buffer.getSlot());
  return {};
}

static cta::RoleOp createRole(OpBuilder &builder, Location location,
                              int64_t first, int64_t warps) {
  auto role =
      cta::RoleOp::create(builder, location, first, warps, IntegerAttr());
  role.getRegion().emplaceBlock();
  return role;
}

static void addProducerLoop(cta::RoleOp role, cta::TileLoopOp loop,
                            ArrayRef<cta::RingOp> rings) {
  OpBuilder::atBlockEnd(role.getBody()).clone(*loop);
  keepOnly(role, [&](Operation *op) {
    return llvm::is_contained(rings, getFilledRing(op));
  });
}

/// One thread can start all TMA copies for a ring. Rings get warps of their
/// own, so that one that is full does not hold up the others. The last warp
/// hands out tiles, if that is done at run time.
static void addProducers(cta::RoleOp producers, cta::TileLoopOp loop,
                         ArrayRef<cta::RingOp> rings) {
  auto builder = OpBuilder::atBlockEnd(producers.getBody());
  int64_t warps = int64_t(producers.getWarps()) - (loop.getQueue() ? 1 : 0);
  auto addThread = [&](int64_t warp) {
    cta::RoleOp role = createRole(builder, loop.getLoc(), warp, 1);
    role.setElected(true);
    return role;
  };
  if (cta::fillsBy(loop, cta::Path::Threads) ||
      cta::fillsBy(loop, cta::Path::Async)) {
    addProducerLoop(createRole(builder, loop.getLoc(), 0, warps), loop, rings);
  } else {
    for (int64_t warp : llvm::seq(std::min(int64_t(rings.size()), warps))) {
      SmallVector<cta::RingOp> own;
      for (size_t i = warp; i < rings.size(); i += warps)
        own.push_back(rings[i]);
      addProducerLoop(addThread(warp), loop, own);
    }
  }
  if (loop.getQueue()) {
    auto inside = OpBuilder::atBlockEnd(addThread(warps).getBody());
    cta::DispatchOp::create(inside, loop.getLoc(), loop.getCount(),
                            loop.getQueue());
  }
}

/// A team has a ring from its first wait in a tile until its last.
static void addTurns(cta::TileLoopOp loop, cta::RingOp ring) {
  SmallVector<Operation *> waits;
  loop.walk([&](cta::WaitOp wait) {
    if (wait.getRing() == ring)
      waits.push_back(loop.getBody()->findAncestorOpInBlock(*wait));
  });
  OpBuilder builder(waits.front());
  cta::TakeTurnOp::create(builder, ring.getLoc(), ring);
  builder.setInsertionPointAfter(waits.back());
  cta::PassTurnOp::create(builder, ring.getLoc(), ring);
}

/// Has each role work out for itself the scalars that it needs. ptxas would
/// spill a common one for every role if the producers had no room for it.
static void sinkScalars(tile::KernelOp kernel) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*kernel.getBody()))) {
    if (!tile::isElementwise(&op) || tile::findTileType(&op))
      continue;
    DenseMap<Operation *, Operation *> copies;
    for (OpOperand &use : llvm::make_early_inc_range(op.getUses())) {
      auto role = use.getOwner()->getParentOfType<cta::RoleOp>();
      if (!role)
        continue;
      Operation *&copy = copies[role];
      if (!copy)
        copy = OpBuilder::atBlockBegin(role.getBody()).clone(op);
      use.set(copy->getResult(cast<OpResult>(use.get()).getResultNumber()));
    }
    if (op.use_empty())
      op.erase();
  }
}

void SpecializeWarpsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  auto loops = kernel.getBody()->getOps<cta::TileLoopOp>();
  tile::Schedule schedule = cta::getSchedule(kernel);
  if (loops.empty() || !schedule.warpgroups) {
    kernel.emitError("this pass runs once, after cta-schedule-grid");
    return signalPassFailure();
  }
  cta::TileLoopOp loop = *loops.begin();
  if (contains<cta::WaitOp>(loop) && !contains<cta::ReleaseOp>(loop)) {
    kernel.emitError("this pass runs after cta-issue-mma");
    return signalPassFailure();
  }
  auto rings = llvm::to_vector(kernel.getBody()->getOps<cta::RingOp>());
  llvm::erase_if(rings, [](Value ring) {
    return llvm::none_of(ring.getUsers(), llvm::IsaPred<cta::AcquireOp>);
  });

  OpBuilder builder(loop);
  cta::RoleOp producers;
  // The tensor cores need their warps to start at a whole warpgroup, and
  // cp.async keeps one busy. Elsewhere, idle warps would only take registers
  // from other blocks.
  int64_t helpers = std::min(int64_t(rings.size()) + (loop.getQueue() ? 1 : 0),
                             warpsPerGroup);
  if (helpers != 0 &&
      (contains<cta::MmaOp>(loop) || cta::fillsBy(loop, cta::Path::Async)))
    helpers = warpsPerGroup;
  // The plan could not know of every producer, nor where each operand would be.
  for (cta::MmaOp mma : collect<cta::MmaOp>(loop))
    if (failed(policy::checkMmaRegisters(mma, mma.getDivision(), schedule,
                                         helpers != 0, bool(mma.getHeld()))))
      return signalPassFailure();
  if (helpers != 0) {
    producers = createRole(builder, loop.getLoc(), 0, helpers);
    addProducers(producers, loop, rings);
  }
  cta::RoleOp consumers =
      createRole(builder, loop.getLoc(), helpers,
                 schedule.getTeams() * schedule.warpgroups * warpsPerGroup);
  loop->moveBefore(consumers.getBody(), consumers.getBody()->end());
  if (schedule.getTeams() > 1) {
    consumers.setTeams(schedule.getTeams());
    for (cta::RingOp ring : rings)
      addTurns(loop, ring);
  }
  keepOnly(consumers, [](Operation *op) {
    return isa<cta::TileLoopOp>(op) ||
           (tilewright::hasEffect(op) && !getFilledRing(op));
  });
  if (!producers || !contains<cta::MmaOp>(consumers))
    return;
  if (RegisterSplit split =
          policy::shareRegisters(producers, consumers, schedule.occupancy);
      split.consumer > split.atLaunch) {
    producers.setRegisters(split.producer);
    consumers.setRegisters(split.consumer);
    sinkScalars(kernel);
  }
}
