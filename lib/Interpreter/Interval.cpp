//===- Interval.cpp - Arithmetic on tiles of ranges -----------------------===//

#include "Interval.h"
#include "tilewright/Interpreter/Dot.h"
#include "tilewright/Tensor/Compare.h"

#include <cfloat>
#include <cmath>

using namespace llvm;
using namespace tilewright;
using namespace tilewright::interp;

static double getNumber(const Tile &tile, size_t i) {
  return toNumber(*tile.type, tile.elements[i]);
}

/// A tile in the shape of `like`, with `number(i)` in each element. Integers
/// have 32 bits.
static Tile generate(const ElementType &type, const Tile &like,
                     function_ref<double(size_t)> number) {
  Tile result(type, like.shape);
  for (auto [i, bits] : enumerate(result.elements))
    bits = type.isFloat() ? type.fromFloat(float(number(i)))
                          : uint32_t(int32_t(std::clamp<double>(
                                number(i), INT32_MIN, INT32_MAX)));
  return result;
}

static Tile generateF32(const Tile &like, function_ref<double(size_t)> number) {
  return generate(*ElementType::named("f32"), like, number);
}

void Interval::include(const Tile &other) {
  for (auto [i, bits] : enumerate(other.elements)) {
    double number = getNumber(other, i);
    if (number < getNumber(low, i))
      low.elements[i] = bits;
    if (number > getNumber(high, i))
      high.elements[i] = bits;
  }
}

Interval Interval::convert(const ElementType &type) const {
  return map([&](const Tile &tile) {
    return generate(type, tile, [&](size_t i) { return getNumber(tile, i); });
  });
}

Interval Interval::abs() const {
  return overCorners(*this, [](ArrayRef<const Tile *> x) {
    return generate(*x[0]->type, *x[0],
                    [&](size_t i) { return std::abs(getNumber(*x[0], i)); });
  });
}

/// Includes what `move` makes of each end, given the sign of its direction.
static Interval moveEnds(const Interval &range,
                         function_ref<double(double, int)> move) {
  Interval result = range;
  for (int sign : {-1, 1}) {
    const Tile &end = sign < 0 ? range.low : range.high;
    result.include(generate(*end.type, end, [&](size_t i) {
      return move(getNumber(end, i), sign);
    }));
  }
  return result;
}

Interval Interval::widen(double share) const {
  return moveEnds(*this, [&](double end, int sign) {
    if (std::abs(end) < FLT_MIN && sign * end < 0)
      return 0.0;
    return end + sign * share * std::abs(end);
  });
}

Interval Interval::widenByLargest(double share) const {
  double largest = 0;
  for (size_t i : seq(plain.elements.size()))
    if (double number = getNumber(plain, i); std::isfinite(number))
      largest = std::max(largest, std::abs(number));
  return moveEnds(*this, [&](double end, int sign) {
    return end + sign * share * largest;
  });
}

/// The ends of each range, and zero where that lies between them.
static SmallVector<Tile, 3> listCorners(const Interval &range) {
  if (range.isPoint())
    return {range.plain};
  SmallVector<Tile, 3> corners = {range.low, range.high, range.low};
  for (auto [i, bits] : enumerate(corners.back().elements))
    if (getNumber(range.low, i) < 0 && getNumber(range.high, i) > 0)
      bits = 0;
  if (corners.back().elements == range.low.elements)
    corners.pop_back();
  return corners;
}

Interval interp::overCorners(ArrayRef<Interval> operands,
                             TileFunction function) {
  auto chosen = map_to_vector(
      operands, [](const Interval &operand) { return &operand.plain; });
  Interval result(function(chosen));
  auto corners = map_to_vector(operands, listCorners);
  size_t count = 1;
  for (ArrayRef<Tile> each : corners)
    count *= each.size();
  for (size_t number : seq(count == 1 ? 0 : count)) {
    for (auto [tile, each] : zip(chosen, corners)) {
      tile = &each[number % each.size()];
      number /= each.size();
    }
    result.include(function(chosen));
  }
  return result;
}

static double getSize(const Interval &range, size_t i) {
  return std::max(-getNumber(range.low, i), getNumber(range.high, i));
}

static double getRadius(const Interval &range, size_t i) {
  if (range.low.elements[i] == range.high.elements[i])
    return 0;
  double plain = getNumber(range.plain, i);
  return std::max(plain - getNumber(range.low, i),
                  getNumber(range.high, i) - plain);
}

Interval interp::dot(const Interval &lhs, const Interval &rhs,
                     const Interval &acc, bool fast) {
  const ElementType &operand = *lhs.plain.type;
  Interval result(dot(lhs.plain, rhs.plain, acc.plain));
  int64_t terms = lhs.plain.getColumns() * (operand.width == 32 ? 2 : 1);
  double sumError = operand.isFloat() ? getSumError(terms) : 0;
  double fp8Error = operand.isFp8() ? fp8Margin : 0;
  std::optional<Tile> truncated;
  if (operand.isFp8())
    truncated = truncatingDot(lhs.plain, rhs.plain, acc.plain, fast);

  Tile radii = generateF32(acc.plain, [&](size_t i) {
    double lost =
        truncated ? getNumber(*truncated, i) - getNumber(result.plain, i) : 0;
    return getRadius(acc, i) + 2 * std::abs(lost) +
           (sumError + (fast ? fp8Error : 0)) * getSize(acc, i);
  });
  auto getSizes = [](const Interval &range) {
    return generateF32(range.plain,
                       [&](size_t i) { return getSize(range, i); });
  };
  Tile leftErrors = generateF32(lhs.plain, [&](size_t i) {
    return getRadius(lhs, i) + (sumError + fp8Error) * getSize(lhs, i);
  });
  radii = dot(leftErrors, getSizes(rhs), radii);
  if (!rhs.isPoint())
    radii =
        dot(getSizes(lhs),
            generateF32(rhs.plain, [&](size_t i) { return getRadius(rhs, i); }),
            radii);

  for (int sign : {-1, 1})
    result.include(generate(*acc.plain.type, acc.plain, [&](size_t i) {
      // An endless range, times zero, has left a NaN.
      double radius = getNumber(radii, i);
      return getNumber(result.plain, i) +
             sign * (std::isnan(radius) ? HUGE_VAL : radius);
    }));
  return result;
}
