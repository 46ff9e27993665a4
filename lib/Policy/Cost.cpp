//===- Cost.cpp - How long a setting of a kernel should take --------------===//

#include "tilewright/Policy/Cost.h"

#include "Paces.h"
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
  occupancy = schedule.occupancy ? schedule.occupancy
                                 : guessOccupancy(work, schedule, target);
  for (auto [count, extent] : llvm::zip(work.grid, schedule.cluster))
    grid.push_back(count.dividedBy(extent));
  price(target);
}

Cost Cost::of(tile::KernelOp kernel) {
  return {BlockWork::of(kernel), cta::getSchedule(kernel), Target::of(kernel)};
}

/// Loops that would never end can make any value, even NaN.
static int toTerm(double value) {
  return value < INT_MAX ? int(std::max(std::round(value), 0.0)) : INT_MAX;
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
  double combining = rates.combine * Combining(work, schedule, target).rounds +
                     rates.combinedByte * double(llvm::sum_of(work.carried)) *
                         double(isSplit ? blocks - 1 : 0) / sharers;
  double start = (work.hasDot ? rates.launch : rates.plainLaunch) +
                 (schedule.dynamic == true ? rates.queue : 0) +
                 (hides ? rates.secondTeam + epilogue : 0) +
                 (blocks == 1 ? 0
                  : isSplit   ? rates.split
                              : rates.multicast);
  double item = (work.hasDot ? rates.item : 0) + (hides ? 0 : epilogue);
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
  // A loop that may end early goes half way on average, rounded up.
  if (trips.varies) {
    for (double *time : {&pace, &crowding, &shared})
      *time /= 2;
    item += pace;
    itemCrowding += crowding;
  }
  // Where estimates are rough, another setting has to look clearly better.
  double doubt = isDefault                      ? 1
                 : trip.copied > 0              ? 1.15
                 : work.gathers || !work.hasDot ? 1.05
                                                : 1;
  double ps = 1000 * doubt;
  terms.start = toTerm(ps * start);
  terms.item = toTerm(ps * item);
  terms.trip =
      toTerm(ps * (pace + (blocks > 1 && !isSplit ? rates.inStep : 0)));
  terms.crowding = toTerm(ps * crowding);
  terms.item_crowding = toTerm(ps * itemCrowding);
  terms.longest = trips.varies ? 2 : 0;
  terms.least = toTerm(ps * (hides ? rates.hiddenEpilogue * epilogue : 0));
  terms.shared = toTerm(ps * double(blocks) * shared);
  const Tally &bulk = trip.loaded > 0 ? trip : work.rest;
  double moved = bulk.streamed + (work.hasDot ? 0 : bulk.stored);
  terms.kib = toTerm(ps * 1024 * rates.memoryByte *
                     (1 + rates.runBytes * bulk.runs / std::max(moved, 1.0)));
  // Blocks that start as others end even themselves out.
  terms.uneven =
      schedule.persistent == true ? toTerm(100 * rates.unevenness) : 0;
  terms.held = toTerm(work.reread * double(blocks));
  // The rings keep the last trips for the second loop.
  double kept =
      trip.turns > 0 ? work.reread * countStages(work, schedule, target) : 0;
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
