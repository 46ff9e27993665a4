//===- Cost.cpp - How long a setting of a kernel should take --------------===//

#include "tilewright/Policy/Cost.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Offsets.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Dots.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;

/// What allocation leaves beside the operands' ring, and the most slots that it
/// gives one.
static constexpr double otherSharedBytes = 16 << 10, mostStages = 8;
/// A `math` op, or a division, as a number of simple ones.
static constexpr double slowOp = 4;
/// Paces that overlap add up by this norm: to a little over the slowest.
static constexpr double paceNorm = 16;
/// The most that one SM takes in, in a nanosecond.
static constexpr double bytesIntoSm = 167;
/// In a loop that waits for its dots on each trip, the nanoseconds for which
/// the tensor cores then idle, for each warpgroup that is missing from three.
static constexpr double idleAfterWait = 70;
/// What Hopper's mma.sync makes of the rate of its wgmma.
static constexpr double syncRate = 0.6;
/// A swapped dot leaves its result transposed, which is slower to store.
static constexpr double swappedEpilogue = 2;

int64_t Count::evaluate(ArrayRef<int64_t> dims) const {
  return llvm::divideCeilSigned(dim ? dims[*dim] : constant, step);
}

Problem Problem::of(tile::KernelOp kernel, ArrayRef<int64_t> dims) {
  Problem problem{SmallVector<int64_t>(dims)};
  for (auto argument : kernel.getSignature().getAsRange<tile::ArgumentAttr>()) {
    if (!argument.isTensor())
      continue;
    double bytes = tile::getElementBytes(argument.getElementType());
    for (AffineExpr size : argument.getShape().getValue().getResults())
      bytes *= double(tile::evaluateSize(size, dims).value_or(0));
    problem.bytes += bytes;
  }
  return problem;
}

static std::optional<Count> getCount(Value bound, int64_t step,
                                     tile::KernelOp kernel) {
  AffineExpr size = getHostSize(bound, kernel);
  if (!size || !llvm::isInt<32>(step))
    return std::nullopt;
  if (auto dim = dyn_cast<AffineSymbolExpr>(size))
    return Count{dim.getPosition(), 0, step};
  return Count{std::nullopt, cast<AffineConstantExpr>(size).getValue(), step};
}

static std::optional<Count> countTrips(scf::ForOp loop, int64_t split,
                                       tile::KernelOp kernel) {
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  if (!step || !llvm::isInt<32>(*step) ||
      !isConstantIntValue(loop.getLowerBound(), 0))
    return std::nullopt;
  return getCount(loop.getUpperBound(), *step * split, kernel);
}

static double getBytes(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return double(tile ? tile.getNumElements() : 1) *
         tile::getElementBytes(getElementTypeOrSelf(type));
}

/// A loop in a branch beside the main loops is taken for a rare way out.
static bool isRare(Region &arm) {
  return isa<scf::IfOp>(arm.getParentOp()) &&
         isa<tile::GridOp>(arm.getParentOp()->getParentOp()) &&
         !arm.getOps<scf::ForOp>().empty();
}

/// Either arm of a branch counts half, unless it is rare.
static void add(Tally &tally, Operation *op, const Dependents &ofLastIndex,
                double weight = 1) {
  for (Region &region : op->getRegions())
    if (!isRare(region))
      for (Operation &inner : region.getOps())
        add(tally, &inner, ofLastIndex,
            isa<scf::IfOp>(op) ? weight / 2 : weight);
  if (auto dot = dyn_cast<tile::DotOp>(op)) {
    Division division = policy::divide(dot);
    auto columns = double(division.getColumns());
    double instructions =
        weight * getBytes(dot.getLhs().getType()) *
        double(division.getRows() * division.across) /
        double(division.shape[0] * Target::mmaDepthBytes * Target::mmaRows);
    tally.mmaStarts += instructions;
    double passes = !needsFullF32(dot)        ? 1
                    : Target::of(op).hasWgmma ? 3 / syncRate
                                              : 3;
    tally.mmaClocks += passes * instructions * columns / 2;
    // With mma.sync, each warp reads the right operand for itself, but only
    // once for all its rows.
    double reads =
        Target::of(op).hasWgmma
            ? 1
            : double(division.down * warpsPerGroup * Target::mmaRows) /
                  double(division.getRows());
    tally.sharedLines += instructions * (Target::mmaRows + reads * columns) / 4;
  } else if (std::optional<Access> access = Access::of(op)) {
    double bytes = weight * getBytes(access->getType());
    (access->isStore() ? tally.stored : tally.loaded) += bytes;
    if (!access->isStore() && ofLastIndex.reach(op))
      tally.streamed += bytes;
  } else if ((tile::isElementwise(op) || isa<tile::ReduceOp>(op)) &&
             op->getNumOperands() != 0) {
    bool isSlow = isa<arith::DivFOp, math::ExpOp, math::Exp2Op, math::LogOp,
                      math::Log2Op, math::TanhOp, math::ErfOp>(op);
    if (auto tile =
            dyn_cast<RankedTensorType>(op->getOperands().back().getType()))
      tally.elementOps +=
          weight * double(tile.getNumElements()) * (isSlow ? slowOp : 1);
  }
}

/// Whether the producer can fetch the load with an asynchronous copy.
static bool isFetchedAhead(tile::LoadOp load, const Operands &operands) {
  Access access(load);
  if (access.findAsyncObstacle() || load.getPad())
    return false;
  if (operands.getAll().empty())
    return load->hasAttr(cta::attr::prefetch);
  const Operand *operand = operands.find(load);
  return !operand ||
         policy::canLieAlong(*operand, access.getContiguousAxis().value_or(0));
}

/// The bytes of one trip that an earlier loop has already read.
static double countRereads(ArrayRef<scf::ForOp> loops) {
  DenseSet<unsigned> earlier;
  double bytes = 0;
  for (scf::ForOp loop : loops) {
    SmallVector<unsigned> own;
    loop.walk([&](tile::LoadOp load) {
      own.push_back(Access(load).getTensor().index);
      bytes += earlier.contains(own.back()) ? getBytes(load.getType()) : 0;
    });
    earlier.insert_range(own);
  }
  return bytes;
}

static BlockWork tallyWork(tile::GridOp grid, ArrayRef<scf::ForOp> loops,
                           const tile::Schedule &schedule) {
  BlockWork work;
  Dependents ofLastIndex(grid, grid.getBody()->getArguments().back());
  for (Operation &op : *grid.getBody())
    add(llvm::is_contained(loops, &op) ? work.trip : work.rest, &op,
        ofLastIndex);
  grid.walk([&](tile::DotOp dot) {
    work.isSwapped |= policy::divide(dot).isSwapped;
    work.waitsEachTrip |=
        Target::of(dot).hasWgmma && isa<scf::ForOp>(dot->getParentOp()) &&
        !llvm::all_of(dot->getUsers(),
                      llvm::IsaPred<scf::YieldOp, tile::DotOp>);
  });
  work.readsOperands = !Target::of(grid).hasWgmma;
  work.isSplit = schedule.split > 1;
  for (scf::ForOp loop : loops)
    for (Type type : loop.getResultTypes())
      work.combined += work.isSplit ? getBytes(type) : 0;
  work.loops = double(loops.size());
  double room =
      double(Target::of(grid).sharedBytes) - otherSharedBytes - work.combined;
  double fitting = std::floor(room / (work.trip.loaded / work.loops));
  work.stages =
      schedule.stages ? double(schedule.stages) : std::min(fitting, mostStages);
  work.reread = countRereads(loops);
  work.warpgroups = schedule.warpgroups;
  work.sharers = schedule.cluster.back();
  work.teams = schedule.getTeams();
  return work;
}

static int toTerm(double value) {
  return int(std::min<double>(std::round(value), INT_MAX));
}

void Cost::price(const Rates &rates) {
  const Tally &trip = work.trip, &rest = work.rest;
  bool multiplies = trip.mmaClocks > 0;
  // While one warp reads, only those of the other warpgroups can multiply.
  double stalls = work.readsOperands ? rates.sharedLine * trip.sharedLines /
                                           double(work.warpgroups)
                                     : 0;
  double busy = rates.mmaClock * trip.mmaClocks +
                rates.mmaStart * trip.mmaStarts + stalls +
                rates.elementOp * trip.elementOps;
  if (work.waitsEachTrip)
    busy += idleAfterWait * double(std::max<int64_t>(3 - work.warpgroups, 0));
  // A wgmma holds its slot into the next trip.
  double held = multiplies && !work.readsOperands ? 2 * busy : busy;
  std::pair<double, StringRef> paces[] = {
      {busy, multiplies ? "the tensor cores" : "arithmetic"},
      {rates.sharedLine * (trip.sharedLines + trip.loaded / 128),
       "shared memory"},
      {(rates.latency * work.loops + held) / std::max(work.stages, 0.5),
       "latency"}};
  double powers = 0;
  for (auto [time, name] : paces)
    powers += std::pow(time, paceNorm);
  double pace = std::pow(powers, 1 / paceNorm);
  limit = llvm::max_element(paces)->second;
  if (double arrival = trip.loaded / bytesIntoSm; arrival > pace) {
    pace = arrival;
    limit = "the path from L2";
  }

  // A second warpgroup shares the arithmetic, but not the path to memory.
  double epilogue = (rates.elementOp * rest.elementOps /
                         double(std::min<int64_t>(work.warpgroups, 2)) +
                     rates.epilogueByte * (rest.stored + rest.loaded / 8)) *
                    (work.isSwapped ? swappedEpilogue : 1);
  // A second team hides all epilogues but the last.
  bool hides = work.teams > 1;
  double combining = work.isSplit
                         ? rates.combine + rates.combinedByte * work.combined *
                                               double(blocks - 1)
                         : 0;
  constexpr double ps = 1000;
  double start = rates.launch + (hides ? rates.secondTeam + epilogue : 0) +
                 (work.isSplit && multiplies ? rates.splitProduct : 0) +
                 (work.sharers > 1 ? rates.multicast : 0);
  double fetched =
      (trip.loaded - trip.streamed) / double(work.sharers) + trip.streamed;
  terms.start = toTerm(ps * start);
  terms.item = toTerm(ps * (rates.item + combining + (hides ? 0 : epilogue)));
  terms.trip = toTerm(ps * pace);
  terms.least = toTerm(ps * (hides ? epilogue / 2 : 0));
  terms.shared =
      toTerm(ps * double(blocks) *
             (rates.sharedClock * trip.mmaClocks + rates.loadedByte * fetched +
              rates.streamedByte * trip.streamed));
  terms.kib = toTerm(ps * 1024 * rates.memoryByte);
  terms.uneven = toTerm(100 * rates.unevenness);
  terms.held = toTerm(work.reread * double(blocks));
  terms.cache = toTerm(rates.cacheBytes);
}

std::optional<Cost> Cost::of(tile::KernelOp kernel) {
  tile::GridOp grid = *kernel.getBody()->getOps<tile::GridOp>().begin();
  tile::Schedule schedule = cta::getSchedule(kernel);
  if (schedule.occupancy != 1 || schedule.persistent != true)
    return std::nullopt;
  Cost cost;
  cost.blocks = schedule.getClusterSize();
  for (auto [bound, step, blocks] :
       llvm::zip(grid.getBounds(), grid.getSteps(), schedule.cluster)) {
    std::optional<Count> count = getCount(bound, step * blocks, kernel);
    if (!count)
      return std::nullopt;
    cost.grid.push_back(*count);
  }

  // Every usual loop has to be at the top of the grid's body, and equally long.
  SmallVector<scf::ForOp> loops;
  Operands operands(grid);
  bool isKnown = true, loads = false;
  grid.walk([&](scf::ForOp loop) {
    if (isRare(*loop->getParentRegion()) || loop->hasAttr(cta::attr::internal))
      return;
    std::optional<Count> trips =
        countTrips(loop, std::max<int64_t>(schedule.split, 1), kernel);
    auto tie = [](Count c) { return std::tuple(c.dim, c.constant, c.step); };
    isKnown &= trips && loop->getParentOp() == grid &&
               (loops.empty() || tie(*trips) == tie(cost.trips));
    cost.trips = trips.value_or(Count());
    loops.push_back(loop);
    loop.walk([&](tile::LoadOp load) {
      loads = true;
      isKnown &=
          load.getType().getRank() == 1 || isFetchedAhead(load, operands);
    });
  });
  if (!isKnown || !loads)
    return std::nullopt;
  cost.work = tallyWork(grid, loops, schedule);
  cost.price(Target::of(grid).rates);
  return cost;
}

double Cost::estimate(const Problem &problem, const Target &target) const {
  // A cluster cannot span two groups of SMs, so large ones leave some idle.
  int64_t sms = blocks > 2 ? target.rates.sms * 10 / 11 : target.rates.sms;
  if (problem.smBudget)
    sms = std::min(sms, problem.smBudget);
  Workload load = {1, trips.evaluate(problem.dims), sms / blocks, blocks,
                   problem.bytes};
  for (Count count : grid)
    if (llvm::MulOverflow(load.items, count.evaluate(problem.dims), load.items))
      return INFINITY;
  return load.clusters == 0 ? INFINITY : twi_estimate(&terms, &load) / 1e6;
}
