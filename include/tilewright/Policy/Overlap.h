//===- Overlap.h - How far dots run beside other work -----------*- C++ -*-===//

#ifndef TILEWRIGHT_POLICY_OVERLAP_H
#define TILEWRIGHT_POLICY_OVERLAP_H

#include "tilewright/Policy/RegisterBudget.h"

namespace tilewright::policy {

/// Whether anything may run between the start of an MMA and its wait.
bool overlaps(const tile::Schedule &schedule, const Target &target);

/// Whether consumers may hold `slots` slots of `bytes` each, for the sake of
/// overlap, where one would do.
bool canHold(int64_t slots, int64_t bytes, const tile::Schedule &schedule,
             const Target &target);

/// Whether the vectors of a loop of dots, which loads `bytes` on each trip,
/// share the slots of its operands.
bool vectorsJoinOperands(int64_t bytes, const tile::Schedule &schedule,
                         const Target &target);

/// Whether a team's stores may take `bytes` of shared memory. Loads have their
/// routes.
bool hasRoomToStage(tile::GridOp grid, int64_t bytes);

/// Whether the warpgroups of a team take turns to start those MMAs of `loop`
/// that they compute between.
bool takesTurns(mlir::scf::ForOp loop, const tile::Schedule &schedule);

/// Whether `dot` is quicker with a left operand that its loop never changes in
/// registers, if there is room.
bool keepsLeftInRegisters(tile::DotOp dot);

/// In how many steps along K `dot` runs, so that each step's operand is
/// converted while the step before it multiplies.
int64_t countSteps(tile::DotOp dot, const tile::Schedule &schedule);

/// How much of a tile of `whole` bytes the blocks of a split combine at a time.
int64_t chooseCombiningBytes(tile::GridOp grid, int64_t whole);
/// The same, for one of `tiles` that loops carry while they load `tripBytes`.
int64_t chooseCombiningBytes(int64_t whole, int64_t tripBytes, int64_t tiles,
                             const tile::Schedule &schedule,
                             const Target &target);

/// If `dot` starts from zero on each trip of a loop, and only elementwise ops
/// lead from it to a value that the loop carries, that value. Otherwise null.
mlir::Value findScaledSum(tile::DotOp dot);

/// The shape of the parts in which `dot` runs, one after another in the same
/// registers. It is the dot's own if that fits, or if the dot has no scaled
/// sum.
Position choosePart(tile::DotOp dot, const Registers &registers,
                    const tile::Schedule &schedule);

} // namespace tilewright::policy

#endif // TILEWRIGHT_POLICY_OVERLAP_H
