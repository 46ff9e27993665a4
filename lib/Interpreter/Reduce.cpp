//===- Reduce.cpp - The meaning of reductions, ranks and scans ------------===//

#include "tilewright/Interpreter/Reduce.h"
#include "Elementwise.h"

#include <cmath>
#include <numeric>

using namespace llvm;
using namespace tilewright;
using namespace tilewright::interp;
using tile::Reduction;

static Bits reduceFloats(Reduction kind, const ElementType &type,
                         ArrayRef<Bits> line) {
  auto read = [&](Bits bits) {
    float value = type.toFloat(bits);
    return kind == Reduction::AbsMax ? std::abs(value) : value;
  };
  float result = read(line.front());
  for (Bits bits : line.drop_front())
    result = kind == Reduction::Sum   ? result + read(bits)
             : kind == Reduction::Min ? interp::minimum(result, read(bits))
                                      : interp::maximum(result, read(bits));
  return type.fromFloat(result);
}

static Bits reduceIntegers(Reduction kind, const ElementType &type,
                           ArrayRef<Bits> line) {
  APInt result = type.toInteger(line.front());
  for (Bits bits : line.drop_front()) {
    APInt value = type.toInteger(bits);
    result = kind == Reduction::Sum   ? result + value
             : kind == Reduction::Min ? APIntOps::smin(result, value)
                                      : APIntOps::smax(result, value);
  }
  return result.getZExtValue();
}

Tile interp::reduce(Reduction kind, const Tile &source,
                    std::optional<tile::Axis> axis) {
  if (axis == tile::Axis::Columns)
    return reduce(kind, transpose(source), tile::Axis::Rows);
  const ElementType &type = *source.type;
  int64_t width = source.getColumns();
  Tile result(type, ArrayRef(source.shape).drop_back());
  for (auto [row, bits] : enumerate(result.elements)) {
    ArrayRef<Bits> line = ArrayRef(source.elements).slice(row * width, width);
    bits = type.isFloat() ? reduceFloats(kind, type, line)
                          : reduceIntegers(kind, type, line);
  }
  return result;
}

Tile interp::sumSquares(const Tile &source, int64_t columns) {
  Tile squares = source;
  for (auto [position, bits] : enumerate(squares.elements)) {
    bool counts = int64_t(position) % source.getColumns() < columns;
    float value = counts ? source.type->toFloat(bits) : 0;
    bits = source.type->fromFloat(value * value);
  }
  return reduce(Reduction::Sum, squares, tile::Axis::Rows);
}

/// Whether `a` is strictly nearer than `b` to one end of the order. A NaN is at
/// both ends.
static bool beats(tile::Extreme kind, const ElementType &type, Bits a, Bits b) {
  bool isMax = kind == tile::Extreme::Max;
  if (!type.isFloat())
    return isMax ? type.toInteger(a).sgt(type.toInteger(b))
                 : type.toInteger(a).slt(type.toInteger(b));
  float x = type.toFloat(a), y = type.toFloat(b);
  return !std::isnan(y) && (std::isnan(x) || (isMax ? x > y : x < y));
}

using Order = function_ref<bool(Bits, Bits)>;

/// The positions of the first `count` elements of each row, once it is sorted.
static Tile findFirst(const Tile &source, int64_t count, Order isBefore) {
  SmallVector<int64_t, 2> shape = source.shape;
  shape.back() = count;
  Tile result(*ElementType::named("i32"), shape);
  SmallVector<Bits> order(source.getColumns());
  for (int64_t row : seq(source.getRows())) {
    const Bits *line = &source.elements[row * source.getColumns()];
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + count, order.end(),
                      [&](Bits i, Bits j) {
                        return i < j ? !isBefore(line[j], line[i])
                                     : isBefore(line[i], line[j]);
                      });
    std::copy_n(order.begin(), count, &result.elements[row * count]);
  }
  return result;
}

Tile interp::findExtreme(tile::Extreme kind, const Tile &source,
                         std::optional<tile::Axis> axis) {
  Tile result = findFirst(
      axis == tile::Axis::Columns ? transpose(source) : source, 1,
      [&](Bits a, Bits b) { return beats(kind, *source.type, a, b); });
  result.shape.pop_back();
  return result;
}

std::pair<Tile, Tile> interp::sort(const Tile &source, bool descends,
                                   int64_t count,
                                   std::optional<tile::Axis> axis) {
  if (axis == tile::Axis::Columns) {
    auto [values, positions] =
        sort(transpose(source), descends, count, tile::Axis::Rows);
    return {transpose(values), transpose(positions)};
  }
  const ElementType &type = *source.type;
  Tile positions = findFirst(source, count, [&](Bits a, Bits b) {
    return beats(tile::Extreme::Max, type, descends ? a : b, descends ? b : a);
  });
  Tile values(type, positions.shape);
  for (auto [i, bits, at] : enumerate(values.elements, positions.elements)) {
    bits = source.elements[i / count * source.getColumns() + at];
    if (type.isFloat() && type.toFloat(bits) == 0)
      bits = 0;
  }
  return {values, positions};
}

Tile interp::accumulate(const Tile &source, std::optional<tile::Axis> axis) {
  if (axis == tile::Axis::Columns)
    return transpose(accumulate(transpose(source), tile::Axis::Rows));
  const ElementType &type = *source.type;
  Tile result = source;
  int64_t width = source.getColumns();
  for (int64_t row : seq(source.getRows())) {
    float real = -0.0F;
    Bits whole = 0;
    for (Bits &bits :
         MutableArrayRef(result.elements).slice(row * width, width))
      bits = type.isFloat()
                 ? type.fromFloat(real += type.toFloat(bits))
                 : (whole += bits) & maskTrailingOnes<Bits>(type.width);
  }
  return result;
}
