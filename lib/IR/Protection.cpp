//===- Protection.cpp - Hide ops that upstream reads otherwise ------------===//

#include "tilewright/IR/Protection.h"
#include "tilewright/IR/Tile.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

LogicalResult tile::ProtectedOp::verify() {
  auto name = RegisteredOperationName::lookup(getHidden(), getContext());
  if (!name || !name->hasTrait<OpTrait::Elementwise>() ||
      !isa<arith::ArithDialect, math::MathDialect>(name->getDialect()))
    return emitOpError() << "must name an elementwise op of arith or math, not "
                         << getHiddenAttr();
  NamedAttrList attributes((*this)->getDiscardableAttrDictionary());
  return name->verifyInherentAttrs(attributes, [&] { return emitOpError(); });
}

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
static bool keepBranch(scf::IfOp branch) {
  bool changed = false;
  for (OpOperand &yielded : branch.thenYield()->getOpOperands()) {
    auto type = dyn_cast<tile::PtrType>(yielded.get().getType());
    auto made = yielded.get().getDefiningOp<tile::AdvanceOp>();
    if (!type || (made && made->getParentOp() == branch))
      continue;
    ImplicitLocOpBuilder b(branch.getLoc(), yielded.getOwner());
    SmallVector<Value> zeros(type.getTile().getRank(),
                             arith::ConstantIndexOp::create(b, 0));
    yielded.set(tile::AdvanceOp::create(b, type, yielded.get(), zeros,
                                        AffineMapAttr()));
    changed = true;
  }
  return changed;
}

bool tile::protect(Operation *root) {
  bool changed = false;
  root->walk([&](Operation *op) {
    if (auto branch = dyn_cast<scf::IfOp>(op))
      changed |= keepBranch(branch);
    if (!isElementwise(op) || meansTheSame(op))
      return;
    IRRewriter rewriter(op);
    auto hidden =
        ProtectedOp::create(rewriter, op->getLoc(), op->getResult(0).getType(),
                            op->getName().getStringRef(), op->getOperands());
    hidden->setDiscardableAttrs(op->getAttrDictionary());
    rewriter.replaceOp(op, hidden);
    changed = true;
  });
  return changed;
}

static bool movesNowhere(tile::AdvanceOp op) {
  return !op.getFormulaAttr() && !op.getDistances().empty() &&
         llvm::all_of(op.getDistances(),
                      [](Value each) { return matchPattern(each, m_Zero()); });
}

void tile::unprotect(Operation *root) {
  root->walk([](ProtectedOp op) {
    IRRewriter rewriter(op);
    rewriter.replaceOp(
        op, rewriter.create(op.getLoc(), op.getHiddenAttr(), op.getInputs(),
                            op.getType(),
                            op->getDiscardableAttrDictionary().getValue()));
  });
  root->walk([](AdvanceOp op) {
    if (!movesNowhere(op))
      return;
    Operation *zero = op.getDistances().front().getDefiningOp();
    IRRewriter(op).replaceOp(op, op.getPointer());
    if (zero->use_empty())
      zero->erase();
  });
}
