//===- KeepSlots.cpp - Let a second pass find its tiles in the ring -------===//
// Expects: slots are released.
// Ensures: where a loop loads what the loop before it did, the first keeps its
// last slots, and the second takes those instead of new ones.
//
// A ring gives its slots in order. So a loop that runs backwards turns round
// within the trips that were kept, and any other keeps all its trips or none.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_KEEPSLOTSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct KeepSlotsPass : tilewright::impl::KeepSlotsPassBase<KeepSlotsPass> {
  void runOnOperation() override;
};

/// A loop that takes one slot of a ring on each trip, and gives it back.
struct Sweep {
  scf::ForOp loop;
  /// The ops that fill the slot, from its acquire to its commit.
  SmallVector<Operation *> filling;
  cta::ReleaseOp release;

  static std::optional<Sweep> of(Operation *op, cta::RingOp ring);
};
} // namespace

static SmallVector<Operation *> findUsers(Operation *root, cta::RingOp ring) {
  return llvm::filter_to_vector(collect<Operation *>(root), [&](Operation *op) {
    return llvm::is_contained(op->getOperands(), ring.getResult());
  });
}

std::optional<Sweep> Sweep::of(Operation *op, cta::RingOp ring) {
  auto loop = dyn_cast<scf::ForOp>(op);
  std::optional<APInt> step = loop ? loop.getConstantStep() : std::nullopt;
  SmallVector<Operation *> users = findUsers(op, ring);
  if (!step || !step->isIntN(32) || !loop.getStep().getType().isIndex() ||
      users.size() != 3 || !isa<cta::AcquireOp>(users[0]) ||
      !isa<cta::WaitOp>(users[1]) || !isa<cta::ReleaseOp>(users[2]) ||
      llvm::any_of(users,
                   [&](Operation *user) { return user->getParentOp() != op; }))
    return std::nullopt;
  Sweep sweep = {loop, {users[0]}, cast<cta::ReleaseOp>(users[2])};
  for (Operation *next = users[0]->getNextNode(); next != users[1];
       next = next->getNextNode()) {
    if (!isa<cta::BufferOp, cta::FillOp, cta::CommitOp>(next))
      return std::nullopt;
    sweep.filling.push_back(next);
  }
  return isa<cta::CommitOp>(sweep.filling.back()) ? std::optional(sweep)
                                                  : std::nullopt;
}

/// Whether the loops have the same trips, and fill the same slots on each. No
/// store can come between, or the second's loads would not go through a ring.
static bool repeats(Sweep &first, Sweep &second) {
  using Pair = std::pair<Value, Value>;
  SmallVector<Pair> work = {
      {first.loop.getLowerBound(), second.loop.getLowerBound()},
      {first.loop.getUpperBound(), second.loop.getUpperBound()},
      {first.loop.getStep(), second.loop.getStep()}};
  DenseSet<Pair> seen = {
      {first.loop.getInductionVar(), second.loop.getInductionVar()}};
  auto match = [&](Operation *a, Operation *b) {
    return OperationEquivalence::isEquivalentTo(
        a, b,
        [&](Value x, Value y) {
          work.emplace_back(x, y);
          return success();
        },
        [&](Value x, Value y) { seen.insert({x, y}); },
        OperationEquivalence::IgnoreLocations);
  };
  if (!llvm::equal(first.filling, second.filling, match))
    return false;
  while (!work.empty()) {
    auto [x, y] = work.pop_back_val();
    if (x == y || !seen.insert({x, y}).second)
      continue;
    Operation *a = x.getDefiningOp(), *b = y.getDefiningOp();
    if (!a || !b || !isPure(a) || a->getNumRegions() != 0 ||
        a->getNumResults() != 1 || !match(a, b))
      return false;
  }
  return true;
}

static void keepSlots(Sweep &first, Sweep &second, cta::RingOp ring) {
  using namespace arith;
  ImplicitLocOpBuilder b(second.loop.getLoc(), first.loop);
  Value lower = first.loop.getLowerBound(), upper = first.loop.getUpperBound(),
        step = first.loop.getStep();
  Value zero = ConstantIndexOp::create(b, 0),
        one = ConstantIndexOp::create(b, 1);
  Value later = DivUIOp::create(
      b, SubIOp::create(b, SubIOp::create(b, upper, lower), one), step);
  Value trips =
      SelectOp::create(b, CmpIOp::create(b, CmpIPredicate::slt, lower, upper),
                       AddIOp::create(b, later, one), zero);
  Value depth = cta::DepthOp::create(b, ring);
  bool isBackwards = second.loop->hasAttr(cta::attr::backwards);
  Value kept =
      SelectOp::create(b, CmpIOp::create(b, CmpIPredicate::ule, trips, depth),
                       trips, isBackwards ? depth : zero);
  Value span = MulIOp::create(b, kept, step);
  auto isNotKept = [&](Value counter) -> Value {
    return CmpIOp::create(b, CmpIPredicate::ugt,
                          SubIOp::create(b, upper, counter), span);
  };

  b.setInsertionPoint(first.release);
  runOnlyIf(isNotKept(first.loop.getInductionVar()), first.release);
  b.setInsertionPoint(second.loop);
  cta::RewindOp::create(b, ring, kept);
  Value counter = second.loop.getInductionVar(), fills;
  b.setInsertionPointToStart(second.loop.getBody());
  wrapUses(counter, [&]() -> Value {
    fills = isNotKept(counter);
    if (!isBackwards)
      return counter;
    Value last = AddIOp::create(b, MulIOp::create(b, later, step), lower);
    Value firstKept = AddIOp::create(b, SubIOp::create(b, last, span), step);
    Value turned =
        AddIOp::create(b, firstKept, SubIOp::create(b, last, counter));
    // The maximum changes nothing, but shows where the counter starts.
    return SelectOp::create(b, fills, counter,
                            MaxSIOp::create(b, turned, lower));
  });
  scf::IfOp branch = runOnlyIf(fills, second.filling[0]);
  for (Operation *op : llvm::drop_begin(second.filling))
    op->moveBefore(branch.thenYield());
}

void KeepSlotsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  // An MMA may hold a slot of the ring from before the first loop.
  if (contains<cta::MmaOp, tile::DotOp>(grid))
    return;
  for (auto ring : kernel.getBody()->getOps<cta::RingOp>()) {
    SmallVector<std::optional<Sweep>, 2> sweeps;
    for (Operation &op : *grid.getBody())
      if (!ring.getMulticast() && !findUsers(&op, ring).empty())
        sweeps.push_back(Sweep::of(&op, ring));
    SmallVector<size_t> seconds;
    for (size_t i = 1; i < sweeps.size(); ++i)
      if (sweeps[i - 1] && sweeps[i] &&
          !sweeps[i - 1]->loop->hasAttr(cta::attr::backwards) &&
          repeats(*sweeps[i - 1], *sweeps[i]))
        seconds.push_back(i);
    for (size_t i : seconds)
      keepSlots(*sweeps[i - 1], *sweeps[i], ring);
  }
}
