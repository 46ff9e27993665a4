//===- ExpandRanks.cpp - Extremes and sorts, from reductions --------------===//
//
// A line is a row, a column or a whole vector.
//
//===----------------------------------------------------------------------===//

#include "Expansions.h"
#include "tilewright/IR/Cta.h"

using namespace mlir;
using namespace tilewright;
using tile::AxisAttr, tile::Reduction;
using FloatIs = arith::CmpFPredicate;
using IntegerIs = arith::CmpIPredicate;

static Formula findFirst(Formula holds, Formula positions, AxisAttr axis) {
  return positions.onlyIf(holds, INT32_MAX).reduce(Reduction::Min, axis);
}

Formula tilewright::createArg(tile::Extreme kind, Formula x, AxisAttr axis) {
  Formula best =
      x.reduce(kind == tile::Extreme::Max ? Reduction::Max : Reduction::Min,
               axis)
          .spread(x, axis);
  if (!x.isFloat())
    return findFirst(x.is(IntegerIs::eq, best), x.getPositions(axis), axis);
  // Where there is a NaN, nothing equals the extreme.
  Formula isNan = x.is(FloatIs::UNO, x);
  return findFirst(x.is(FloatIs::OEQ, best) | isNan, x.getPositions(axis),
                   axis);
}

/// Turns the bits of floats into integers of the same order, and back.
static Formula flipNegatives(Formula bits) {
  return bits ^ (bits.apply<arith::ShRSIOp>(31) >> 1);
}

static Formula getKeys(Formula x) {
  if (!x.isFloat())
    return x;
  // Adding zero leaves no -0.
  Formula keys = flipNegatives((x + 0).asBits());
  return keys.unless(x.is(FloatIs::UNO, x), INT32_MAX);
}

static Formula undoKeys(Formula keys, Formula like) {
  return like.isFloat() ? flipNegatives(keys).asFloat() : keys;
}

/// Each trip finds the first of each line's largest keys, and overwrites it
/// with the least. No float has that key. An integer may, so it loses its
/// position too.
static Ranked takeInTurn(Formula x, int64_t count, AxisAttr axis) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Formula keys = getKeys(x);
  Type key = keys.getElement(), i32 = b.getI32Type();
  auto least = double(llvm::minIntN(8 * tile::getElementBytes(key)));
  auto fill = [&](ArrayRef<int64_t> sizes, Type element,
                  int64_t number) -> Value {
    TypedAttr value = b.getIntegerAttr(element, number);
    if (!sizes.empty())
      value = SplatElementsAttr::get(RankedTensorType::get(sizes, element),
                                     Attribute(value));
    return arith::ConstantOp::create(b, value);
  };
  SmallVector<int64_t, 2> shape(x.getShape());
  (goesDown(axis) ? shape.front() : shape.back()) = count;
  SmallVector<Value> bounds = {fill({}, i32, 0), fill({}, i32, count),
                               fill({}, i32, 1)};
  SmallVector<Value> inits = {fill(shape, key, 0), fill(shape, i32, 0), keys};
  if (!x.isFloat())
    inits.push_back(keys.getPositions(axis));
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], inits);
  loop->setAttr(cta::attr::internal, b.getUnitAttr());

  b.setInsertionPointToEnd(loop.getBody());
  auto carried = [&](unsigned i) {
    return Formula(b, loop.getRegionIterArg(i));
  };
  Formula values = carried(0), places = carried(1);
  Formula left = carried(2);
  Formula positions = x.isFloat() ? left.getPositions(axis) : carried(3);
  Formula nextKey = left.reduce(Reduction::Max, axis);
  Formula isBest = left.is(IntegerIs::eq, nextKey.spread(left, axis));
  Formula nextPlace = findFirst(isBest, positions, axis);
  Formula isTaken = positions.is(IntegerIs::eq, nextPlace.spread(left, axis));

  Formula trip = Formula(b, loop.getInductionVar()).spread(values);
  Formula isNext = values.getPositions(axis).is(IntegerIs::eq, trip);
  SmallVector<Value> next = {
      nextKey.spread(values, axis).onlyIf(isNext, values),
      nextPlace.spread(places, axis).onlyIf(isNext, places),
      left.unless(isTaken, least)};
  if (!x.isFloat())
    next.push_back(positions.unless(isTaken, INT32_MAX));
  scf::YieldOp::create(b, next);
  b.setInsertionPointAfter(loop);
  return {undoKeys({b, loop.getResult(0)}, x), {b, loop.getResult(1)}};
}

/// For each integer, the one whose place in row-major order differs from its
/// own in the bit `distance`. Reshapes and transposes move nothing, and the
/// reduction takes one digit of the layout.
static Formula getPartners(Formula x, int64_t distance) {
  int64_t size = x.getSize();
  AxisAttr rows = x.byRows();
  Formula turned = x.reshape({size / distance, distance}).transpose();
  Formula pairs = turned.reshape({size / 2, 2});
  Formula others =
      pairs.reduce(Reduction::Sum, rows).spread(pairs, rows) - pairs;
  return others.reshape(turned.getShape()).transpose().reshape(x.getShape());
}

/// Batcher's bitonic network, on lines whose length is a power of two.
static Ranked sortDown(Formula keys, int64_t length, bool needsPositions) {
  Formula places = getPlaces(keys, length), positions = places;
  for (unsigned run = 1; run <= llvm::Log2_64(length); ++run)
    for (unsigned bit : llvm::reverse(llvm::seq(run))) {
      Formula otherKeys = getPartners(keys, 1 << bit);
      Formula isBeaten = otherKeys.is(IntegerIs::sgt, keys);
      Formula otherPositions = positions;
      if (needsPositions) {
        otherPositions = getPartners(positions, 1 << bit);
        Formula isTie = otherKeys.is(IntegerIs::eq, keys);
        isBeaten = otherPositions.is(IntegerIs::slt, positions)
                       .onlyIf(isTie, isBeaten);
      }
      // Every other run goes the opposite way, until one is the whole line.
      Formula isSecond = places.hasBit(bit), rises = places.hasBit(run);
      Formula swaps = isBeaten ^ (isSecond ^ rises);
      keys = otherKeys.onlyIf(swaps, keys);
      if (needsPositions)
        positions = otherPositions.onlyIf(swaps, positions);
    }
  return {keys, positions};
}

Ranked tilewright::createSort(bool descends, Formula x, int64_t count,
                              AxisAttr axis, bool needsPositions) {
  if (goesDown(axis)) {
    auto [values, positions] =
        createSort(descends, x.transpose(), count, nullptr, needsPositions);
    return {values.transpose(), positions.transpose()};
  }
  // Three or seven lines would have padding in their layout, and each reshape
  // would go through shared memory.
  if (int64_t lines = x.getShape().front();
      x.getShape().size() == 2 && !llvm::isPowerOf2_64(lines)) {
    auto resize = [](Formula y, int64_t rows) {
      return y.transpose().resize(rows).transpose();
    };
    auto [values, positions] =
        createSort(descends, resize(x, int64_t(llvm::PowerOf2Ceil(lines))),
                   count, nullptr, needsPositions);
    return {resize(values, lines), resize(positions, lines)};
  }
  auto turn = [&](Formula keys) { return descends ? keys : keys ^ -1; };
  Formula keys = turn(getKeys(x));
  auto length = int64_t(llvm::PowerOf2Ceil(x.getShape().back()));
  // Padding has the last positions, so it loses even a tie.
  int64_t least = llvm::minIntN(8 * tile::getElementBytes(keys.getElement()));
  keys = keys.resize(length, double(least));
  auto [sorted, positions] = sortDown(asMatrix(keys), length, needsPositions);
  sorted = sorted.reshape(keys.getShape()).resize(count);
  return {undoKeys(turn(sorted), x),
          positions.reshape(keys.getShape()).resize(count)};
}

/// A step of the network costs about as much as a trip.
Ranked tilewright::createTop(Formula x, int64_t count, AxisAttr axis,
                             bool needsPositions) {
  int64_t bits = llvm::Log2_64_Ceil(getLength(x, axis));
  if (count <= std::max<int64_t>(1, bits * (bits + 1) / 2) ||
      x.getSize() > tile::SortOp::maxElements)
    return takeInTurn(x, count, axis);
  return createSort(/*descends=*/true, x, count, axis, needsPositions);
}
