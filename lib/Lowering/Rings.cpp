//===- Rings.cpp - Rings as mbarriers -------------------------------------===//
//
// A slot's full barrier counts the producer's warps and the bytes that TMA
// brings; its empty barrier counts the consumers' warps. A thread waits for the
// barrier's phase with the parity of its own lap. The producer waits for the
// lap before, which a new barrier reports as complete.
//
// A slot becomes two values: the offset of its data, and its number.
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

static void waitFor(Emitter &e, Value barrier, Int parity) {
  NVVM::MBarrierTryWaitParityOp::create(e, barrier, parity, e.i32(patience));
}

static void arriveOncePerWarp(Emitter &e, Value barrier) {
  e.when(e.lane.equals(0), [&] {
    NVVM::MBarrierArriveOp::create(e, e.getI64Type(), barrier, Value());
  });
}

static int64_t countBlocks(Emitter &e, cta::RingOp ring) {
  return ring.getMulticast() ? e.schedule.getClusterSize() : 1;
}

void lowering::initializeRing(Emitter &e, cta::RingOp ring) {
  int64_t producers = 1, consumers = 1;
  bool hasTurns = false;
  for (Operation *user : ring->getUsers()) {
    int64_t warps = user->getParentOfType<cta::RoleOp>().getTeamWarps();
    (isa<cta::AcquireOp>(user) ? producers : consumers) = warps;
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

static void takeSlot(Emitter &e, Value slot, Word word) {
  cta::RingOp ring = cta::getRing(slot);
  Cursor cursor = e.getCursor(ring);
  Int index = e.get(cursor.next), phase = e.get(cursor.phase);
  waitFor(e, getWord(e, ring, word, index),
          phase ^ (word == Word::Empty ? 1 : 0));
  e.set(cursor.phase, phase ^ advance(e, ring, cursor.next).toWidth(32));
  e.bind(slot, {index * ring.getSlotBytesAttr().getInt() +
                    ring.getOffsetAttr().getInt(),
                index});
}

void lowering::emit(Emitter &e, cta::AcquireOp op) {
  takeSlot(e, op, Word::Empty);
}

void lowering::emit(Emitter &e, cta::WaitOp op) { takeSlot(e, op, Word::Full); }

void lowering::emit(Emitter &e, cta::BufferOp op) {
  e.bind(op, e.lookupInt(op.getSlot()) + op.getOffsetAttr().getInt());
}

static Value getSlotBarrier(Emitter &e, Value slot) {
  return getWord(e, cta::getRing(slot), Word::Full, e.wrap(e.lookup(slot)[1]));
}

Value lowering::getFullBarrier(Emitter &e, Value buffer) {
  return getSlotBarrier(e, buffer.getDefiningOp<cta::BufferOp>().getSlot());
}

void lowering::emit(Emitter &e, cta::CommitOp op) {
  auto arrive = [&](Int bytes) {
    NVVM::MBarrierArriveExpectTxOp::create(
        e, e.getI64Type(), getSlotBarrier(e, op.getSlot()), bytes,
        NVVM::MemScopeKind::CTA, /*relaxed=*/false, Value());
  };
  Int bytes = e.i32(op.getBytesAttr().getInt());
  if (e.team.role.getElected())
    return arrive(bytes);
  e.fenceAsync();
  e.when(e.lane.equals(0),
         [&] { arrive(bytes.onlyIf(e.team.warp.equals(0), 0)); });
}

void lowering::emit(Emitter &e, cta::ReleaseOp op) {
  auto ring = op.getRing().getDefiningOp<cta::RingOp>();
  Value oldest = e.getCursor(ring).oldest;
  Value barrier = getWord(e, ring, Word::Empty, e.get(oldest));
  advance(e, ring, oldest);
  if (countBlocks(e, ring) == 1)
    return arriveOncePerWarp(e, barrier);
  // Every block's producer writes to this slot, so a lane tells each.
  e.when(e.lane.below(countBlocks(e, ring)), [&] {
    Type remote = e.getType<LLVM::LLVMPointerType>(
        unsigned(NVVM::NVVMMemorySpace::SharedCluster));
    NVVM::MBarrierArriveOp::create(
        e, Type(), NVVM::MapaOp::create(e, remote, barrier, e.lane), Value());
  });
}

void lowering::emit(Emitter &e, cta::TakeTurnOp op) {
  auto ring = op.getRing().getDefiningOp<cta::RingOp>();
  Cursor cursor = e.getCursor(ring);
  // The first team's first turn is free, like the producer's first lap.
  Int turns = e.get(cursor.turns);
  waitFor(e, getWord(e, ring, Word::Turn, e.team.number),
          turns ^ e.team.number ^ 1);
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
