//===- Cost.cpp - How long a setting of a kernel should take --------------===//

#include "tilewright/Policy/Cost.h"

#include "tilewright/Policy/Defaults.h"
#include "tilewright/Policy/Overlap.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;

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

static constexpr double otherBytes = 16 << 10;

static double countSlotBytes(const BlockWork &work) {
  return work.trip.turns > 0 ? work.trip.ringed / work.trip.turns : 0;
}

/// The slots of a ring in a kernel with no dot, where room is not short.
static double countPrefetchStages(const tile::Schedule &schedule) {
  constexpr int64_t usual = 4;
  return double(schedule.stages ? schedule.stages : usual);
}

/// As many blocks as the threads, registers and rings of an SM allow.
static int64_t guessOccupancy(const BlockWork &work,
                              const tile::Schedule &schedule,
                              const Target &target) {
  constexpr int64_t scalarRegisters = 24, most = 16;
  double ringBytes =
      (work.trip.ringed + work.rest.ringed) * countPrefetchStages(schedule);
  int64_t threads =
      schedule.warpgroups * threadsPerGroup + (ringBytes > 0 ? warpSize : 0);
  auto registers = int64_t(llvm::alignTo(work.registers + scalarRegisters, 8));
  int64_t blocks = std::min({most, target.threadsPerSm / threads,
                             target.registersPerSm / threads / registers});
  while (blocks > 1 && double(target.getSharedBytes(blocks)) < ringBytes)
    --blocks;
  return std::max<int64_t>(blocks, 1);
}

Cost::Cost(BlockWork counted, tile::Schedule planned, const Target &target)
    : work(std::move(counted)), schedule(std::move(planned)),
      trips(work.trips.dividedBy(std::max<int64_t>(schedule.split, 1))),
      blocks(schedule.getClusterSize()),
      occupancy(schedule.occupancy ? schedule.occupancy
                                   : guessOccupancy(work, schedule, target)) {
  for (auto [count, extent] : llvm::zip(work.grid, schedule.cluster))
    grid.push_back(count.dividedBy(extent));
  price(target);
}

Cost Cost::of(tile::KernelOp kernel) {
  return {BlockWork::of(kernel), cta::getSchedule(kernel), Target::of(kernel)};
}

namespace {
/// How the blocks of a split hand their results to each other.
struct Combining {
  double bufferBytes = 0, rounds = 0;

  Combining(const Cost &cost, const Target &target);
};
} // namespace

Combining::Combining(const Cost &cost, const Target &target) {
  const tile::Schedule &schedule = cost.schedule;
  if (schedule.split <= 1)
    return;
  constexpr int64_t mostInVector = 4 << 10;
  int64_t sharers = std::min(schedule.split, cost.work.sharers);
  int64_t tiles = llvm::count_if(
      cost.work.carried, [](int64_t bytes) { return bytes > mostInVector; });
  for (int64_t bytes : cost.work.carried) {
    int64_t sent = bytes * std::min(schedule.split - 1, sharers) / sharers;
    int64_t buffer = policy::chooseCombiningBytes(
        sent, int64_t(countSlotBytes(cost.work)), tiles, schedule, target);
    bufferBytes += double(buffer);
    rounds +=
        double(llvm::divideCeilSigned(sent, std::max<int64_t>(buffer, 1)));
  }
}

/// The slots that allocation will give the loops' rings.
static double countStages(const Cost &cost, const Target &target) {
  constexpr double most = 8;
  if (cost.schedule.stages || !cost.work.hasDot)
    return countPrefetchStages(cost.schedule);
  double room = double(target.getSharedBytes(cost.occupancy)) - otherBytes -
                Combining(cost, target).bufferBytes;
  return std::clamp(std::floor(room / std::max(countSlotBytes(cost.work), 1.0)),
                    0.5, most);
}

using Pace = std::pair<double, StringRef>;

/// Paces that overlap add up to a little over the slowest.
static Pace overlap(ArrayRef<Pace> paces) {
  constexpr int squarings = 4;
  double sum = 0;
  for (double time : llvm::make_first_range(paces)) {
    for (int i = 0; i < squarings; ++i)
      time *= time;
    sum += time;
  }
  for (int i = 0; i < squarings; ++i)
    sum = std::sqrt(sum);
  return {sum, llvm::max_element(paces)->second};
}

/// The time of `tally` in a kernel with no dot, with `crowd` blocks on the SM,
/// and what sets it. Only the other blocks fill a block's waits.
static Pace findPlainPace(const Cost &cost, const Tally &tally, double crowd,
                          const Target &target) {
  const Rates &rates = target.rates;
  auto warpgroups = double(cost.schedule.warpgroups);
  double issued = rates.plainOp * tally.elementOps + rates.line * tally.lines +
                  warpgroups * (rates.pass * tally.passes +
                                rates.exchange * tally.exchanged);
  double own = rates.stall * tally.stalls + rates.reduction * tally.reductions +
               rates.turn * tally.turns +
               issued * (1 + rates.lonely / warpgroups);
  return overlap(
      {{crowd * issued, "arithmetic"},
       {own, "a block's own waits"},
       {rates.box * tally.boxes, "the producer"},
       {crowd * rates.arrivingByte * tally.loaded, "the path from L2"},
       {(rates.latency * tally.turns + own) / countStages(cost, target),
        "latency"}});
}

/// The same for a trip of any kernel.
static Pace findPace(const Cost &cost, double crowd, const Target &target) {
  if (!cost.work.hasDot)
    return findPlainPace(cost, cost.work.trip, crowd, target);
  const Rates &rates = target.rates;
  const BlockWork &work = cost.work;
  const Tally &trip = work.trip;
  auto warpgroups = double(cost.schedule.warpgroups);
  bool multiplies = trip.mmaClocks > 0;
  // While one warp reads for mma.sync, only other warpgroups can multiply.
  double cores =
      rates.mmaClock * trip.mmaClocks + rates.mmaStart * trip.mmaStarts +
      (target.hasWgmma ? 0 : rates.sharedLine * trip.sharedLines / warpgroups);
  double arithmetic = rates.elementOp * trip.elementOps;
  double beside =
      rates.besideCores * arithmetic + rates.heldStart * trip.heldStarts;
  double busy = work.meetsEachTrip ? cores + arithmetic + rates.wait
                : multiplies && target.hasWgmma ? std::hypot(cores, beside)
                                                : cores + arithmetic;
  // Two warpgroups never quite fill each other's gaps.
  busy += work.usesResults && warpgroups * crowd < 3 ? rates.wait : 0;
  double inTurn =
      work.waitsEachTrip
          ? (cores + rates.alone * arithmetic) / warpgroups + rates.wait
          : 0;
  // A wgmma holds its slot into the next trip.
  double held =
      multiplies && target.hasWgmma && !work.waitsEachTrip ? 2 * busy : busy;
  inTurn += trip.stalls > 0 ? rates.stall * trip.stalls + busy : 0;
  double latency = rates.latency * (work.gathers ? rates.gathered : 1);
  return overlap(
      {{crowd * busy, cores >= beside ? "the tensor cores" : "arithmetic"},
       {inTurn, "a warpgroup's own dots and arithmetic"},
       {crowd * rates.sharedLine * (trip.sharedLines + trip.loaded / 128),
        "shared memory"},
       {rates.box * trip.boxes + rates.copiedElement * trip.copied,
        "the producer"},
       {crowd * rates.arrivingByte * trip.loaded, "the path from L2"},
       {(latency * trip.turns + held) / countStages(cost, target), "latency"}});
}

/// The time of what a work item does outside its loops.
static double timeRest(const Cost &cost, double crowd, const Target &target) {
  const Rates &rates = target.rates;
  const Tally &rest = cost.work.rest;
  if (!cost.work.hasDot)
    return findPlainPace(cost, rest, crowd, target).first;
  // A second warpgroup shares the arithmetic, but not the path to memory.
  double bytes =
      rest.stored + rates.scattered * rest.scattered + rest.loaded / 8;
  return (rates.elementOp * rest.elementOps /
              double(std::min<int64_t>(cost.schedule.warpgroups, 2)) +
          rates.epilogueByte * bytes) *
             (cost.work.isSwapped ? rates.swapped : 1) +
         crowd * rates.mmaClock * rest.mmaClocks;
}

static int toTerm(double value) {
  return int(std::min<double>(std::round(value), INT_MAX));
}

void Cost::price(const Target &target) {
  const Rates &rates = target.rates;
  const Tally &trip = work.trip;
  double pace = 0, epilogue = timeRest(*this, 1, target);
  std::tie(pace, limit) = findPace(*this, 1, target);
  auto crowd = double(occupancy);
  double others = std::max(crowd - 1, 1.0);
  double crowding = (findPace(*this, crowd, target).first - pace) / others;
  double itemCrowding = (timeRest(*this, crowd, target) - epilogue) / others;
  // A second team hides all epilogues but the last.
  bool hides = schedule.getTeams() > 1, isSplit = schedule.split > 1;
  auto sharers = double(isSplit ? std::min(blocks, work.sharers) : 1);
  double combining = rates.combine * Combining(*this, target).rounds +
                     rates.combinedByte * double(llvm::sum_of(work.carried)) *
                         double(isSplit ? blocks - 1 : 0) / sharers;
  double start = rates.launch + (hides ? rates.secondTeam + epilogue : 0) +
                 (blocks == 1 ? 0
                  : isSplit   ? rates.split
                              : rates.multicast);
  double item = rates.item + (hides ? 0 : epilogue);
  // The estimate takes every grid point to be shared. With `tail`, the blocks
  // end most of them side by side, and combine once.
  if (schedule.tail == true) {
    item /= double(blocks);
    start += combining + item / sharers;
  } else {
    item += combining - (epilogue - epilogue / sharers);
  }

  double saved[2] = {};
  for (auto [bytes, common, extent] :
       llvm::zip(llvm::reverse(saved), llvm::reverse(trip.common),
                 llvm::reverse(schedule.cluster)))
    bytes = common * (1 - 1 / double(extent));
  double shared = rates.sharedClock * trip.mmaClocks +
                  rates.sharedRead * trip.sharedLines +
                  rates.loadedByte * (trip.loaded - saved[0] - saved[1]) +
                  rates.streamedByte * std::max(trip.streamed - saved[0], 0.0);
  constexpr double ps = 1000;
  terms.start = toTerm(ps * start);
  terms.item = toTerm(ps * item);
  terms.trip =
      toTerm(ps * (pace + (blocks > 1 && !isSplit ? rates.inStep : 0)));
  terms.crowding = toTerm(ps * crowding);
  terms.item_crowding = toTerm(ps * itemCrowding);
  terms.least = toTerm(ps * (hides ? rates.hiddenEpilogue * epilogue : 0));
  terms.shared = toTerm(ps * double(blocks) * shared);
  const Tally &bulk = trip.loaded > 0 ? trip : work.rest;
  double moved = bulk.streamed + (work.hasDot ? 0 : bulk.stored);
  terms.kib = toTerm(ps * 1024 * rates.memoryByte *
                     (1 + rates.runBytes * bulk.runs / std::max(moved, 1.0)));
  terms.uneven = toTerm(100 * rates.unevenness);
  terms.held = toTerm(work.reread * double(blocks));
  // The rings keep the last trips for the second loop.
  double kept = trip.turns > 0 ? work.reread * countStages(*this, target) : 0;
  terms.cache = toTerm(rates.cacheBytes + double(rates.sms) * kept);
}

double Cost::estimate(const Problem &problem, const Target &target) const {
  // A cluster cannot span two groups of SMs, so large ones leave some idle.
  int64_t sms = blocks <= 2       ? target.rates.sms
                : blocks % 2 == 0 ? target.rates.sms * 10 / 11
                                  : target.rates.sms * 8 / 9;
  int64_t clusters = sms / blocks * occupancy;
  if (problem.smBudget)
    clusters = std::min(clusters, problem.smBudget / blocks);
  Workload load = {1,
                   trips.evaluate(problem.dims),
                   clusters,
                   blocks,
                   problem.bytes,
                   llvm::divideCeilSigned(clusters * blocks, target.rates.sms)};
  for (Count count : grid)
    if (llvm::MulOverflow(load.items, count.evaluate(problem.dims), load.items))
      return INFINITY;
  return load.clusters == 0 ? INFINITY : twi_estimate(&terms, &load) / 1e6;
}
