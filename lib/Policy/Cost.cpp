//===- Cost.cpp - How long a setting of a kernel should take --------------===//

#include "tilewright/Policy/Cost.h"

#include "tilewright/IR/Cta.h"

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

Cost::Cost(BlockWork counted, tile::Schedule planned, const Target &target)
    : work(std::move(counted)), schedule(std::move(planned)),
      trips(work.trips.dividedBy(std::max<int64_t>(schedule.split, 1))),
      blocks(schedule.getClusterSize()) {
  for (auto [count, extent] : llvm::zip(work.grid, schedule.cluster))
    grid.push_back(count.dividedBy(extent));
  price(target);
}

std::optional<Cost> Cost::of(tile::KernelOp kernel) {
  tile::Schedule schedule = cta::getSchedule(kernel);
  if (schedule.occupancy == 0 || schedule.persistent != true)
    return std::nullopt;
  std::optional<BlockWork> work = BlockWork::of(kernel);
  if (!work)
    return std::nullopt;
  return Cost(std::move(*work), schedule, Target::of(kernel));
}

static constexpr double otherBytes = 16 << 10;

/// What a block hands to others in a split.
static double countSentBytes(const BlockWork &work,
                             const tile::Schedule &schedule) {
  auto sharers = double(std::min(schedule.split, work.sharers));
  return work.carried * std::min(double(schedule.split - 1) / sharers, 1.0);
}

/// A split takes what four stages leave, and at least a part of a tile.
static double countCombiningBytes(const BlockWork &work,
                                  const tile::Schedule &schedule,
                                  const Target &target) {
  double room = double(target.getSharedBytes(schedule.occupancy)) - otherBytes -
                4 * work.trip.loaded / work.loops;
  return schedule.split > 1
             ? std::min(countSentBytes(work, schedule),
                        std::max(std::floor(room / otherBytes), 1.0) *
                            otherBytes)
             : 0;
}

/// The slots that allocation will give the operands' ring.
static double countStages(const BlockWork &work, const tile::Schedule &schedule,
                          const Target &target) {
  constexpr double most = 8;
  if (schedule.stages)
    return double(schedule.stages);
  double room = double(target.getSharedBytes(schedule.occupancy)) - otherBytes -
                countCombiningBytes(work, schedule, target);
  return std::clamp(std::floor(room * work.loops / work.trip.loaded), 0.5,
                    most);
}

/// The time of a trip, with `crowd` blocks on the SM, and what sets it.
static std::pair<double, StringRef> findPace(const Cost &cost, double crowd,
                                             const Target &target) {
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
  std::pair<double, StringRef> paces[] = {
      {crowd * busy, cores >= beside ? "the tensor cores" : "arithmetic"},
      {inTurn, "a warpgroup's own dots and arithmetic"},
      {crowd * rates.sharedLine * (trip.sharedLines + trip.loaded / 128),
       "shared memory"},
      {rates.box * trip.boxes, "the producer"},
      {crowd * rates.arrivingByte * trip.loaded, "the path from L2"},
      {(rates.latency * work.loops + held) /
           countStages(work, cost.schedule, target),
       "latency"}};
  // Paces that overlap add up to a little over the slowest.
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

static int toTerm(double value) {
  return int(std::min<double>(std::round(value), INT_MAX));
}

void Cost::price(const Target &target) {
  const Rates &rates = target.rates;
  const Tally &trip = work.trip, &rest = work.rest;
  double pace = 0;
  std::tie(pace, limit) = findPace(*this, 1, target);
  auto occupancy = double(schedule.occupancy);
  double crowding =
      occupancy > 1
          ? (findPace(*this, occupancy, target).first - pace) / (occupancy - 1)
          : 0;

  // A second warpgroup shares the arithmetic, but not the path to memory.
  double epilogue = (rates.elementOp * rest.elementOps /
                         double(std::min<int64_t>(schedule.warpgroups, 2)) +
                     rates.epilogueByte * (rest.stored + rest.loaded / 8)) *
                    (work.isSwapped ? rates.swapped : 1);
  // A second team hides all epilogues but the last.
  bool hides = schedule.getTeams() > 1, isSplit = schedule.split > 1;
  auto sharers = double(isSplit ? std::min(blocks, work.sharers) : 1);
  double combining = 0;
  if (isSplit && work.carried > 0)
    combining =
        rates.combine * std::ceil(countSentBytes(work, schedule) /
                                  countCombiningBytes(work, schedule, target)) +
        rates.combinedByte * work.carried * double(blocks - 1) / sharers;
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
  terms.least = toTerm(ps * (hides ? rates.hiddenEpilogue * epilogue : 0));
  terms.shared = toTerm(ps * double(blocks) * shared);
  terms.kib =
      toTerm(ps * 1024 * rates.memoryByte *
             (1 + rates.runBytes * trip.runs / std::max(trip.streamed, 1.0)));
  terms.uneven = toTerm(100 * rates.unevenness);
  terms.held = toTerm(work.reread * double(blocks));
  // The rings keep the last trips for the second loop.
  terms.cache =
      toTerm(rates.cacheBytes + double(rates.sms) * work.reread *
                                    countStages(work, schedule, target));
}

double Cost::estimate(const Problem &problem, const Target &target) const {
  // A cluster cannot span two groups of SMs, so large ones leave some idle.
  int64_t sms = blocks <= 2       ? target.rates.sms
                : blocks % 2 == 0 ? target.rates.sms * 10 / 11
                                  : target.rates.sms * 8 / 9;
  int64_t clusters = sms / blocks * schedule.occupancy;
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
