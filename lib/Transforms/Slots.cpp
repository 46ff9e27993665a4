//===- Slots.cpp - Release each slot after its last use -------------------===//

#include "Slots.h"

#include "Rewrite.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// A stretch of one block during which a slot is held. From `lastUse` on, only
/// MMAs that have already started read it.
struct Span {
  Operation *begin, *lastUse, *release;
};

struct Lifetime {
  cta::RingOp ring;
  bool holdsVectors;
  SmallVector<Span> spans;
};
} // namespace

static void findReaders(Value value, SmallVectorImpl<Operation *> &readers) {
  for (Operation *user : value.getUsers()) {
    if (isa<cta::BufferOp, cta::TransposeOp>(user))
      findReaders(user->getResult(0), readers);
    else
      readers.push_back(user);
  }
}

static OpBuilder after(Operation *op) {
  return {op->getBlock(), std::next(op->getIterator())};
}

/// Releases a slot after `op`, if `loop` has made a trip before `counter`.
static Operation *releaseLate(cta::WaitOp wait, Operation *op, scf::ForOp loop,
                              Value counter) {
  OpBuilder builder = after(op);
  Value started =
      arith::CmpIOp::create(builder, wait.getLoc(), arith::CmpIPredicate::slt,
                            loop.getLowerBound(), counter);
  return runOnlyIf(
      started, cta::ReleaseOp::create(builder, wait.getLoc(), wait.getRing()));
}

static Lifetime placeRelease(cta::WaitOp wait, const Completions &completions) {
  cta::RingOp ring = cta::getRing(wait);
  bool holdsVectors = llvm::all_of(wait->getUsers(), [](Operation *buffer) {
    return cast<cta::BufferOp>(buffer).getType().isVector();
  });
  Block *block = wait->getBlock();
  auto raise = [&](Operation *&latest, Operation *op) {
    op = block->findAncestorOpInBlock(*op);
    if (!latest || latest->isBeforeInBlock(op))
      latest = op;
  };

  SmallVector<Operation *> readers;
  findReaders(wait, readers);
  Operation *lastUse = wait, *end = wait, *lastRead = nullptr;
  Operation *inNextTrip = nullptr, *afterLoop = nullptr;
  for (Operation *reader : readers) {
    raise(lastUse, reader);
    Completion completion = completions.lookup(reader);
    if (!completion.wait) {
      raise(lastRead, reader);
    } else if (completion.afterLoop && reader->getBlock() == block) {
      raise(inNextTrip, completion.wait);
      afterLoop = completion.afterLoop;
    } else {
      raise(end, completion.afterLoop ? completion.afterLoop : completion.wait);
    }
  }
  // A fence stalls, so it goes where an MMA may be running, if none is there
  // yet.
  if (lastRead && llvm::none_of(llvm::make_range(lastRead->getIterator(),
                                                 lastUse->getIterator()),
                                llvm::IsaPred<cta::FenceOp>)) {
    OpBuilder builder = after(lastUse);
    raise(end, cta::FenceOp::create(builder, wait.getLoc()));
  }
  if (!inNextTrip) {
    OpBuilder builder = after(end);
    return {ring,
            holdsVectors,
            {{wait, lastUse,
              cta::ReleaseOp::create(builder, wait.getLoc(), ring)}}};
  }
  auto loop = cast<scf::ForOp>(wait->getParentOp());
  ring.setHeld(2);
  releaseLate(wait, inNextTrip, loop, loop.getInductionVar());
  Operation *last = releaseLate(wait, afterLoop, loop, loop.getUpperBound());
  return {ring, holdsVectors, {{loop, last, last}}};
}

/// A release gives back the oldest slot, so none may overtake an earlier one.
/// Sets how many slots the ring's consumers then hold at once.
static void keepInOrder(Lifetime &lifetime,
                        const DenseMap<Operation *, size_t> &order) {
  llvm::sort(lifetime.spans, [&](const Span &a, const Span &b) {
    return order.lookup(a.begin) < order.lookup(b.begin);
  });
  SmallVector<Operation *> held;
  for (Span &span : lifetime.spans) {
    llvm::erase_if(held, [&](Operation *release) {
      return release->getBlock() != span.begin->getBlock() ||
             release->isBeforeInBlock(span.begin);
    });
    if (!held.empty() && span.release->isBeforeInBlock(held.back()))
      span.release->moveAfter(held.back());
    held.push_back(span.release);
    lifetime.ring.setHeld(
        std::max<uint64_t>(lifetime.ring.getHeld(), held.size()));
  }
}

static void mergeRings(tile::GridOp grid, MutableArrayRef<Lifetime> lifetimes,
                       bool pingpong) {
  DenseMap<Operation *, size_t> order;
  grid.walk<WalkOrder::PreOrder>(
      [&](Operation *op) { order.try_emplace(op, order.size()); });
  auto precedes = [&](const Span &a, const Span &b) {
    bool areNeighbours = a.begin->getBlock() == b.begin->getBlock() &&
                         isa<cta::WaitOp>(a.begin) && isa<cta::WaitOp>(b.begin);
    return order[areNeighbours ? a.lastUse : a.release] < order[b.begin];
  };
  auto canMerge = [&](Lifetime &host, Lifetime &guest) {
    // With two teams, one's epilogue runs while the other holds the operands.
    if (host.holdsVectors != guest.holdsVectors ||
        (pingpong && host.ring.getOperands() != guest.ring.getOperands()) ||
        host.ring.getSlotBytes() < guest.ring.getSlotBytes() ||
        host.ring.getSlotAlignment() < guest.ring.getSlotAlignment())
      return false;
    return llvm::all_of(host.spans, [&](const Span &span) {
      return precedes(span, guest.spans[0]) || precedes(guest.spans[0], span);
    });
  };

  llvm::stable_sort(lifetimes, [](Lifetime a, Lifetime b) {
    return std::pair(a.ring.getOperands(), a.ring.getSlotBytes()) >
           std::pair(b.ring.getOperands(), b.ring.getSlotBytes());
  });
  SmallVector<Lifetime *> hosts;
  for (Lifetime &guest : lifetimes) {
    auto *found =
        llvm::find_if(hosts, [&](Lifetime *h) { return canMerge(*h, guest); });
    if (found == hosts.end()) {
      hosts.push_back(&guest);
      continue;
    }
    cta::RingOp host = (*found)->ring;
    host.setMulticast(host.getMulticast() || guest.ring.getMulticast());
    host.setHeld(std::max(host.getHeld(), guest.ring.getHeld()));
    (*found)->spans.push_back(guest.spans[0]);
    guest.ring.replaceAllUsesWith(host.getResult());
    guest.ring.erase();
  }
  for (Lifetime *host : hosts)
    keepInOrder(*host, order);
}

void tilewright::releaseSlots(tile::GridOp grid, const Completions &completions,
                              const tile::Schedule &schedule) {
  SmallVector<Lifetime> lifetimes;
  for (cta::WaitOp wait : collect<cta::WaitOp>(grid))
    lifetimes.push_back(placeRelease(wait, completions));
  mergeRings(grid, lifetimes, schedule.getTeams() > 1);
}
