//===- RegisterBudget.h - What the counts of registers allow ----*- C++ -*-===//

#ifndef TILEWRIGHT_POLICY_REGISTERBUDGET_H
#define TILEWRIGHT_POLICY_REGISTERBUDGET_H

#include "tilewright/Analysis/Registers.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

namespace tilewright::policy {

/// Addresses, counters and cursors.
constexpr int64_t scalarRegisters = 24;

/// The registers that each consumer has for what Registers counts.
int64_t getTileRegisters(const tile::Schedule &schedule, const Target &target);

/// What a dot takes of those, for the operands of one instruction.
int64_t getOperandRegisters(const Target &target);

/// Whether a thread with `registers` in all has room to unroll the steps of an
/// mma.sync dot beside its `sums`.
bool unrollsDot(int64_t sums, int64_t registers);

/// Refuses a dot or an MMA whose widest instruction needs more registers than a
/// thread has at launch. ptxas does so too (C7602), whatever producers give up
/// later, but it may not run until a driver loads the code. `division` is that
/// of one part of the result.
mlir::LogicalResult checkMmaRegisters(mlir::Operation *dot,
                                      const Division &division,
                                      const tile::Schedule &schedule,
                                      bool hasProducer, bool leftInRegisters);

/// Whether that check would pass for so many `columns`, with the left operand
/// in registers.
bool fitsAtLaunch(int64_t columns, const tile::Schedule &schedule,
                  const Target &target);

/// The most registers of accumulator that leave each of two warpgroups room for
/// an epilogue at full speed.
int64_t getRoomyAccumulator(const Target &target);

/// How `blocks` blocks on an SM share their registers between the roles.
RegisterSplit shareRegisters(cta::RoleOp producers, cta::RoleOp consumers,
                             int64_t blocks);

/// The blocks that ptxas should make room for on an SM, or 0 to leave it free.
/// The kernel has its roles and its shared memory.
int64_t chooseOccupancy(tile::KernelOp kernel);

/// Whether such a kernel should do without the `occupancy` that was asked for,
/// which is meant for aligned tensors.
bool givesUpOccupancy(tile::KernelOp kernel);

/// The registers of each consumer of such a kernel.
struct Budget {
  int64_t needed, available;
  /// Whether the producers have given up all that they can.
  bool borrows;

  static Budget of(tile::KernelOp kernel);
  bool fits() const { return needed <= available; }
  bool isTight() const { return borrows || needed >= available; }
};

} // namespace tilewright::policy

#endif // TILEWRIGHT_POLICY_REGISTERBUDGET_H
