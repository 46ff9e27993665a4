//===- ReleaseSlots.cpp - Release each slot after its last use ------------===//
// Expects: each ring has one cta.wait, and MMAs have their waits.
// Ensures: each slot is released once, when nothing can still be reading it.
// Rings whose slots are never held at the same time are merged, so that an
// epilogue's loads pass through the operands' memory and need none of their
// own.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_RELEASESLOTSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct ReleaseSlotsPass
    : tilewright::impl::ReleaseSlotsPassBase<ReleaseSlotsPass> {
  void runOnOperation() override;
};
} // namespace

namespace {
/// The stretches of the program during which a ring's slots are held.
struct Lifetime {
  cta::RingOp ring;
  bool holdsVectors;
  SmallVector<std::pair<Operation *, Operation *>> spans;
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

/// The op in `block` after which `reader` has finished.
static Operation *findCompletion(Operation *reader, Block *block) {
  if (isa<cta::MmaOp>(reader)) {
    while (!isa<cta::MmaWaitOp>(reader))
      reader = reader->getNextNode();
    // An MMA that outlasts its iteration ends at the wait after the loop.
    if (cast<cta::MmaWaitOp>(reader).getPending() != 0)
      reader = reader->getParentOp()->getNextNode();
  }
  return block->findAncestorOpInBlock(*reader);
}

static Lifetime placeRelease(cta::WaitOp wait) {
  cta::RingOp ring = cta::getRing(wait);
  Location location = wait.getLoc();
  SmallVector<Operation *> readers;
  findReaders(wait, readers);
  bool holdsVectors = llvm::all_of(wait->getUsers(), [](Operation *buffer) {
    return cast<cta::BufferOp>(buffer).getType().isVector();
  });
  auto release = [&](OpBuilder &builder) -> Operation * {
    if (llvm::any_of(readers, llvm::IsaPred<cta::ReadOp>))
      cta::FenceOp::create(builder, location);
    return cta::ReleaseOp::create(builder, location, ring);
  };

  Operation *last = wait;
  for (Operation *reader : readers) {
    Operation *end = findCompletion(reader, wait->getBlock());
    last = end && last && last->isBeforeInBlock(end) ? end
           : end                                     ? last
                                                     : nullptr;
  }
  OpBuilder builder(wait);
  if (last) {
    builder.setInsertionPointAfter(last);
    return {ring, holdsVectors, {{wait, release(builder)}}};
  }

  // The slot outlasts its iteration: release it in the next, or after the loop.
  auto loop = cast<scf::ForOp>(wait->getParentOp());
  auto releaseIfBelow = [&](Value bound) {
    Value started =
        arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt,
                              loop.getLowerBound(), bound);
    auto branch = scf::IfOp::create(builder, location, started, false);
    OpBuilder inside = branch.getThenBodyBuilder();
    release(inside);
    return branch;
  };
  ring.setHeld(2);
  builder.setInsertionPoint(loop.getBody()->getTerminator());
  releaseIfBelow(loop.getInductionVar());
  builder.setInsertionPointAfter(findCompletion(
      *llvm::find_if(readers, llvm::IsaPred<cta::MmaOp>), loop->getBlock()));
  return {ring, holdsVectors, {{loop, releaseIfBelow(loop.getUpperBound())}}};
}

static void mergeRings(tile::GridOp grid, MutableArrayRef<Lifetime> lifetimes,
                       bool pingpong) {
  DenseMap<Operation *, size_t> order;
  grid.walk<WalkOrder::PreOrder>(
      [&](Operation *op) { order.try_emplace(op, order.size()); });
  auto canMerge = [&](Lifetime &host, Lifetime &guest) {
    // With two teams, one's epilogue runs while the other holds the operands.
    if (host.holdsVectors != guest.holdsVectors ||
        (pingpong && host.ring.getOperands() != guest.ring.getOperands()) ||
        host.ring.getSlotBytes() < guest.ring.getSlotBytes() ||
        host.ring.getSlotAlignment() < guest.ring.getSlotAlignment())
      return false;
    return llvm::all_of(host.spans, [&](auto span) {
      return order[span.second] < order[guest.spans[0].first] ||
             order[guest.spans[0].second] < order[span.first];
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
}

void ReleaseSlotsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  if (contains<cta::ReleaseOp, tile::DotOp>(grid)) {
    kernel.emitError("this pass runs once, after cta-issue-mma");
    return signalPassFailure();
  }
  SmallVector<Lifetime> lifetimes;
  for (cta::WaitOp wait : collect<cta::WaitOp>(grid))
    lifetimes.push_back(placeRelease(wait));
  mergeRings(grid, lifetimes, cta::getSchedule(kernel).getTeams() > 1);
}
