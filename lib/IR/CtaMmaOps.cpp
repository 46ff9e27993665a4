//===- CtaMmaOps.cpp - Rules of the ops round the tensor cores ------------===//

#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::cta;

static bool isLikeAccumulator(RankedTensorType tile, int64_t warps) {
  return hasLayout(tile) && tile.getRank() == 2 &&
         getLayout(tile) ==
             Layout::product(tile.getDimSize(0), tile.getDimSize(1), warps);
}

LogicalResult MmaOp::verify() {
  auto buffer = dyn_cast<SmemType>(getLhs().getType());
  RankedTensorType result = getTile(),
                   lhs = buffer ? buffer.getTile()
                                : cast<RankedTensorType>(getLhs().getType());
  SmemType rhs = getRhs().getType();
  if (lhs.getRank() != 2 || rhs.isVector() ||
      lhs.getShape()[1] != rhs.getShape()[0] || result.getRank() != 2 ||
      getRow() + result.getDimSize(0) > uint64_t(lhs.getShape()[0]) ||
      getColumn() + result.getDimSize(1) > uint64_t(rhs.getShape()[1]) ||
      (getAcc() && getSettledType(getAcc().getType()) != result))
    return emitError("the shapes do not form a matrix product");
  if (result.getShape() != ArrayRef{lhs.getShape()[0], rhs.getShape()[1]} &&
      (!buffer || Layout::isSwapped(result.getDimSize(0)) ||
       (getRow() | getColumn()) % Target::mmaRows != 0))
    return emitError("a part of a product needs two buffers, and its rows and "
                     "its corner in multiples of 64");
  if (failed(tile::verifyProductTypes(*this, lhs.getElementType(),
                                      rhs.getTile().getElementType(),
                                      result.getElementType())))
    return failure();
  int64_t warps = hasLayout(result) ? getLayout(result).count(Digit::Warp) : 1;
  if (!isLikeAccumulator(result, warps))
    return emitError("the result must have the accumulator layout");
  auto role = (*this)->getParentOfType<RoleOp>();
  int64_t rows = result.getDimSize(Layout::isSwapped(result.getDimSize(0)));
  if (warps % warpsPerGroup != 0 || (role && role.getTeamWarps() != warps) ||
      rows % (warps / warpsPerGroup * Target::mmaRows) != 0 ||
      result.getNumElements() / rows % Target::mmaColumnUnit != 0 ||
      rhs.getShape()[0] * rhs.getElementBytes() % Target::mmaDepthBytes != 0)
    return emitError("the team's warpgroups must share the product evenly, in "
                     "whole instructions");
  bool isFlexible = Target::isFlexibleOperand(rhs.getElementBytes());
  if (!buffer && (!isFlexible || Layout::isSwapped(lhs.getDimSize(0)) ||
                  !isLikeAccumulator(lhs, warps)))
    return emitError("an operand in registers must have 16 bits and the "
                     "accumulator layout");
  if (!isFlexible && (buffer.getContiguous() != 1 || rhs.getContiguous() != 0))
    return emitError("only 16-bit operands may be contiguous along M or N");
  return success();
}

LogicalResult PinOp::verify() {
  if (getSettledType(getType()) != getInput().getType())
    return emitError("the result is the same tile, pending or not");
  return success();
}

bool cta::fitsInTurn(Operation *op) {
  return op->getNumRegions() == 0 &&
         (isMemoryEffectFree(op) ||
          isa<MmaOp, PinOp, ReadOp, WaitOp, AcquireOp, FillOp, CommitOp>(op));
}

LogicalResult TakeCoresOp::verify() {
  Operation *op = (*this)->getNextNode();
  while (op && fitsInTurn(op))
    op = op->getNextNode();
  if (!isa_and_present<PassCoresOp>(op))
    return emitError("a cta.pass_cores must follow, with only MMAs and what "
                     "they need in between");
  auto role = (*this)->getParentOfType<RoleOp>();
  if (role && (role.getTeams() != 1 || role.getWarps() <= warpsPerGroup ||
               role.getWarps() % warpsPerGroup != 0))
    return emitError("turns need one team of two or more warpgroups");
  return success();
}

LogicalResult PassCoresOp::verify() {
  Operation *op = (*this)->getPrevNode();
  while (op && fitsInTurn(op))
    op = op->getPrevNode();
  if (!isa_and_present<TakeCoresOp>(op))
    return emitError("no cta.take_cores has begun this turn");
  return success();
}
