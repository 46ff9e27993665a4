//===- Dots.h - How each dot takes the tensor cores -------------*- C++ -*-===//

#ifndef TILEWRIGHT_POLICY_DOTS_H
#define TILEWRIGHT_POLICY_DOTS_H

#include "tilewright/Analysis/Operands.h"
#include "tilewright/Analysis/Registers.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Layout/Division.h"

namespace tilewright::policy {

/// The division of a result where neither operand is held in registers.
Division divide(llvm::ArrayRef<int64_t> shape, int64_t warpgroups);

/// The division of a dot: that of its layout, once it has one.
Division divide(tile::DotOp dot, int64_t warpgroups);

/// The same, in a kernel that has been planned.
Division divide(tile::DotOp dot);

/// Whether the tensor cores can take a buffer of the source of `operand` that
/// is contiguous along `axis`.
bool canLieAlong(const Operand &operand, unsigned axis);

/// The operand, 0 or 1, that `dot` should have computed in registers, if any.
std::optional<unsigned> chooseHeldSide(tile::DotOp dot,
                                       const Operands &operands,
                                       const Registers &registers,
                                       const tile::Schedule &schedule);

/// Whether a planned grid has dots, and each wastes some of the tensor cores.
/// Such tiles are never chosen, since larger ones would cost no more.
bool padsEveryDot(tile::GridOp grid);

/// The warpgroups of a team that has `grid`'s dots to do, with no ping-pong.
int64_t chooseWarpgroupsForDots(tile::GridOp grid, tile::Schedule schedule);

} // namespace tilewright::policy

#endif // TILEWRIGHT_POLICY_DOTS_H
