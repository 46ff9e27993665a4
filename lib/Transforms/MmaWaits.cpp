//===- MmaWaits.cpp - Wait for each MMA as late as possible ---------------===//
//
// MMAs end in order, so those that may be running form a queue. An op that
// needs one of them waits until only the later ones are left. A block starts
// and ends with an empty queue, except that a loop's last MMAs may run on into
// its next trip.
//
//===----------------------------------------------------------------------===//

#include "MmaWaits.h"

#include "Rewrite.h"
#include "tilewright/Policy/Overlap.h"

using namespace mlir;
using namespace tilewright;

namespace {
struct Running {
  cta::MmaOp mma;
  /// Null once a later MMA has taken the sum over.
  Value sum;
};

class WaitPlacer {
public:
  WaitPlacer(Block &block, const tile::Schedule &schedule,
             Completions &completions)
      : block(block), loop(dyn_cast<scf::ForOp>(block.getParentOp())),
        schedule(schedule), target(Target::of(block.getParentOp())),
        completions(completions) {}

  void run();

private:
  bool canOutlastTrip(cta::MmaOp mma);
  void findCarried();
  void carry();
  size_t countNeeded(Operation *op);
  size_t countBeforeHolding(cta::WaitOp wait);
  Operation *hoistEarlierWork(Operation *first);
  void settle(size_t count, Block::iterator before);
  void start(cta::MmaOp mma);

  Block &block;
  scf::ForOp loop;
  const tile::Schedule &schedule;
  const Target &target;
  Completions &completions;
  SmallVector<Running> queue;
  /// The last MMAs of a loop's body, which its next trip waits for.
  SmallVector<cta::MmaOp> carried;
  /// The slots that have been taken since no MMA was running, and the largest.
  int64_t slots = 0, slotBytes = 0;
};
} // namespace

/// Whether `use` is the only one of a sum, by an MMA that adds to it.
static bool isChained(OpOperand &use) {
  return isa<cta::MmaOp>(use.getOwner()) && use.getOperandNumber() == 2 &&
         use.get().hasOneUse() &&
         use.getOwner()->getBlock() == use.get().getParentBlock();
}

static bool isChained(Value sum) {
  return !sum.use_empty() && isChained(*sum.use_begin());
}

/// Whether threads write `operand` on each trip of `loop`, or hold it.
static bool isRewritten(Value operand, scf::ForOp loop) {
  if (auto transpose = operand.getDefiningOp<cta::TransposeOp>())
    operand = transpose.getBuffer();
  return tile::isTile(operand.getType()) ||
         llvm::any_of(operand.getUsers(), [&](Operation *user) {
           return isa<cta::WriteOp>(user) && loop->isAncestor(user);
         });
}

/// The next trip has to start an MMA before it needs the sum, or nothing is
/// gained, and be done with the sum before it starts the new one in the same
/// registers.
bool WaitPlacer::canOutlastTrip(cta::MmaOp mma) {
  if (isRewritten(mma.getLhs(), loop) || isRewritten(mma.getRhs(), loop))
    return false;
  if (isChained(mma.getResult()))
    return true;
  if (!mma->hasOneUse() || *mma->user_begin() != block.getTerminator())
    return false;
  Value sum = loop.getRegionIterArg(mma->use_begin()->getOperandNumber());
  while (mma.getAcc() && mma.getAcc().getDefiningOp<cta::MmaOp>() &&
         isChained(mma.getAcc()))
    mma = mma.getAcc().getDefiningOp<cta::MmaOp>();
  if (mma.getAcc() == sum && isChained(sum))
    return true;
  cta::MmaOp first = *block.getOps<cta::MmaOp>().begin();
  return llvm::all_of(sum.getUsers(), [&](Operation *user) {
    user = block.findAncestorOpInBlock(*user);
    return first->isBeforeInBlock(user) && !mma->isBeforeInBlock(user);
  });
}

void WaitPlacer::findCarried() {
  for (Operation &op : llvm::reverse(block)) {
    if (auto mma = dyn_cast<cta::MmaOp>(op); mma && canOutlastTrip(mma))
      carried.insert(carried.begin(), mma);
    else if (contains<cta::MmaOp>(&op))
      break;
  }
  if (carried.size() == collect<cta::MmaOp>(loop).size())
    return;
  // Such slots cannot share a ring with the others of their trip, as they
  // otherwise might.
  int64_t bytes = 0;
  loop.walk([&](cta::WaitOp wait) {
    bytes += int64_t(cta::getRing(wait).getSlotBytes());
  });
  if (schedule.stages || !policy::canHold(2, bytes, schedule, target))
    carried.clear();
}

static void pin(OpOperand &operand, Type type) {
  OpBuilder builder(operand.getOwner());
  operand.set(cta::PinOp::create(builder, operand.getOwner()->getLoc(), type,
                                 operand.get()));
}

/// Makes the loop carry the sums of `carried` as pending, and starts the queue
/// with them.
void WaitPlacer::carry() {
  for (cta::MmaOp mma : carried) {
    BlockArgument sum;
    if (OpOperand &use = *mma->use_begin(); !isChained(use)) {
      sum = loop.getRegionIterArg(use.getOperandNumber());
      sum.setType(mma.getType());
      loop.getTiedLoopResult(sum).setType(mma.getType());
    }
    queue.push_back({mma, sum});
  }
  DenseSet<Type> sums;
  loop.walk([&](cta::MmaOp mma) { sums.insert(mma.getTile()); });
  for (auto [init, result] :
       llvm::zip(loop.getInitArgsMutable(), loop.getResults()))
    if (sums.contains(init.get().getType()))
      pin(init, result.getType());
}

/// How many MMAs, from the oldest on, have to end before `op`.
size_t WaitPlacer::countNeeded(Operation *op) {
  // ptxas copies a broadcast into an accumulator only once no MMA is running.
  if (auto mma = dyn_cast<cta::MmaOp>(op);
      mma && mma.getAcc() && mma.getAcc().getDefiningOp<tile::BroadcastOp>() &&
      carried.empty())
    return queue.size();
  size_t count = 0;
  for (auto [i, running] : llvm::enumerate(queue)) {
    if (running.sum && !isChained(running.sum) &&
        llvm::any_of(running.sum.getUsers(),
                     [&](Operation *user) { return op->isAncestor(user); }))
      count = i + 1;
    // The next trip's operand takes the registers that this MMA reads.
    if (auto operand =
            dyn_cast_if_present<BlockArgument>(running.mma.getHeld());
        operand && loop && operand.getOwner() == &block &&
        loop.getTiedLoopYieldedValue(operand)->get().getDefiningOp() == op)
      count = i + 1;
  }
  return count;
}

/// The same, so that a ring need not be deeper than shared memory allows.
size_t WaitPlacer::countBeforeHolding(cta::WaitOp wait) {
  size_t count = 0;
  for (auto [i, running] : llvm::enumerate(queue))
    if (!llvm::is_contained(carried, running.mma))
      count = i + 1;
  auto bytes = int64_t(cta::getRing(wait).getSlotBytes());
  slotBytes = std::max(slotBytes, bytes);
  if (count != 0 && policy::canHold(++slots, slotBytes, schedule, target))
    return 0;
  slots = 1;
  slotBytes = bytes;
  return count;
}

static bool isMatrix(Value value) {
  auto type = dyn_cast<RankedTensorType>(cta::getSettledType(value.getType()));
  return type && type.getRank() == 2 &&
         !isa_and_present<arith::ConstantOp, tile::BroadcastOp>(
             value.getDefiningOp());
}

/// Moves ahead of `first` the arithmetic after it that waits for fewer MMAs,
/// unless that would put one more matrix in the registers. Returns the first op
/// that has moved, or null.
Operation *WaitPlacer::hoistEarlierWork(Operation *first) {
  size_t count = countNeeded(first);
  Operation *moved = nullptr;
  DenseSet<Operation *> staying;
  auto keep = [&](Operation *op) {
    for (Operation *user : op->getUsers())
      staying.insert(block.findAncestorOpInBlock(*user));
  };
  keep(first);
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           std::next(first->getIterator()), std::prev(block.end())))) {
    if (!isMemoryEffectFree(&op))
      break;
    if (staying.contains(&op) || countNeeded(&op) >= count ||
        (llvm::any_of(op.getResults(), isMatrix) &&
         llvm::none_of(op.getOperands(), isMatrix))) {
      keep(&op);
      continue;
    }
    op.moveBefore(first);
    moved = moved ? moved : &op;
  }
  return moved;
}

/// Gives the users of `sums` their tiles.
static cta::MmaWaitOp createWait(OpBuilder builder, Location location,
                                 size_t pending, ValueRange sums) {
  auto tiles = llvm::map_to_vector(sums.getTypes(), cta::getSettledType);
  auto wait = cta::MmaWaitOp::create(builder, location, tiles, pending, sums);
  for (auto [sum, tile] : llvm::zip(wait.getInputs(), wait.getResults()))
    Value(sum).replaceAllUsesExcept(tile, wait);
  return wait;
}

void WaitPlacer::settle(size_t count, Block::iterator before) {
  if (count == 0)
    return;
  SmallVector<Value> sums;
  for (Running &running : MutableArrayRef(queue).take_front(count))
    if (running.sum)
      sums.push_back(running.sum);
  cta::MmaWaitOp wait =
      createWait({&block, before}, queue[count - 1].mma.getLoc(),
                 queue.size() - count, sums);
  for (Running &running : MutableArrayRef(queue).take_front(count))
    completions[running.mma].wait = wait;
  queue.erase(queue.begin(), queue.begin() + count);
}

void WaitPlacer::start(cta::MmaOp mma) {
  if (Value acc = mma.getAcc(); acc && tile::isTile(acc.getType()))
    pin(mma.getAccMutable()[0], acc.getType());
  for (Running &running : queue)
    if (running.sum == mma.getAcc())
      running.sum = nullptr;
  queue.push_back({mma, mma.getResult()});
}

void WaitPlacer::run() {
  bool overlaps = policy::overlaps(schedule, target);
  if (loop && overlaps)
    findCarried();
  if (loop)
    carry();
  Block::iterator end =
      block.mightHaveTerminator() ? std::prev(block.end()) : block.end();
  for (Block::iterator next = block.begin(); next != end;) {
    Operation *op = &*next;
    bool nests = op->getNumRegions() != 0 && contains<cta::MmaOp>(op);
    size_t count = nests ? queue.size() : countNeeded(op);
    if (auto wait = dyn_cast<cta::WaitOp>(op))
      count = countBeforeHolding(wait);
    if (count != 0 && loop && !nests && isMemoryEffectFree(op))
      if (Operation *moved = hoistEarlierWork(op)) {
        next = moved->getIterator();
        continue;
      }
    settle(count, next++);
    if (auto mma = dyn_cast<cta::MmaOp>(op))
      start(mma);
    if (!overlaps)
      settle(queue.size(), next);
    if (nests)
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          WaitPlacer(inner, schedule, completions).run();
  }
  settle(queue.size() - carried.size(), end);
  if (carried.empty())
    return;
  auto sums =
      llvm::filter_to_vector(ValueRange(loop.getResults()), [](Value v) {
        return isa<cta::PendingType>(v.getType());
      });
  cta::MmaWaitOp wait =
      createWait({loop->getBlock(), std::next(loop->getIterator())},
                 loop.getLoc(), 0, sums);
  for (cta::MmaOp mma : carried)
    completions[mma].afterLoop = wait;
}

Completions tilewright::placeWaits(tile::GridOp grid,
                                   const tile::Schedule &schedule) {
  Completions completions;
  WaitPlacer(*grid.getBody(), schedule, completions).run();
  return completions;
}
