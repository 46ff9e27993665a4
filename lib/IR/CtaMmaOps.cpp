//===- CtaMmaOps.cpp - Rules of the ops round the tensor cores ------------===//

#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::cta;

std::optional<Division> cta::findDivision(Type type) {
  if (!hasLayout(type))
    return std::nullopt;
  return Division::of(cast<ShapedType>(type).getShape(), getLayout(type));
}

static RankedTensorType getTileOf(Value operand) {
  auto buffer = dyn_cast<SmemType>(operand.getType());
  return buffer ? buffer.getTile() : cast<RankedTensorType>(operand.getType());
}

Division MmaOp::getDivision() { return *findDivision(getTile()); }

Value MmaOp::getHeld() {
  Value left = getOperand(getDivision().getLeftSide());
  return tile::isTile(left.getType()) ? left : Value();
}

Type MmaOp::getOperandElement() { return getTileOf(getLhs()).getElementType(); }

Position MmaOp::getCorner(unsigned side) {
  ArrayRef<int64_t> corner = side == 0 ? getLhsCorner() : getRhsCorner();
  return corner.empty() ? Position(2) : Position(corner);
}

int64_t MmaOp::getBlockDepth() {
  return int64_t(getDepth().value_or(getTileOf(getLhs()).getDimSize(1)));
}

int64_t MmaOp::getOverreach() {
  int64_t bytes = 0;
  for (unsigned side : {0, 1})
    if (auto buffer = dyn_cast<SmemType>(getOperand(side).getType());
        buffer && buffer.getContiguous() != side)
      bytes = std::max(bytes,
                       (getCorner(side)[side] + getDivision().getExtent(side)) *
                               buffer.getSwizzle() -
                           buffer.getPanelBytes());
  return bytes;
}

MmaOp cta::findFurthestReader(tile::KernelOp kernel) {
  MmaOp furthest;
  kernel.walk([&](MmaOp mma) {
    if (mma.getOverreach() > (furthest ? furthest.getOverreach() : 0))
      furthest = mma;
  });
  return furthest;
}

static LogicalResult verifyOperand(MmaOp op, unsigned side) {
  Division division = op.getDivision();
  RankedTensorType tile = getTileOf(op.getOperand(side));
  Position corner = op.getCorner(side), block(2, op.getBlockDepth());
  block[side] = division.shape[side];
  if (!op.getDepth() && tile.getDimSize(1 - side) != op.getBlockDepth())
    return op.emitError("the shapes do not form a matrix product");
  if (failed(tile::verifySlice(op, tile, tile.clone(block), corner, {1, 1})))
    return failure();
  bool isFlexible =
      Target::isFlexibleOperand(tile::getElementBytes(tile.getElementType()));
  auto buffer = dyn_cast<SmemType>(op.getOperand(side).getType());
  if (!buffer) {
    if (!isFlexible || side != division.getLeftSide() ||
        tile.getShape() != ArrayRef(block) || !hasLayout(tile) ||
        getLayout(tile) != division.getLeftLayout(op.getBlockDepth()))
      return op.emitError("an operand in registers must have 16 bits and the "
                          "accumulator layout, and be the tensor cores' left");
    return success();
  }
  if (!isCorner(buffer, corner))
    return op.emitError("a corner must lie at the start of a panel, and on a "
                        "multiple of 8 lines");
  if (buffer.getContiguous() != side &&
      buffer.getSwizzle() < Target::mmaDepthBytes)
    return op.emitError("an operand that is contiguous along K needs a swizzle "
                        "of 32 bytes or more");
  if (buffer.getContiguous() == side &&
      !(isFlexible && division.hasEvenShares(side)))
    return op.emitError("only 16-bit operands may be contiguous along M or N, "
                        "and only where the warpgroups share them evenly");
  return success();
}

LogicalResult MmaOp::verify() {
  RankedTensorType lhs = getTileOf(getLhs()), rhs = getTileOf(getRhs());
  if (lhs.getRank() != 2 || rhs.getRank() != 2 || getTile().getRank() != 2 ||
      (getAcc() && getSettledType(getAcc().getType()) != getTile()))
    return emitError("the shapes do not form a matrix product");
  if (failed(tile::verifyProductTypes(*this, lhs.getElementType(),
                                      rhs.getElementType(),
                                      getTile().getElementType())))
    return failure();
  if (getPrecision() != Precision::AsIs && !lhs.getElementType().isF32())
    return emitError("only f32 operands are rounded or split");
  if (!findDivision(getTile()))
    return emitError("the result must have the accumulator layout");
  if (failed(verifyOperand(*this, 0)) || failed(verifyOperand(*this, 1)))
    return failure();
  auto role = (*this)->getParentOfType<RoleOp>();
  int64_t bytes = getBlockDepth() * tile::getElementBytes(lhs.getElementType());
  if (bytes % Target::mmaDepthBytes != 0 ||
      (role &&
       role.getTeamWarps() != getDivision().getWarpgroups() * warpsPerGroup))
    return emitError("the team's warpgroups must share the product evenly, in "
                     "whole instructions");
  return success();
}

LogicalResult PinOp::verify() {
  if (getSettledType(getType()) != getInput().getType())
    return emitError("the result is the same tile, pending or not");
  return success();
}

bool cta::fitsInTurn(Operation *op) {
  return op->getNumRegions() == 0 &&
         (isMemoryEffectFree(op) || isa<MmaOp, PinOp, ReadOp, WaitOp, AcquireOp,
                                        FillOp, FetchOp, CommitOp>(op));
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
