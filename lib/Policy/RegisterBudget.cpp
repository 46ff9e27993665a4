//===- RegisterBudget.cpp - What the counts of registers allow ------------===//
//
// The allowances here are for what the lowering and ptxas add to the count.
// Each is about the least at which ptxas 13 spills no more than a few words.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Policy/RegisterBudget.h"

using namespace mlir;
using namespace tilewright;

/// The least that a warp can keep.
static constexpr int64_t fewestRegisters = 24;
/// With mma.sync, the operands of one step.
static constexpr int64_t fragmentRegisters = 16;
/// Where it splits f32, all their parts, and the products of those.
static constexpr int64_t fullF32Registers = 48;
/// From this count on, the tiles take more than all the rest.
static constexpr int64_t largeTileRegisters = 64;
/// A whole chunk of an epilogue, with its loads.
static constexpr int64_t epilogueRegisters = 104;

int64_t policy::getTileRegisters(const tile::Schedule &schedule,
                                 const Target &target) {
  int64_t groups = schedule.warpgroups * schedule.getTeams();
  return target.splitRegisters(groups, schedule.occupancy).consumer -
         scalarRegisters;
}

int64_t policy::getOperandRegisters(const Target &target) {
  return target.hasWgmma ? 0 : fragmentRegisters;
}

bool policy::unrollsDot(int64_t sums, int64_t registers) {
  return sums + scalarRegisters + fragmentRegisters <= registers;
}

int64_t policy::getRoomyAccumulator(const Target &target) {
  return target.splitRegisters(2, 1).consumer - epilogueRegisters;
}

static Registers countRegisters(cta::RoleOp role) {
  return {role, role.getTeamWarps() * warpSize};
}

/// Copies by threads set the kernel's pace, and need registers for their loads,
/// so consumers give up more for them. TMA needs only a few more, for a grid
/// with many axes, and does with fewer where the consumers would spill.
RegisterSplit policy::shareRegisters(cta::RoleOp producers,
                                     cta::RoleOp consumers, int64_t blocks) {
  bool copies = cta::fillsBy(producers, cta::Path::Threads);
  int64_t wanted =
      copies || cta::fillsBy(producers, cta::Path::Async) ? 88 : 56;
  int64_t kept = countRegisters(consumers).countAtDots() +
                 (copies ? 64 : epilogueRegisters);
  const Target &target = Target::of(consumers);
  int64_t groups = int64_t(consumers.getWarps()) / warpsPerGroup;
  RegisterSplit split = target.splitRegisters(groups, blocks);
  for (int64_t count = split.producer; count <= wanted; count += 8)
    if (RegisterSplit other = target.splitRegisters(groups, blocks, count);
        other.consumer >= kept)
      split = other;
  if (!copies &&
      countRegisters(consumers).countMost() + scalarRegisters >= split.consumer)
    if (RegisterSplit other =
            target.splitRegisters(groups, blocks, fewestRegisters);
        other.consumer > split.consumer)
      return other;
  return split;
}

static bool hasAlignedTensors(tile::KernelOp kernel) {
  return llvm::all_of(llvm::seq(kernel.getNumArguments()), [&](unsigned i) {
    return kernel.getFactsOf(i).getWholeRows() &&
           kernel.getFactsOf(i).getAligned();
  });
}

static bool hasContiguousTensors(tile::KernelOp kernel) {
  return llvm::all_of(llvm::seq(kernel.getNumArguments()), [&](unsigned i) {
    return !kernel.getArgument(i).isTensor() ||
           kernel.getFactsOf(i).getContiguous() >= 0;
  });
}

/// Left alone, ptxas takes up to half as much again as the tiles need. Where
/// that alone would keep a second block out, it is told not to. Unaligned
/// tensors take as much again for their addresses, and beside large tiles ptxas
/// would rather spill those than lose a block. With no contiguous axis it does
/// best alone.
int64_t policy::chooseOccupancy(tile::KernelOp kernel) {
  const Target &target = Target::of(kernel);
  int64_t threads = 2 * cta::countThreads(kernel);
  int64_t room = target.getRegistersAtLaunch(threads);
  int64_t count = countRegisters(cta::getConsumers(kernel)).countMost();
  bool fitsTwice =
      threads <= target.threadsPerSm &&
      kernel->getAttrOfType<IntegerAttr>(cta::attr::sharedBytes).getInt() <=
          target.getSharedBytes(2);
  if (!hasAlignedTensors(kernel))
    return count < largeTileRegisters || !hasContiguousTensors(kernel) ? 0
           : fitsTwice && 2 * count <= room                            ? 2
                                                                       : 1;
  return fitsTwice && count + scalarRegisters <= room && count * 3 / 2 > room
             ? 2
             : 0;
}

policy::Budget policy::Budget::of(tile::KernelOp kernel) {
  const Target &target = Target::of(kernel);
  cta::RoleOp consumers = cta::getConsumers(kernel);
  int64_t blocks = std::max<int64_t>(cta::getSchedule(kernel).occupancy, 1);
  auto first = *kernel.getBody()->getOps<cta::RoleOp>().begin();
  int64_t operands = 0;
  consumers.walk([&](cta::MmaOp mma) {
    int64_t byPrecision[] = {getOperandRegisters(target), fragmentRegisters,
                             fullF32Registers};
    operands = std::max(operands, byPrecision[unsigned(mma.getPrecision())]);
  });
  return {countRegisters(consumers).countMost() + scalarRegisters + operands,
          int64_t(consumers.getRegisters().value_or(
              target.getRegistersAtLaunch(cta::countThreads(kernel) * blocks))),
          first.getRegisters() == uint64_t(fewestRegisters)};
}

/// Each element of an unaligned access may need an address of its own.
bool policy::givesUpOccupancy(tile::KernelOp kernel) {
  if (cta::getSchedule(kernel).occupancy <= 1 || hasAlignedTensors(kernel))
    return false;
  Budget budget = Budget::of(kernel);
  return budget.needed * 3 / 2 > budget.available;
}
