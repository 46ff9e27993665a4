//===- Protect.cpp - Hide ops that upstream reads otherwise ---------------===//
// Expects: a module as a user writes it.
// Ensures: upstream's passes see only ops on whose results they agree with
// docs/arithmetic.md. The others are tile.protected, until tile-inline.
//===----------------------------------------------------------------------===//

#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_PROTECTPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct ProtectPass : tilewright::impl::ProtectPassBase<ProtectPass> {
  void runOnOperation() override;
};
} // namespace

/// Upstream takes these as promises, and a kernel makes none.
static bool hasFlags(Operation *op) {
  using namespace arith;
  if (auto floats = dyn_cast<ArithFastMathInterface>(op))
    return floats.getFastMathFlagsAttr() &&
           floats.getFastMathFlagsAttr().getValue() != FastMathFlags::none;
  auto integers = dyn_cast<ArithIntegerOverflowFlagsInterface>(op);
  return integers &&
         (integers.hasNoSignedWrap() || integers.hasNoUnsignedWrap());
}

/// What is left out has cases that `arith` leaves undefined, is approximate, or
/// is a conversion that upstream merges with the next though it loses bits.
static bool meansTheSame(Operation *op) {
  using namespace arith;
  if (isa<SelectOp, BitcastOp>(op))
    return true;
  // Upstream's fp8 does not saturate.
  if (hasFlags(op) || tile::isFp8(getElementTypeOrSelf(op->getResult(0))))
    return false;
  if (isa<IndexCastOp, IndexCastUIOp>(op))
    return getElementTypeOrSelf(op->getResult(0)).isIndex();
  return isa<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, MinSIOp, MaxSIOp,
             MinUIOp, MaxUIOp, CmpIOp, ExtSIOp, ExtUIOp, TruncIOp>(op) ||
         isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp,
             MaxNumFOp, MinNumFOp, CmpFOp, ExtFOp, TruncFOp>(op);
}

/// A branch that only passes on block pointers would become an `arith.select`,
/// which cannot choose one. It stays a branch if it makes one of them.
static void keepBranch(scf::IfOp branch) {
  for (OpOperand &yielded : branch.thenYield()->getOpOperands()) {
    auto type = dyn_cast<tile::PtrType>(yielded.get().getType());
    if (!type)
      continue;
    ImplicitLocOpBuilder b(branch.getLoc(), yielded.getOwner());
    SmallVector<Value> zeros(type.getTile().getRank(),
                             arith::ConstantIndexOp::create(b, 0));
    yielded.set(tile::AdvanceOp::create(b, type, yielded.get(), zeros,
                                        AffineMapAttr()));
  }
}

void ProtectPass::runOnOperation() {
  getOperation().walk(keepBranch);
  getOperation().walk([](Operation *op) {
    if (!tile::isElementwise(op) || meansTheSame(op))
      return;
    IRRewriter rewriter(op);
    auto hidden = tile::ProtectedOp::create(
        rewriter, op->getLoc(), op->getResult(0).getType(),
        op->getName().getStringRef(), op->getOperands());
    hidden->setDiscardableAttrs(op->getAttrDictionary());
    rewriter.replaceOp(op, hidden);
  });
}
