//===- Rings.cpp - Slots, turns and queues --------------------------------===//
//
// The barriers and the cursors move as in lib/Lowering/Rings.cpp.
//
//===----------------------------------------------------------------------===//

#include "Team.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::checker;

Ring &Team::getRing(Value ring, ThreadBlock &owner) {
  return owner.rings[ring.getDefiningOp()];
}

MutableArrayRef<ThreadBlock> Team::getSharers(Value ring) {
  if (ring.getDefiningOp<cta::RingOp>().getMulticast())
    return cluster.blocks;
  return block;
}

bool Team::pass(const Barrier &barrier, bool parity) {
  if (!barrier.hasPassed(parity))
    return false;
  clock.join(barrier.passed);
  return true;
}

std::optional<int64_t> Team::takeSlot(Value ring, bool toFill) {
  Ring &state = getRing(ring, block);
  Cursor &cursor = cursors[ring];
  int64_t slot = cursor.next;
  if (!pass((toFill ? state.empty : state.full)[slot], cursor.phase != toFill))
    return std::nullopt;
  cursor.next = (slot + 1) % int64_t(state.full.size());
  cursor.phase ^= cursor.next == 0;
  cursor.held += !toFill;
  return slot;
}

void Team::releaseSlot(Value ring, const Clock &known) {
  Cursor &cursor = cursors[ring];
  for (ThreadBlock &sharer : getSharers(ring))
    getRing(ring, sharer).empty[cursor.oldest].arrive(known);
  cursor.oldest =
      (cursor.oldest + 1) % int64_t(getRing(ring, block).full.size());
  --cursor.held;
}

/// A block stays until no other can signal it. Each stage takes one slot.
Step Team::leaveRings(int64_t stage) {
  for (auto ring : launch.kernel.getBody()->getOps<cta::RingOp>()) {
    if (cursors[ring].held != 0)
      return toStep(ring.emitError("a slot of this ring is never released"));
    if (getSharers(ring).size() == 1 ||
        llvm::none_of(ring->getUsers(), [&](Operation *user) {
          return isa<cta::AcquireOp, cta::CombineOp>(user) &&
                 role->isAncestor(user);
        }))
      continue;
    stage -= ring.getDepthAttr().getInt();
    if (stage < 0)
      return takeSlot(ring, /*toFill=*/true) ? Step::Again : Step::Blocked;
  }
  return Step::Done;
}

Step Team::runTake(Operation *op) {
  std::optional<int64_t> slot =
      takeSlot(op->getOperand(0), isa<cta::AcquireOp>(op));
  if (!slot)
    return Step::Blocked;
  values.defineInteger(op->getResult(0), *slot);
  return Step::Done;
}

Step Team::run(cta::CommitOp op) {
  Barrier &full = getRing(cta::getRing(op.getSlot()), block)
                      .full[values.getInteger(op.getSlot())];
  if (!isOneThread)
    fence();
  full.bytes += op.getBytesAttr().getInt();
  full.arrive(publish());
  return Step::Done;
}

Step Team::run(cta::ReleaseOp op) {
  if (cursors[op.getRing()].held == 0)
    return toStep(op.emitError("this releases a slot, but none is held"));
  releaseSlot(op.getRing(), publish());
  return Step::Done;
}

Step Team::run(cta::RewindOp op) {
  Cursor &cursor = cursors[op.getRing()];
  int64_t count = values.getInteger(op.getCount());
  if (count < 0 || count > cursor.held)
    return toStep(op.emitError("this rewinds ")
                  << count << " slots, but " << cursor.held << " are held");
  cursor.held -= count;
  cursor.next -= count;
  if (cursor.next < 0) {
    cursor.next += int64_t(getRing(op.getRing(), block).full.size());
    cursor.phase = !cursor.phase;
  }
  return Step::Done;
}

Step Team::run(cta::TakeTurnOp op) {
  Ring &ring = getRing(op.getRing(), block);
  Cursor &cursor = cursors[op.getRing()];
  // The first team's first turn is free.
  if (!pass(ring.turn[number], cursor.turns == (number != 0)))
    return Step::Blocked;
  cursor.turns = !cursor.turns;
  cursor.next = cursor.oldest = ring.positions[number].next;
  cursor.phase = ring.positions[number].phase;
  return Step::Done;
}

Step Team::run(cta::PassTurnOp op) {
  Ring &ring = getRing(op.getRing(), block);
  ring.positions[1 - number] = cursors[op.getRing()];
  ring.turn[1 - number].arrive(publish());
  return Step::Done;
}

Step Team::run(cta::DispatchOp op) {
  int64_t stage = frames.back().stage;
  if (rank != 0)
    return Step::Done;
  std::optional<int64_t> slot = takeSlot(op.getQueue(), /*toFill=*/true);
  if (!slot)
    return Step::Blocked;
  int64_t item = stage == 0 ? cluster.number : launch.clusters + launch.draws++;
  for (ThreadBlock &each : cluster.blocks) {
    Ring &queue = getRing(op.getQueue(), each);
    queue.items[*slot] = item;
    queue.full[*slot].arrive(Clock());
  }
  return item < values.getInteger(op.getCount()) ? Step::Again : Step::Done;
}
