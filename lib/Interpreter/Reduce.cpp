//===- Reduce.cpp - The meaning of reductions -----------------------------===//

#include "tilewright/Interpreter/Reduce.h"
#include "Elementwise.h"

#include <cmath>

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
