//===- Rings.cpp - Rings as mbarriers -------------------------------------===//
//
// A slot's full barrier counts the producer's warps and the bytes that TMA
// brings, or with cp.async, each thread whose copies are done. Its empty
// barrier counts the consumers' warps. A thread waits for the barrier's phase
// with the parity of its own lap. The producer waits for the lap before, which
// a new barrier reports as complete.
//
// A slot becomes the offset of its data and, for a producer, its full barrier.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

namespace {
enum class Word : uint8_t { Full, Empty, Turn, Position };
} // namespace

/// How long a waiting thread may sleep before it looks again, in nanoseconds.
static constexpr int64_t patience = 10'000'000;
/// The least that it sleeps, where no barrier can wake it.
static constexpr int64_t shortestNap = 64;

static int64_t getDepth(cta::RingOp ring) {
  return ring.getDepthAttr().getInt();
}

static Value getWord(Emitter &e, cta::RingOp ring, Word word, Int index) {
  int64_t depth = getDepth(ring);
  int64_t starts[] = {0, depth, 2 * depth, 2 * depth + 2};
  return e.getSharedPointer((index + starts[unsigned(word)]) *
                                cta::RingOp::barrierBytes +
                            ring.getBarriersAttr().getInt());
}

/// A larger slot takes longer to use, so its producer can look less often. The
/// rate was chosen by timing a large GEMM for sm_80 on Hopper.
static int64_t getNap(cta::RingOp ring) {
  constexpr int64_t bytesPerNanosecond = 96;
  return std::max(shortestNap,
                  ring.getSlotBytesAttr().getInt() / bytesPerNanosecond);
}

/// Polling takes time from the other warps, so one that is ahead of them sleeps
/// for `nap` nanoseconds in between.
static void waitFor(Emitter &e, Value barrier, Int parity, int64_t nap) {
  if (e.target.hasHopperExtras) {
    NVVM::MBarrierTryWaitParityOp::create(e, barrier, parity, e.i32(patience));
    return;
  }
  // Unless it computes its own parity, each loop costs ptxas a register for the
  // whole kernel.
  std::string text =
      "{\n\t.reg .pred done;\n\t.reg .b32 own;\n\tand.b32 own, $1, 1;\n"
      "WAIT:\n\tmbarrier.test_wait.parity.shared.b64 done, [$0], own;\n\t";
  if (nap != 0)
    text += "@!done nanosleep.u32 " + std::to_string(nap) + ";\n\t";
  e.update(text + "@!done bra WAIT;\n\t}", {}, {e.toAddress(barrier), parity});
}

static void arriveOncePerWarp(Emitter &e, Value barrier) {
  e.when(e.team.role.getElected() ? e.truth(true) : e.lane.equals(0), [&] {
    NVVM::MBarrierArriveOp::create(e, e.getI64Type(), barrier, Value());
  });
}

static int64_t countBlocks(Emitter &e, cta::RingOp ring) {
  return ring.getMulticast() ? e.schedule.getClusterSize() : 1;
}

/// Whether each of a producer's warps says when it has filled a slot. On Ampere
/// that takes a fence, which cp.async should not have to wait for.
static bool warpsCommit(Emitter &e, cta::RoleOp role) {
  return e.countFills(role, cta::Path::Threads) != 0 ||
         e.countFills(role, cta::Path::Tma) != 0 ||
         e.countFills(role, cta::Path::Async) == 0;
}

void lowering::initializeRing(Emitter &e, cta::RingOp ring) {
  int64_t producers = 1, consumers = 0;
  bool hasTurns = false;
  for (Operation *user : ring->getUsers()) {
    auto role = user->getParentOfType<cta::RoleOp>();
    if (isa<cta::AcquireOp>(user))
      producers = role.getTeamWarps() *
                  (int(e.countFills(role, cta::Path::Async) != 0) * warpSize +
                   int(warpsCommit(e, role)));
    else if (isa<cta::WaitOp>(user))
      consumers = role.getTeamWarps();
    // Every warp of every role reads each slot of a queue of tiles.
    else if (isa<cta::TileLoopOp>(user))
      consumers += role.getWarpsAttr().getInt();
    if (isa<cta::CombineOp>(user)) {
      consumers = role.getTeamWarps();
      producers = consumers * countBlocks(e, ring);
    }
    hasTurns |= isa<cta::TakeTurnOp>(user);
  }
  auto initialize = [&](Word word, int64_t barriers, int64_t arrivals) {
    for (int64_t i : llvm::seq(barriers))
      NVVM::MBarrierInitOp::create(e, getWord(e, ring, word, e.i32(i)),
                                   e.i32(arrivals), Value());
  };
  initialize(Word::Full, getDepth(ring), producers);
  initialize(Word::Empty, getDepth(ring), consumers * countBlocks(e, ring));
  if (!hasTurns)
    return;
  initialize(Word::Turn, 2, consumers);
  LLVM::StoreOp::create(e, e.i32(0),
                        getWord(e, ring, Word::Position, e.i32(0)));
}

/// Moves `variable` to the next slot, and returns whether it wrapped round.
static Int advance(Emitter &e, cta::RingOp ring, Value variable) {
  Int next = e.get(variable) + 1;
  Int wrapped = next.equals(getDepth(ring));
  e.set(variable, e.i32(0).onlyIf(wrapped, next));
  return wrapped;
}

std::pair<Int, Value> lowering::takeSlot(Emitter &e, cta::RingOp ring,
                                         bool toFill) {
  Cursor cursor = e.getCursor(ring);
  Int index = e.get(cursor.next), phase = e.get(cursor.phase);
  Value full = getWord(e, ring, Word::Full, index);
  if (toFill)
    waitFor(e, getWord(e, ring, Word::Empty, index), phase ^ 1, getNap(ring));
  else
    waitFor(e, full, phase, /*nap=*/0);
  e.set(cursor.phase, phase ^ advance(e, ring, cursor.next).toWidth(32));
  return {index * ring.getSlotBytesAttr().getInt() +
              ring.getOffsetAttr().getInt(),
          full};
}

void lowering::emit(Emitter &e, cta::AcquireOp op) {
  auto [data, full] = takeSlot(e, cta::getRing(op), /*toFill=*/true);
  e.bind(op, {data, full});
}

void lowering::emit(Emitter &e, cta::WaitOp op) {
  e.bind(op, takeSlot(e, cta::getRing(op), /*toFill=*/false).first);
}

void lowering::emit(Emitter &e, cta::BufferOp op) {
  e.bind(op, e.lookupInt(op.getSlot()) + op.getOffsetAttr().getInt());
}

void lowering::emit(Emitter &e, cta::FillOp op) {
  switch (op.getPath()) {
  case cta::Path::Tma:
    return fillByTma(e, op);
  case cta::Path::Async:
    return fillAsync(e, op);
  case cta::Path::Threads:
    return fillByThreads(e, op);
  }
}

Value lowering::getFullBarrier(Emitter &e, Value buffer) {
  return e.lookup(buffer.getDefiningOp<cta::BufferOp>().getSlot())[1];
}

void lowering::emit(Emitter &e, cta::CommitOp op) {
  Value full = e.lookup(op.getSlot())[1];
  if (e.countFills(e.team.role, cta::Path::Async) != 0)
    e.update("cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", {},
             e.toAddress(full));
  if (!warpsCommit(e, e.team.role))
    return;
  if (!e.target.hasTma) {
    if (!e.team.role.getElected())
      e.syncWarp();
    return arriveOncePerWarp(e, full);
  }
  auto arrive = [&](Int bytes) {
    NVVM::MBarrierArriveExpectTxOp::create(e, e.getI64Type(), full, bytes,
                                           NVVM::MemScopeKind::CTA,
                                           /*relaxed=*/false, Value());
  };
  Int bytes = e.i32(op.getBytesAttr().getInt());
  if (e.team.role.getElected())
    return arrive(bytes);
  if (e.countFills(e.team.role, cta::Path::Threads) != 0)
    e.fenceAsync();
  e.when(e.lane.equals(0),
         [&] { arrive(bytes.onlyIf(e.team.warp.equals(0), 0)); });
}

void lowering::releaseSlot(Emitter &e, cta::RingOp ring) {
  Value oldest = e.getCursor(ring).oldest;
  Value barrier = getWord(e, ring, Word::Empty, e.get(oldest));
  advance(e, ring, oldest);
  int64_t blocks = countBlocks(e, ring);
  if (blocks == 1)
    return arriveOncePerWarp(e, barrier);
  // Any block's producer may write to this slot, so each has to be told.
  auto tell = [&](Int rank) {
    NVVM::MBarrierArriveOp::create(e, Type(), e.getRemotePointer(barrier, rank),
                                   Value());
  };
  if (!e.team.role.getElected())
    return e.when(e.lane.below(blocks), [&] { tell(e.lane); });
  for (int64_t rank : llvm::seq(blocks))
    tell(e.i32(rank));
}

void lowering::emit(Emitter &e, cta::ReleaseOp op) {
  releaseSlot(e, op.getRing().getDefiningOp<cta::RingOp>());
}

void lowering::emit(Emitter &e, cta::RewindOp op) {
  auto ring = op.getRing().getDefiningOp<cta::RingOp>();
  Cursor cursor = e.getCursor(ring);
  Int next = e.get(cursor.next) - e.lookupInt(op.getCount()).toWidth(32);
  Int wrapped = next.less(0);
  e.set(cursor.next, (next + getDepth(ring)).onlyIf(wrapped, next));
  e.set(cursor.phase, e.get(cursor.phase) ^ wrapped.toWidth(32));
}

void lowering::emit(Emitter &e, cta::DepthOp op) {
  e.bind(op, e.i64(getDepth(op.getRing().getDefiningOp<cta::RingOp>())));
}

void lowering::drainRings(Emitter &e, cta::RoleOp role) {
  for (auto ring : e.kernel.getBody()->getOps<cta::RingOp>()) {
    bool fills = llvm::any_of(ring->getUsers(), [&](Operation *user) {
      return isa<cta::AcquireOp, cta::CombineOp>(user) &&
             user->getParentOfType<cta::RoleOp>() == role;
    });
    if (fills && countBlocks(e, ring) > 1)
      e.loop(e.i32(0), e.i32(getDepth(ring)), e.i32(1),
             [&](Int) { takeSlot(e, ring, /*toFill=*/true); });
  }
}

void lowering::exchange(Emitter &e, cta::RingOp ring, bool ordersGlobal,
                        function_ref<void(Int)> write,
                        function_ref<SmallVector<Value>(Int)> read) {
  // A fence for all memory waits microseconds for the SM's stores to drain.
  auto fence = [&](StringRef restricted) {
    e.update(ordersGlobal ? "fence.acq_rel.cluster;" : restricted, {});
  };
  auto at = [&](Word word) { return getWord(e, ring, word, e.i32(0)); };
  auto tellAll = [&](Word barrier) {
    e.syncWarp();
    fence("fence.release.sync_restrict::shared::cta.cluster;");
    e.when(e.lane.below(countBlocks(e, ring)), [&] {
      e.update("mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [$0];",
               {}, e.toAddress(e.getRemotePointer(at(barrier), e.lane)));
    });
  };
  auto waitForAll = [&](Word barrier, Int parity) {
    e.update("{\n\t.reg .pred done;\nWAIT:\n\t"
             "mbarrier.try_wait.parity.relaxed.cluster.shared::cta.b64 "
             "done, [$0], $1;\n\t@!done bra WAIT;\n\t}",
             {}, {e.toAddress(at(barrier)), parity});
    fence("fence.acquire.sync_restrict::shared::cluster.cluster;");
  };

  Value laps = e.getCursor(ring).phase;
  Int phase = e.get(laps), slot = e.i32(ring.getOffsetAttr().getInt());
  e.set(laps, phase ^ 1);
  waitForAll(Word::Empty, phase ^ 1);
  write(slot);
  tellAll(Word::Full);
  waitForAll(Word::Full, phase);
  // The release covers only this block's memory. It does wait for a store
  // there, and so for the reads of other blocks that the stored value needs.
  Int digest = e.i32(0);
  for (Value value : read(slot)) {
    Type bits = e.getIntegerType(value.getType().getIntOrFloatBitWidth());
    digest = e.wrap(e.bitcast(value, bits)).toWidth(32) ^ digest;
  }
  e.update("st.volatile.shared.b32 [$0], $1;", {},
           {e.toAddress(at(Word::Position)), digest});
  tellAll(Word::Empty);
}

void lowering::emit(Emitter &e, cta::TakeTurnOp op) {
  auto ring = op.getRing().getDefiningOp<cta::RingOp>();
  Cursor cursor = e.getCursor(ring);
  // The first team's first turn is free, like the producer's first lap.
  Int turns = e.get(cursor.turns);
  waitFor(e, getWord(e, ring, Word::Turn, e.team.number),
          turns ^ e.team.number ^ 1, shortestNap);
  e.set(cursor.turns, turns ^ 1);
  Value stored = LLVM::LoadOp::create(
      e, e.getI32Type(), getWord(e, ring, Word::Position, e.team.number));
  Int position = e.makeUniform(e.wrap(stored));
  e.set(cursor.next, position >> 1);
  e.set(cursor.oldest, position >> 1);
  e.set(cursor.phase, position & 1);
}

void lowering::emit(Emitter &e, cta::PassTurnOp op) {
  auto ring = op.getRing().getDefiningOp<cta::RingOp>();
  Cursor cursor = e.getCursor(ring);
  Int other = e.team.number ^ 1;
  e.inLeader([&] {
    LLVM::StoreOp::create(e, (e.get(cursor.next) << 1) | e.get(cursor.phase),
                          getWord(e, ring, Word::Position, other));
  });
  arriveOncePerWarp(e, getWord(e, ring, Word::Turn, other));
}
