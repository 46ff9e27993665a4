//===- ExpandLines.cpp - Ranks and running sums, from reductions ----------===//
//
// A line is a row, a column or a whole vector.
//
//===----------------------------------------------------------------------===//

#include "Expansions.h"
#include "tilewright/IR/Cta.h"

using namespace mlir;
using namespace tilewright;
using tile::Axis, tile::AxisAttr, tile::Reduction;
using FloatIs = arith::CmpFPredicate;
using IntegerIs = arith::CmpIPredicate;

/// Each element's position in its line.
static Formula getPositions(Formula x, AxisAttr axis) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  unsigned along = axis && axis.getValue() == Axis::Rows;
  Formula line(
      b, tile::IotaOp::create(
             b, RankedTensorType::get(x.getShape()[along], b.getI32Type())));
  return axis ? line.spread(x, b.getAttr<AxisAttr>(Axis(along))) : line;
}

static Formula findFirst(Formula holds, AxisAttr axis) {
  return getPositions(holds, axis)
      .onlyIf(holds, INT32_MAX)
      .reduce(Reduction::Min, axis);
}

Formula tilewright::createArg(tile::Extreme kind, Formula x, AxisAttr axis) {
  Formula best =
      x.reduce(kind == tile::Extreme::Max ? Reduction::Max : Reduction::Min,
               axis)
          .spread(x, axis);
  if (!x.isFloat())
    return findFirst(x.is(IntegerIs::eq, best), axis);
  // Where there is a NaN, nothing equals the extreme.
  Formula isNan = x.is(FloatIs::UNO, x);
  return findFirst(x.is(FloatIs::OEQ, best) | isNan, axis);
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

/// Each trip finds, in each line, the element that comes next after the last
/// trip's. Overwriting those that are taken would need a key that none can
/// have.
std::pair<Formula, Formula>
tilewright::createTop(Formula x, ArrayRef<int64_t> shape, AxisAttr axis) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Formula keys = getKeys(x);
  Type key = keys.getElement(), i32 = b.getI32Type();
  unsigned bits = 8 * tile::getElementBytes(key);
  auto fill = [&](ArrayRef<int64_t> sizes, Type element,
                  int64_t number) -> Value {
    TypedAttr value = b.getIntegerAttr(element, number);
    if (!sizes.empty())
      value = SplatElementsAttr::get(RankedTensorType::get(sizes, element),
                                     Attribute(value));
    return arith::ConstantOp::create(b, value);
  };
  ArrayRef<int64_t> lines;
  if (axis)
    lines = shape.slice(unsigned(axis.getValue()), 1);
  int64_t count = shape[axis && axis.getValue() == Axis::Rows];
  SmallVector<Value> bounds = {fill({}, i32, 0), fill({}, i32, count),
                               fill({}, i32, 1)};
  SmallVector<Value> inits = {fill(shape, key, 0), fill(shape, i32, 0),
                              fill(lines, key, llvm::maxIntN(bits)),
                              fill(lines, i32, -1)};
  auto loop = scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], inits);
  loop->setAttr(cta::attr::internal, b.getUnitAttr());

  b.setInsertionPointToEnd(loop.getBody());
  auto carried = [&](unsigned i) {
    return Formula(b, loop.getRegionIterArg(i));
  };
  Formula values = carried(0), places = carried(1);
  Formula lastKey = carried(2), lastPlace = carried(3);
  // Whether an element's key is its line's `wanted`, and its place past
  // `after`.
  auto matches = [&](Formula wanted, Formula after) {
    Formula isEqual = keys.is(IntegerIs::eq, wanted.spread(keys, axis));
    Formula positions = getPositions(keys, axis);
    return isEqual & positions.is(IntegerIs::sgt, after.spread(keys, axis));
  };
  Formula isLeft = keys.is(IntegerIs::slt, lastKey.spread(keys, axis));
  isLeft = isLeft | matches(lastKey, lastPlace);
  Formula nextKey = keys.onlyIf(isLeft, double(llvm::minIntN(bits)))
                        .reduce(Reduction::Max, axis);
  Formula after = lastPlace.onlyIf(nextKey.is(IntegerIs::eq, lastKey), -1);
  Formula nextPlace = findFirst(matches(nextKey, after), axis);

  Formula trip = Formula(b, loop.getInductionVar()).spread(values);
  Formula isNext = getPositions(values, axis).is(IntegerIs::eq, trip);
  scf::YieldOp::create(
      b, ValueRange{nextKey.spread(values, axis).onlyIf(isNext, values),
                    nextPlace.spread(places, axis).onlyIf(isNext, places),
                    nextKey, nextPlace});
  b.setInsertionPointAfter(loop);
  values = Formula(b, loop.getResult(0));
  return {x.isFloat() ? flipNegatives(values).asFloat() : values,
          {b, loop.getResult(1)}};
}

static Formula reshape(Formula x, ArrayRef<int64_t> shape) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  if (x.getShape() == shape)
    return x;
  return {b, tile::ReshapeOp::create(
                 b, RankedTensorType::get(shape, x.getElement()), x)};
}

static Formula transpose(Formula x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  auto type =
      RankedTensorType::get({x.getShape()[1], x.getShape()[0]}, x.getElement());
  return {b, tile::TransposeOp::create(b, type, x)};
}

static Formula takeColumns(Formula x, int64_t count) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  auto type = RankedTensorType::get({x.getShape()[0], count}, x.getElement());
  return {b, tile::SliceOp::create(b, type, x, ArrayRef<int64_t>{0, 0},
                                   ArrayRef<int64_t>{1, 1})};
}

/// Writes each row twice, end to end.
static Formula repeatRows(Formula x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  int64_t rows = x.getShape()[0], columns = x.getShape()[1];
  Formula flat = reshape(transpose(x), rows * columns);
  Formula twice(
      b, tile::BroadcastOp::create(
             b, RankedTensorType::get({2, rows * columns}, x.getElement()),
             flat, b.getAttr<AxisAttr>(Axis::Columns)));
  return transpose(reshape(twice, {2 * columns, rows}));
}

/// The sum of all that comes before each element, where `x` holds lines of
/// `length` in row-major order. This is Blelloch's scan: the sums of pairs are
/// scanned in turn, so the work is linear. Reshapes and broadcasts move
/// nothing, and each reduction takes one digit of the layout.
static Formula sumEarlier(Formula x, int64_t length) {
  // Adding -0 changes nothing, not even a zero.
  constexpr double nothing = -0.0;
  if (length == 1)
    return x.like(nothing);
  int64_t size = llvm::product_of(x.getShape());
  if (length % 2 != 0) {
    auto longer = int64_t(llvm::PowerOf2Ceil(length));
    Formula padded =
        takeColumns(repeatRows(reshape(x, {size / length, length})), longer);
    return reshape(takeColumns(sumEarlier(padded, longer), length),
                   x.getShape());
  }
  auto rows = x.getBuilder().getAttr<AxisAttr>(Axis::Rows);
  Formula pairs = reshape(x, {size / 2, 2});
  Formula isFirst = getPositions(pairs, rows).is(IntegerIs::eq, 0);
  Formula firsts = pairs.onlyIf(isFirst, nothing).reduce(Reduction::Sum, rows);
  Formula before = sumEarlier(pairs.reduce(Reduction::Sum, rows), length / 2);
  Formula between = (before + firsts).spread(pairs, rows);
  return reshape(before.spread(pairs, rows).onlyIf(isFirst, between),
                 x.getShape());
}

Formula tilewright::createCumsum(Formula x, AxisAttr axis) {
  if (axis && axis.getValue() == Axis::Columns)
    return transpose(createCumsum(transpose(x), nullptr));
  // A vector takes its layout from the first matrix that is made of it. This
  // one gives each thread runs of four, and so half the shuffles that pairs
  // would.
  int64_t length = x.getShape().back();
  Formula lines = x.getShape().size() == 1 && length % 4 == 0
                      ? reshape(x, {length / 4, 4})
                      : x;
  return reshape(sumEarlier(lines, length), x.getShape()) + x;
}
