//===- OpKinds.cpp - The kinds of op that passes tell apart ---------------===//

#include "tilewright/IR/Tile.h"

using namespace mlir;
using namespace tilewright;

static bool isExpandedMath(Operation *op) {
  return isa<math::SinOp, math::CosOp, math::Log1pOp, math::ExpM1Op,
             math::PowFOp>(op);
}

bool tile::isElementwise(Operation *op) {
  using namespace arith;
  return isa<AddIOp, SubIOp, MulIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp,
             CeilDivSIOp, FloorDivSIOp, AndIOp, OrIOp, XOrIOp, ShLIOp, ShRSIOp,
             ShRUIOp, MinSIOp, MaxSIOp, MinUIOp, MaxUIOp, CmpIOp>(op) ||
         isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp,
             MaxNumFOp, MinNumFOp, CmpFOp, SelectOp>(op) ||
         isa<ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp,
             FPToSIOp, FPToUIOp, IndexCastOp, IndexCastUIOp, arith::BitcastOp>(
             op) ||
         isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::FloorOp,
             math::RoundEvenOp, math::TruncOp, math::CopySignOp, math::FmaOp,
             math::SqrtOp, math::RsqrtOp, math::ExpOp, math::Exp2Op,
             math::LogOp, math::Log2Op, math::TanhOp, math::ErfOp>(op) ||
         isExpandedMath(op);
}

bool tile::isReplaced(Operation *op) {
  return op->hasTrait<Replaced>() || isExpandedMath(op);
}

bool tile::isObservable(Operation *op) {
  if (!isa_and_present<TileDialect>(op->getDialect()) ||
      op->getNumRegions() != 0)
    return false;
  auto effects = dyn_cast<MemoryEffectOpInterface>(op);
  return !effects || effects.hasEffect<MemoryEffects::Write>();
}

RankedTensorType tile::findTileType(Operation *op) {
  for (TypeRange types :
       {TypeRange(op->getResults()), TypeRange(op->getOperands())})
    for (Type type : types)
      if (isTile(type))
        return cast<RankedTensorType>(type);
  return {};
}
