//===- TileLoop.cpp - Handing out tiles -----------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

static constexpr int64_t itemBytes = 8;

/// Runs `body` on what `next` gives, until that is no longer below `count`.
static scf::WhileOp whileBelow(Emitter &e, Int count, function_ref<Int()> next,
                               function_ref<void(Int)> body) {
  auto loop = scf::WhileOp::create(e, e.getI64Type(), ValueRange());
  OpBuilder::InsertionGuard guard(e);
  e.createBlock(&loop.getBefore());
  Int item = next();
  scf::ConditionOp::create(e, item.less(count), ValueRange(item));
  body(e.wrap(e.createBlock(&loop.getAfter(), {}, e.getI64Type(), e.getLoc())
                  ->getArgument(0)));
  scf::YieldOp::create(e);
  return loop;
}

/// What is lifted out of the loop over tiles saves a few instructions a tile,
/// but takes a register all through the loops of dots.
static void limitHoisting(Emitter &e, Operation *loop) {
  if (e.usesWgmma)
    e.annotateLoop(loop, /*mayHoist=*/false);
}

static Int takeItem(Emitter &e, cta::RingOp queue) {
  Value slot = e.getSharedPointer(takeSlot(e, queue, /*toFill=*/false).first);
  Int item = e.wrap(LLVM::LoadOp::create(e, e.getI64Type(), slot));
  // Either way, all lanes have the item before the slot is released.
  item = e.team.role.getElected() ? e.opaque(item) : e.makeUniform(item);
  releaseSlot(e, queue);
  return item;
}

void lowering::emit(Emitter &e, cta::TileLoopOp op) {
  auto body = [&](Int item) {
    e.bind(op.getBody()->getArgument(0), item);
    emitBlock(e, *op.getBody());
  };
  Int count = e.lookupInt(op.getCount());
  auto teams = int64_t(e.team.role.getTeams());
  if (!op.getQueue()) {
    Int clusters = e.countClusters();
    Int first = e.team.number.toWidth(64) * clusters + e.getCluster();
    return limitHoisting(e, e.loop(first, count, clusters * teams, body));
  }
  auto queue = op.getQueue().getDefiningOp<cta::RingOp>();
  Value owner = e.createVariable();
  scf::WhileOp loop = whileBelow(
      e, count, [&] { return takeItem(e, queue); },
      [&](Int item) {
        Int team = e.get(owner);
        e.set(owner, (team + 1) % teams);
        e.when(team.equals(e.team.number), [&] { body(item); });
        // A body that ends in a branch would give this loop two back edges, and
        // ptxas would then keep none of its values in uniform registers.
        if (!e.team.role.getElected())
          e.syncWarp();
      });
  limitHoisting(e, loop);
}

static void publish(Emitter &e, Int item, Value slot, Value barrier) {
  int64_t blocks = e.schedule.getClusterSize();
  if (blocks == 1) {
    LLVM::StoreOp::create(e, item, slot);
    NVVM::MBarrierArriveOp::create(e, e.getI64Type(), barrier, Value());
    return;
  }
  for (int64_t rank : llvm::seq(blocks)) {
    auto locate = [&](Value pointer) -> Value {
      return e.toAddress(e.getRemotePointer(pointer, e.i32(rank)));
    };
    e.update("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [$0], $1;\n\t"
             "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 "
             "[$2], $3, [$0];",
             {}, {locate(barrier), e.i32(itemBytes), locate(slot), item});
  }
}

/// A cluster's first item is its own number. Each item that is run is followed
/// by one draw from the counter, so whoever makes draw `count` resets it.
void lowering::emit(Emitter &e, cta::DispatchOp op) {
  auto queue = op.getQueue().getDefiningOp<cta::RingOp>();
  Int count = e.lookupInt(op.getCount()),
      counter = e.wrap(e.signature.getWorkspace());
  Value started = e.createVariable();
  auto next = [&] {
    auto [slot, barrier] = takeSlot(e, queue, /*toFill=*/true);
    Int draws = e.get(started).differs(0);
    Int drawn =
        e.wrap(e.update("@$1 atom.relaxed.gpu.global.add.u64 $0, [$2], 1;",
                        e.i64(-1), {draws, counter})[0]);
    e.update("@$0 st.relaxed.gpu.global.u64 [$1], 0;", {},
             {draws & drawn.equals(count - 1), counter});
    Int item = (drawn + e.countClusters()).onlyIf(draws, e.getCluster());
    publish(e, item, e.getSharedPointer(slot), barrier);
    return item;
  };
  e.when(e.getRank().equals(0), [&] {
    whileBelow(e, count, next, [&](Int) { e.set(started, e.i32(1)); });
  });
}
