//===- ExpandMath.cpp - Elementary functions, from exact ops --------------===//
//
// None of these uses an approximate op, so every device gives the same bits,
// and the interpreter can measure their errors. The polynomials are minimax
// fits on the ranges given.
//
//===----------------------------------------------------------------------===//

#include "Expansions.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;
using FloatIs = arith::CmpFPredicate;
using IntegerIs = arith::CmpIPredicate;

static constexpr int mantissaBits = 23;
/// Added to a float below 2^22, this rounds it, and leaves the integer in the
/// low bits of the sum.
static constexpr float rounder = 0x1.8p23F;

/// What rounding `value` to f32 loses.
static constexpr double getRest(double value) { return value - float(value); }

/// 2 to the power of the low bits of `exponent`, which must be a normal f32.
static Formula getPowerOfTwo(Formula exponent) {
  return ((exponent + 127) << mantissaBits).asFloat();
}

/// Changes the sign of `x` where the top bit of `bits` is set.
static Formula flipSign(Formula x, Formula bits) {
  Formula sign = bits & INT32_MIN;
  return (x.asBits() ^ sign).asFloat();
}

//===----------------------------------------------------------------------===//
// sin and cos
//===----------------------------------------------------------------------===//

namespace {
/// An angle as quarter turns, of which two bits count, and radians up to 0.88.
struct Angle {
  Formula quarters, rest;
};
} // namespace

static constexpr float largestNearAngle = 0x1p21F;

/// Cody and Waite's reduction, with pi / 2 in three parts. They are positive,
/// so that -0 stays. Infinity gives NaN.
static Angle reduceNear(Formula x) {
  Formula rounded = x.fma(2 / llvm::numbers::pi, rounder);
  Formula count = rounded - rounder, rest = x;
  for (float part : {0x1.921fb4p+0F, 0x1.4442d0p-24F, 0x1.84698ap-48F})
    rest = count.fma(-part, rest);
  return {rounded.asBits(), rest};
}

/// Payne and Hanek's reduction, for finite magnitudes from 1 on. The mantissa
/// is multiplied by the 96 bits of 2 / pi that its exponent selects: earlier
/// bits add only whole turns, and later ones too little to matter.
static Angle reduceFar(Formula x) {
  // 2^71 * 2 / pi, with the point after three words.
  constexpr uint32_t table[] = {0x00000051, 0x7CC1B727, 0x220A94FE, 0x13ABE8FA,
                                0x9A6EE06D, 0xB14ACC9E, 0x21C820FF};
  Formula bits = x.asBits();
  Formula exponent = (bits >> mantissaBits) - 127;
  SmallVector<Formula> words;
  for (uint32_t word : table)
    words.push_back(bits.like(int32_t(word)));
  for (unsigned skipped : {2, 1}) {
    Formula skips = exponent.hasBit(4 + skipped);
    for (size_t i : llvm::seq(words.size() - skipped))
      words[i] = words[i].unless(skips, words[i + skipped]);
    words.pop_back_n(skipped);
  }
  Formula left = exponent & 31, right = left ^ 31;
  auto getWord = [&](size_t i) {
    Formula high = words[i] << left;
    return (high | (words[i + 1] >> 1 >> right)).toWide();
  };

  // In quarter turns, with 62 bits after the point.
  Formula mantissa = ((bits & 0x7FFFFF) | 0x800000).toWide();
  Formula product = getWord(2) * mantissa >> 32;
  product = product + getWord(1) * mantissa;
  product = product + (getWord(0) * mantissa << 32);
  Formula quarters = ((product >> 32).lowWord() + (1 << 29)) >> 30;
  Formula fraction = (product << 2).toFloat();
  constexpr double unit = llvm::numbers::pi * 0x1p-65;
  Formula sign = bits.apply<arith::ShRSIOp>(31);
  return {(quarters ^ sign) - sign,
          flipSign(fraction.fma(unit, fraction * getRest(unit)), bits)};
}

/// The far reduction takes twice as long as all the rest, so it runs only for a
/// tile that needs it. Each element gets the same result in either arm.
static Angle reduce(Formula x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Formula top = x.abs();
  if (top.getShape().size() == 2)
    top = top.reduce(tile::Reduction::Max,
                     b.getAttr<tile::AxisAttr>(tile::Axis::Rows));
  if (top.getShape().size() == 1)
    top = top.reduce(tile::Reduction::Max);
  // A NaN hides the other sizes. The branch has one result, since an epilogue's
  // chunks copy it for each.
  auto branch =
      scf::IfOp::create(b, tile::withElement(x.getType(), b.getI64Type()),
                        top.is(FloatIs::UGT, largestNearAngle),
                        /*withElseRegion=*/true);
  auto yield = [&](Angle angle) {
    Formula high = angle.quarters.toWide() << 32;
    scf::YieldOp::create(b, high | angle.rest.asBits().toWide());
  };
  b.setInsertionPointToEnd(branch.elseBlock());
  yield(reduceNear(x));

  b.setInsertionPointToEnd(branch.thenBlock());
  Angle far = reduceFar(x), near = reduceNear(x);
  Formula size = x.abs(), isFar = size.is(FloatIs::OGT, largestNearAngle);
  isFar = isFar & size.is(FloatIs::OLT, INFINITY);
  yield({far.quarters.onlyIf(isFar, near.quarters),
         far.rest.onlyIf(isFar, near.rest)});

  // Left inside, these would keep CSE from merging equal branches.
  branch.walk([&](arith::ConstantOp number) { number->moveBefore(branch); });
  b.setInsertionPointAfter(branch);
  Formula both(b, branch.getResult(0));
  return {(both >> 32).lowWord(), both.lowWord().asFloat()};
}

/// CSE leaves the sine and the cosine of one angle to share all but the end.
Formula tilewright::createSine(Formula x, bool isCosine, float largest) {
  auto [quarters, rest] =
      largest <= largestNearAngle ? reduceNear(x) : reduce(x);
  Formula square = rest * rest;
  Formula tail = square.polynomial(
      {-1.943397219e-04F, 8.331504650e-03F, -1.666664332e-01F});
  // Adding zero to the cube keeps the sign of sin(-0).
  Formula sine = square.fma(rest, 0).fma(tail, rest);
  Formula cosine = square.polynomial(
      {2.433314512e-05F, -1.388633973e-03F, 4.166662320e-02F, -0.5F, 1});
  Formula isOdd = quarters.hasBit(0);
  if (isCosine) {
    std::swap(sine, cosine);
    quarters = quarters + 1;
  }
  Formula size = cosine.onlyIf(isOdd, sine);
  return flipSign(size, quarters << 30);
}

//===----------------------------------------------------------------------===//
// Logarithms and powers
//===----------------------------------------------------------------------===//

/// The power of two that brings a normal float into [low, 2 * low), as the
/// number to take from its bits.
static Formula findScale(Formula bits, float low) {
  return (bits - llvm::bit_cast<int32_t>(low)) & -(1 << mantissaBits);
}

static Formula isPositiveAndFinite(Formula x) {
  return (x.asBits() - 1).is(IntegerIs::ult, 0x7F7FFFFF);
}

Formula tilewright::createLog1p(Formula x) {
  // 1 + x = 2^e * (1 + f). The rounded sum only chooses e. 2^-e may be
  // denormal, so it is made four times as large.
  Formula sum = x + 1, scale = findScale(sum.asBits(), 2.0F / 3);
  Formula unit = (scale.like(llvm::bit_cast<int32_t>(4.0F)) - scale).asFloat();
  Formula f = (x.asBits() - scale).asFloat();
  f = f + unit.fma(0.25, -1);
  // (log(1 + f) - f) / f^2, on [-1/3, 1/3].
  Formula tail =
      f.polynomial({-1.288002878e-01F, 1.398459375e-01F, -1.218748093e-01F,
                    1.400573403e-01F, -1.668019593e-01F, 2.001042664e-01F,
                    -2.499980628e-01F, 3.333321512e-01F, -0.5F});
  Formula log = (tail * f).fma(f, f);
  log = scale.toFloat().fma(llvm::numbers::ln2 * 0x1p-23, log);

  Formula isOutside = x.is(FloatIs::ULT, -1);
  Formula special = x.like(INFINITY).unless(isOutside, NAN);
  return log.onlyIf(isPositiveAndFinite(sum), special)
      .apply<math::CopySignOp>(x);
}

Formula tilewright::createExpm1(Formula x) {
  using llvm::numbers::ln2;
  // The result is -1 or infinite at these bounds.
  Formula held = x.clamp(-18, 89);
  Formula rounded = held.fma(llvm::numbers::log2e, rounder);
  Formula n = rounded - rounder;
  Formula rest = n.fma(-getRest(ln2), n.fma(-ln2, held));
  // (e^r - 1 - r) / r^2, for r up to ln(2) / 2.
  Formula tail =
      rest.polynomial({1.387065975e-03F, 8.366260678e-03F, 4.166743532e-02F,
                       1.666654646e-01F, 4.999999702e-01F});
  Formula small = (tail * rest).fma(rest, rest);
  // 2^n * small + (2^n - 1), halved since 2^n may overflow.
  Formula half = getPowerOfTwo(rounded.asBits() - 1);
  Formula result = small.fma(half, half - 0.5) * 2;
  // Halving would lose the last bit of a denormal, and the sum a zero's sign.
  return result.unless(x.abs().is(FloatIs::OLT, 0x1p-25), x);
}

/// log2 of a size, as a sum of two floats that is good to about 31 bits. Only
/// the first means anything where it is infinite.
static std::pair<Formula, Formula> getPreciseLog2(Formula size) {
  // size = 2^e * m, with m from sqrt(1/2) to sqrt(2).
  Formula isTiny = size.is(FloatIs::OLT, 0x1p-126);
  Formula bits = (size * 0x1p23).onlyIf(isTiny, size).asBits();
  Formula scale = findScale(bits, llvm::numbers::inv_sqrt2f);
  Formula e = size.like(-23).onlyIf(isTiny, 0);
  e = e.unless(size.is(FloatIs::OEQ, 0), -INFINITY);
  e = e.unless(size.is(FloatIs::OEQ, INFINITY), size);
  e = scale.toFloat().fma(0x1p-23, e);
  Formula m = (bits - scale).asFloat();

  // q + qRest = (m - 1) / (m + 1).
  Formula above = m - 1, below = m + 1;
  Formula inverse =
      below.polynomial({1.168628633e-01F, -7.224439383e-01F, 1.477755666e+00F});
  Formula miss = (-below).fma(inverse, 1);
  inverse = miss.fma(miss, miss).fma(inverse, inverse);
  Formula q = above * inverse;
  Formula left = q.fma(-2, above);
  Formula qRest = (-q).fma(above, left) * inverse;

  // log2(m) = c * atanh(q) = c * q + q^3 * tail, for q up to 0.1716. `low`
  // gathers what each step loses.
  constexpr double c = 2 * llvm::numbers::log2e;
  Formula square = q * q, first = q * c;
  Formula low = q.fma(getRest(c), q.fma(c, -first));
  low = qRest.fma(square.fma(c, c), low);
  Formula cube = square * q, cubeRest = q.fma(q, -square);
  cubeRest = cubeRest.fma(q, square.fma(q, -cube));
  Formula tail = square.polynomial(
      {3.364908099e-01F, 4.119272530e-01F, 5.770788193e-01F, 9.617967010e-01F});
  low = cubeRest.fma(tail, low);
  Formula log = cube.fma(tail, first);
  low = low + cube.fma(tail, first - log);
  Formula high = e + log;
  return {high, low + (e - high + log)};
}

/// What turns |x|^y into x^y: 1, -1 or NaN.
static Formula getSignOfPower(Formula x, Formula y) {
  // 0 for an even y, and 1 for an odd one.
  Formula parity = (y * 0.5).apply<math::RoundEvenOp>().fma(-2, y).abs();
  Formula isEven = parity.is(FloatIs::OEQ, 0);
  Formula isOdd = parity.is(FloatIs::OEQ, 1);
  Formula sign = x.like(1).apply<math::CopySignOp>(x).onlyIf(isOdd, 1);
  Formula ofNegative = sign.onlyIf(isEven | isOdd, NAN);
  sign = sign.unless(isPositiveAndFinite(-x), ofNegative);
  return sign.unless(x.is(FloatIs::UNO, y), NAN);
}

Formula tilewright::createPower(Formula x, Formula y) {
  // These two give 1 even beside a NaN.
  x = x.unless(y.is(FloatIs::OEQ, 0), 1);
  y = y.unless(x.is(FloatIs::OEQ, 1), 0);
  // From here on y is even, and only a size of 1 has a power within range.
  y = y.clamp(-0x1p40F, 0x1p40F);
  Formula sign = getSignOfPower(x, y);
  auto [high, low] = getPreciseLog2(x.abs());
  // y * log2|x| = n + f. Where n is clamped, any f will do that is not large.
  Formula rounded = (y * high).clamp(-160, 160) + rounder;
  Formula n = rounded - rounder;
  Formula f = y.fma(low, y.fma(high, -n))
                  .apply<arith::MaxNumFOp>(-1)
                  .apply<arith::MinNumFOp>(1);
  // 2^f, on [-1/2, 1/2].
  Formula result =
      f.polynomial({1.532649476e-04F, 1.339081209e-03F, 9.618505836e-03F,
                    5.550359935e-02F, 2.402264774e-01F, 6.931471825e-01F, 1});
  // 2^n takes two factors to reach the denormals, and past the largest float.
  Formula exponent = rounded.asBits(), half = exponent >> 1;
  result = result * getPowerOfTwo(half);
  return result * getPowerOfTwo(exponent - half) * sign;
}
