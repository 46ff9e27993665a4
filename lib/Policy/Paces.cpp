//===- Paces.cpp - How quickly one SM gets through its work ---------------===//

#include "Paces.h"

#include "tilewright/Policy/Overlap.h"
#include "tilewright/Policy/RegisterBudget.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;

static double countSlotBytes(const BlockWork &work) {
  return work.trip.turns > 0 ? work.trip.ringed / work.trip.turns : 0;
}

Combining::Combining(const BlockWork &work, const tile::Schedule &schedule,
                     const Target &target) {
  if (schedule.split <= 1)
    return;
  constexpr int64_t mostInVector = 4 << 10;
  int64_t sharers = std::min(schedule.split, work.sharers);
  int64_t tiles = llvm::count_if(
      work.carried, [](int64_t bytes) { return bytes > mostInVector; });
  for (int64_t bytes : work.carried) {
    int64_t sent = bytes * std::min(schedule.split - 1, sharers) / sharers;
    int64_t buffer = policy::chooseCombiningBytes(
        sent, int64_t(countSlotBytes(work)), tiles, schedule, target);
    bufferBytes += double(buffer);
    rounds +=
        double(llvm::divideCeilSigned(sent, std::max<int64_t>(buffer, 1)));
  }
}

double tilewright::countStages(const BlockWork &work,
                               const tile::Schedule &schedule,
                               const Target &target) {
  constexpr double most = 8, stagingBytes = 16 << 10;
  if (schedule.stages)
    return double(schedule.stages);
  double room = double(target.getSharedBytes(schedule.occupancy)) -
                (work.hasDot ? stagingBytes : 0) -
                Combining(work, schedule, target).bufferBytes;
  return std::clamp(std::floor(room / std::max(countSlotBytes(work), 1.0)), 0.5,
                    most);
}

int64_t tilewright::guessOccupancy(const BlockWork &work,
                                   const tile::Schedule &schedule,
                                   const Target &target) {
  constexpr int64_t most = 16, prefetchDepth = 4;
  double ringBytes =
      countSlotBytes(work) * countStages(work, schedule, target) +
      work.rest.ringed * prefetchDepth;
  int64_t threads =
      schedule.warpgroups * threadsPerGroup + (ringBytes > 0 ? warpSize : 0);
  auto registers =
      int64_t(llvm::alignTo(work.registers + policy::scalarRegisters, 8));
  int64_t blocks = std::min({most, target.threadsPerSm / threads,
                             target.registersPerSm / threads / registers});
  while (blocks > 1 && double(target.getSharedBytes(blocks)) < ringBytes)
    --blocks;
  return std::max<int64_t>(blocks, 1);
}

/// Paces that overlap add up to a little over the slowest, and to more with
/// fewer `squarings`.
static Pace overlap(int squarings, ArrayRef<Pace> paces) {
  auto [slowest, cause] = *llvm::max_element(paces);
  double sum = 0;
  for (double time : llvm::make_first_range(paces)) {
    time = time < slowest ? time / slowest : 1;
    for (int i = 0; i < squarings; ++i)
      time *= time;
    sum += time;
  }
  for (int i = 0; i < squarings; ++i)
    sum = std::sqrt(sum);
  return {sum * slowest, cause};
}

/// With no dot, it is the other blocks that fill a block's waits, by chance.
static Pace findPlainPace(const Cost &cost, const Tally &tally, double crowd,
                          double startTime, const Target &target) {
  const Rates &rates = target.rates;
  auto warpgroups = double(cost.schedule.warpgroups);
  double issued = rates.plainOp * tally.elementOps + rates.line * tally.lines +
                  warpgroups * (rates.pass * tally.passes +
                                rates.exchange * tally.exchanged);
  double own = rates.stall * tally.stalls + rates.reduction * tally.reductions +
               rates.turn * tally.turns + issued * rates.lonely / warpgroups;
  return overlap(
      /*squarings=*/2,
      {{crowd * issued, "arithmetic"},
       {own, "a block's own waits"},
       {crowd * startTime, "the start of blocks"},
       {crowd * rates.plainBox * tally.boxes, "the producer"},
       {crowd * rates.arrivingByte * tally.loaded, "the path from L2"},
       {rates.latency * tally.turns /
            countStages(cost.work, cost.schedule, target),
        "latency"}});
}

/// Threads wait for each batch of their loads. A batch is as large as the
/// registers that the consumers leave them.
static double timeCopies(const Cost &cost, const Target &target) {
  constexpr int64_t besideSums = 64, reserved = 40, least = 8, most = 48;
  int64_t groups = cost.schedule.warpgroups * cost.schedule.getTeams();
  RegisterSplit split = target.splitRegisters(groups, cost.occupancy);
  int64_t spare = split.producer - reserved +
                  groups * (split.consumer - cost.work.registers - besideSums);
  return target.rates.copy + target.rates.copiedLine * cost.work.trip.copied *
                                 most / double(std::clamp(spare, least, most));
}

Pace tilewright::findPace(const Cost &cost, double crowd,
                          const Target &target) {
  const Rates &rates = target.rates;
  const BlockWork &work = cost.work;
  const Tally &trip = work.trip;
  if (!work.hasDot)
    return findPlainPace(cost, trip, crowd, /*startTime=*/0, target);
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
  busy += rates.crossing * trip.exchanged;
  // Two warpgroups never quite fill each other's gaps.
  busy += work.usesResults && warpgroups * crowd < 3 ? rates.wait : 0;
  double inTurn =
      work.waitsEachTrip
          ? (cores + rates.alone * arithmetic) / warpgroups + rates.wait
          : 0;
  if (trip.stalls > 0)
    inTurn = rates.latency * trip.stalls + std::max(inTurn, busy);
  // A wgmma holds its slot into the next trip.
  double held =
      multiplies && target.hasWgmma && !work.waitsEachTrip ? 2 * busy : busy;
  double copying = trip.copied > 0 ? timeCopies(cost, target) : 0;
  // With two slots, the dots hold one until the other is full.
  double stages = countStages(work, cost.schedule, target);
  copying += copying > 0 && stages < 3 ? busy : 0;
  double latency = rates.latency * (work.gathers ? rates.gathered : 1);
  return overlap(
      /*squarings=*/4,
      {{crowd * busy, cores >= beside ? "the tensor cores" : "arithmetic"},
       {inTurn, "a warpgroup's own dots and arithmetic"},
       {crowd * rates.sharedLine * (trip.sharedLines + trip.loaded / 128),
        "shared memory"},
       {rates.box * trip.boxes + copying, "the producer"},
       {crowd * rates.arrivingByte * trip.loaded, "the path from L2"},
       {(latency * trip.turns + held) / stages, "latency"}});
}

double tilewright::timeRest(const Cost &cost, double crowd,
                            const Target &target) {
  const Rates &rates = target.rates;
  const Tally &rest = cost.work.rest;
  if (!cost.work.hasDot) {
    double start = cost.schedule.persistent == true ? 0 : rates.block;
    return findPlainPace(cost, rest, crowd, start, target).first;
  }
  // A second warpgroup shares the arithmetic, but not the path to memory.
  double bytes =
      rest.stored + rates.scattered * rest.scattered + rest.loaded / 8;
  return (rates.elementOp * rest.elementOps /
              double(std::min<int64_t>(cost.schedule.warpgroups, 2)) +
          rates.epilogueByte * bytes) *
             (cost.work.isSwapped ? rates.swapped : 1) +
         crowd * rates.mmaClock * rest.mmaClocks;
}
