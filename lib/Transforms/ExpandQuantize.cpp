//===- ExpandQuantize.cpp - Floats to bytes, by their absmax --------------===//

#include "Expansions.h"

using namespace mlir;
using namespace tilewright;
using FloatIs = arith::CmpFPredicate;

/// A power of two that brings the reciprocal of `top` well within f32's range.
static Formula chooseRescaling(Formula top) {
  Formula size = top.abs(), factor = top.like(1);
  factor = factor.unless(size.is(FloatIs::OLT, 0x1p-90), 0x1p32);
  return factor.unless(size.is(FloatIs::OGT, 0x1p90), 0x1p-32);
}

Formula tilewright::createQuantized(tile::QuantizeOp op, Formula x,
                                    Formula top) {
  Type element = op.getTile().getType().getElementType();
  bool isNarrow = element.getIntOrFloatBitWidth() == 16 &&
                  getElementTypeOrSelf(op.getAbsmax()) == element;
  auto spread = [&](Value v) { return x.like(v).spread(x, op.getAxisAttr()); };
  if (isNarrow && element.isBF16()) {
    Formula factor = chooseRescaling(top);
    top = top * factor;
    x = x * spread(factor);
  }
  Formula quotient = x;
  if (isNarrow) {
    // With so few bits in both, one correction of the product with a rough
    // reciprocal gives the rounded quotient. The tests try every pair.
    Formula reciprocal = spread(arith::DivFOp::create(
        top.getBuilder(), top.like(1), top, arith::FastMathFlags::afn));
    Formula guess = x * reciprocal;
    quotient = guess.fma(spread(-x.like(top)), x).fma(reciprocal, guess);
  } else {
    quotient = x.apply<arith::DivFOp>(spread(top));
  }
  // Infinity becomes NaN, and so zero. For f16, the correction has done that.
  if (!isNarrow || !element.isF16())
    quotient = quotient.fma(0, quotient);
  return (quotient * 127)
      .apply<math::RoundEvenOp>()
      .convert<arith::FPToSIOp>(op.getType().getElementType());
}
