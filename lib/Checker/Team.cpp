//===- Team.cpp - Control flow that can stop at any op --------------------===//

#include "Team.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::checker;

Team::Team(Cluster &cluster, int64_t rank, cta::RoleOp role, int64_t number)
    : launch(cluster.launch), cluster(cluster), block(cluster.blocks[rank]),
      rank(rank), role(role), number(number), isOneThread(role.getElected()),
      values(launch.kernel, launch.arguments), agent(cluster.addAgents(3)) {
  enter(*launch.kernel.getBody());
}

Clock Team::publish() {
  Clock known = clock;
  known.raise(agent, time++);
  known.raise(agent + 1, fencedTime);
  known.raise(agent + 2, finishedMmas);
  return known;
}

void Team::fence() { fencedTime = time++; }

Step Team::enter(Block &body) {
  frames.push_back({body.begin(), body.end()});
  return Step::Again;
}

Step Team::run(cta::RoleOp op) {
  int64_t stage = frames.back().stage;
  if (stage == 0 && op->isAncestor(role))
    return enter(*op.getBody());
  return op == role ? leaveRings(stage - 1) : Step::Done;
}

Step Team::run(cta::TileLoopOp op) {
  int64_t stage = frames.back().stage;
  auto teams = int64_t(role.getTeams());
  int64_t item = (stage * teams + number) * launch.clusters + cluster.number;
  point.reset();
  if (Value queue = op.getQueue()) {
    std::optional<int64_t> slot = takeSlot(queue, /*toFill=*/false);
    if (!slot)
      return Step::Blocked;
    item = getRing(queue, block).items[*slot];
    releaseSlot(queue, Clock());
  }
  if (item >= values.getInteger(op.getCount()))
    return Step::Done;
  if (op.getQueue() && stage % teams != number)
    return Step::Again;
  // With `split`, all blocks of a cluster work on one iteration.
  point = item * int64_t(cluster.blocks.size()) +
          (launch.schedule.split > 1 ? 0 : rank);
  values.defineInteger(op.getBody()->getArgument(0), item);
  return enter(*op.getBody());
}

Step Team::run(scf::ForOp op) {
  int64_t stage = frames.back().stage;
  values.assign(op.getRegionIterArgs(), stage == 0
                                            ? ValueRange(op.getInitArgs())
                                            : op.getYieldedValues());
  int64_t lower = values.getInteger(op.getLowerBound());
  int64_t step = values.getInteger(op.getStep());
  uint64_t trip = stage,
           trips = interp::countTrips(
               lower, values.getInteger(op.getUpperBound()), step);
  scf::IfOp guard = cta::findGuard(op);
  if (trip == trips || (guard && !values.getInteger(guard.getCondition()))) {
    values.assign(op.getResults(), op.getRegionIterArgs());
    return Step::Done;
  }
  if (op->hasAttr(cta::attr::backwards))
    trip = trips - 1 - trip;
  values.defineInteger(op.getInductionVar(), int64_t(lower + trip * step));
  return enter(*op.getBody());
}

Step Team::run(scf::IfOp op) {
  int64_t stage = frames.back().stage;
  Block *taken =
      values.getInteger(op.getCondition()) ? op.thenBlock() : op.elseBlock();
  if (taken && stage == 0)
    return enter(*taken);
  if (taken)
    values.assign(op.getResults(), taken->getTerminator()->getOperands());
  return Step::Done;
}

Step Team::define(Operation *op, int64_t integer) {
  values.defineInteger(op->getResult(0), integer);
  return Step::Done;
}

Step Team::passOn(Operation *op) {
  values.assign(op->getResults(), op->getOperands());
  return Step::Done;
}

Step Team::run(cta::BarrierOp) {
  clock = publish();
  return Step::Done;
}

Step Team::run(cta::FenceOp) {
  fence();
  return Step::Done;
}

Step Team::run(cta::AllocOp op) {
  return define(op, op.getOffsetAttr().getInt() + number * op.getTeamStride());
}

Step Team::run(cta::BufferOp op) {
  cta::RingOp ring = cta::getRing(op.getSlot());
  return define(op, ring.getOffsetAttr().getInt() +
                        ring.getSlotBytesAttr().getInt() *
                            values.getInteger(op.getSlot()) +
                        op.getOffsetAttr().getInt());
}

template <typename... Ops>
std::optional<Step> Team::runIfAmong(Operation *op) {
  std::optional<Step> result;
  (void)((isa<Ops>(op) && (result = run(cast<Ops>(op)))) || ...);
  return result;
}

Step Team::dispatch(Operation *op) {
  if (std::optional<Step> result = runIfAmong<scf::ForOp, scf::IfOp,
#define GET_OP_LIST
#include "tilewright/IR/Cta.op.cpp.inc"
                                              >(op))
    return *result;
  return isa<tile::AccessOpInterface>(op) ? runDirect(op)
                                          : toStep(values.run(op));
}

Step Team::step() {
  size_t level = frames.size() - 1;
  Operation *op = getNextOp();
  Step result = dispatch(op);
  if (result == Step::Again)
    ++frames[level].stage;
  if (result == Step::Done) {
    ++frames[level].next;
    frames[level].stage = 0;
  }
  while (!frames.empty() && frames.back().next == frames.back().end)
    frames.pop_back();
  if (isOneThread && result != Step::Blocked)
    clock = publish();
  return result;
}

std::string Team::describeWait() const {
  cta::RoleOp own = role;
  Operation *op = getNextOp();
  return llvm::formatv(
      "warp {0} of block {1} waits {2}",
      own.getFirstAttr().getInt() + number * own.getTeamWarps(),
      cluster.number * int64_t(cluster.blocks.size()) + rank,
      isa<cta::RoleOp>(op)
          ? "for its last slots to be released"
          : llvm::formatv("in this '{0}'", op->getName()).str());
}
