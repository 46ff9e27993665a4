//===- ExpandDots.cpp - Dots that the tensor cores can do -----------------===//

#include "Expansions.h"
#include "tilewright/Target/Target.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

/// Adds zeros along K, up to a whole instruction.
static Value padDepth(ImplicitLocOpBuilder &b, Value operand, unsigned axis) {
  auto type = cast<RankedTensorType>(operand.getType());
  Position whole(type.getShape()), rest = whole;
  whole[axis] = int64_t(llvm::alignTo(
      whole[axis],
      Target::mmaDepthBytes / tile::getElementBytes(type.getElementType())));
  rest[axis] = whole[axis] - rest[axis];
  if (rest[axis] == 0)
    return operand;
  return tile::ConcatOp::create(
      b, type.clone(whole),
      ValueRange{operand, createZero(b, type.clone(rest))}, axis);
}

/// The tensor cores keep too few bits of an fp8 sum to carry it through a loop.
template <typename Op>
static Value multiply(ImplicitLocOpBuilder &b, Op op, Value lhs, Value rhs,
                      Value acc) {
  lhs = padDepth(b, lhs, 1);
  rhs = padDepth(b, rhs, 0);
  bool isApart = !op.getFast() && tile::isFp8(getElementTypeOrSelf(lhs)) &&
                 !matchPattern(acc, m_PosZeroFloat());
  Value dot = tile::DotOp::create(b, acc.getType(), lhs, rhs,
                                  isApart ? createZero(b, acc.getType()) : acc,
                                  op.getFast(), op.getTf32());
  return isApart ? arith::AddFOp::create(b, acc, dot) : dot;
}

Value tilewright::createDot(ImplicitLocOpBuilder &b, tile::DotOp op) {
  return multiply(b, op, op.getLhs(), op.getRhs(), op.getAcc());
}

Value tilewright::createMatmul(ImplicitLocOpBuilder &b, tile::MatmulOp op,
                               Value depth) {
  Value start = arith::ConstantIndexOp::create(b, 0);
  Value step = arith::ConstantIndexOp::create(b, op.getStepAttr().getInt());
  auto loop =
      scf::ForOp::create(b, start, depth, step, createZero(b, op.getType()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBody());

  auto load = [&](unsigned side) -> Value {
    SmallVector<Value> offsets(side ? op.getRhsOffsets() : op.getLhsOffsets());
    uint64_t axis = side ? op.getRhsAxis() : op.getLhsAxis();
    offsets.insert(offsets.begin() + axis, loop.getInductionVar());
    RankedTensorType type = op.getLoadedType(side);
    Value tile = tile::LoadOp::create(b, type, side ? op.getRhs() : op.getLhs(),
                                      offsets, Value(), AffineMapAttr());
    // A dot sums over the left tile's last axis, and the right tile's first.
    if (axis + 1 + side == offsets.size())
      return tile;
    return tile::TransposeOp::create(
        b, type.clone({type.getDimSize(1), type.getDimSize(0)}), tile);
  };
  Value lhs = load(0), rhs = load(1);
  scf::YieldOp::create(b, multiply(b, op, lhs, rhs, loop.getRegionIterArg(0)));
  return loop.getResult(0);
}
