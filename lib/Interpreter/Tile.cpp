//===- Tile.cpp - Tiles on the host, and what ops do to them --------------===//

#include "tilewright/Interpreter/Tile.h"

using namespace llvm;
using namespace tilewright;
using namespace tilewright::interp;

/// Calls `visit(position in the tile, offset in the tensor)` for each element
/// of `tile` that lies inside the tensor.
template <typename Visit>
static void forEachInside(const HostTensor &tensor, ArrayRef<int64_t> offsets,
                          const Tile &tile, Visit visit) {
  struct Span {
    int64_t begin = 0, end = 1, stride = 0;
  } rows, columns;
  int64_t origin = 0;
  for (unsigned axis = 0, rank = tensor.getRank(); axis < rank; ++axis) {
    int64_t extent = axis + 1 == rank   ? tile.getColumns()
                     : axis + 2 == rank ? tile.getRows()
                                        : 1;
    int64_t offset = offsets[axis], size = tensor.getSizes()[axis];
    // Past this test the offset is small, and nothing below can overflow.
    if (offset >= size || offset <= -extent)
      return;
    rows = columns;
    columns = {std::max<int64_t>(-offset, 0), std::min(extent, size - offset),
               tensor.getStrides()[axis]};
    origin += offset * columns.stride;
  }
  int64_t width = tile.getColumns();
  for (int64_t i = rows.begin; i < rows.end; ++i)
    for (int64_t j = columns.begin; j < columns.end; ++j)
      visit(i * width + j, origin + i * rows.stride + j * columns.stride);
}

Tile interp::load(const HostTensor &tensor, ArrayRef<int64_t> offsets,
                  ArrayRef<int64_t> shape, Bits pad) {
  Tile tile(tensor.getType(), shape, pad);
  forEachInside(tensor, offsets, tile, [&](int64_t position, int64_t offset) {
    tile.elements[position] = tensor.get(offset);
  });
  return tile;
}

void interp::store(HostTensor &tensor, ArrayRef<int64_t> offsets,
                   const Tile &tile) {
  forEachInside(tensor, offsets, tile, [&](int64_t position, int64_t offset) {
    tensor.set(offset, tile.elements[position]);
  });
}

/// `Sum` is the 32-bit type of the accumulator, and `widen` gives an operand's
/// element in a type whose products convert to it.
template <typename Sum, typename Widen>
static Tile multiply(const Tile &lhs, const Tile &rhs, const Tile &acc,
                     Widen widen) {
  using Factor = decltype(widen(Bits()));
  int64_t depth = lhs.getColumns(), width = acc.getColumns();
  std::vector<Factor> right(rhs.elements.size());
  transform(rhs.elements, right.begin(), widen);

  Tile result = acc;
  std::vector<Sum> sums(width);
  for (int64_t i = 0; i < acc.getRows(); ++i) {
    Bits *row = &result.elements[i * width];
    for (int64_t j = 0; j < width; ++j)
      sums[j] = bit_cast<Sum>(uint32_t(row[j]));
    for (int64_t k = 0; k < depth; ++k) {
      Factor left = widen(lhs.elements[i * depth + k]);
      for (int64_t j = 0; j < width; ++j)
        sums[j] += Sum(Factor(left * right[k * width + j]));
    }
    for (int64_t j = 0; j < width; ++j)
      row[j] = bit_cast<uint32_t>(sums[j]);
  }
  return result;
}

Tile interp::dot(const Tile &lhs, const Tile &rhs, const Tile &acc) {
  const ElementType &type = *lhs.type;
  if (type.isFloat())
    return multiply<float>(lhs, rhs, acc,
                           [&](Bits bits) { return type.toFloat(bits); });
  // A product of two i8 fits 16 bits, which every CPU multiplies in vectors.
  return multiply<uint32_t>(lhs, rhs, acc,
                            [](Bits bits) { return int16_t(int8_t(bits)); });
}

Tile interp::broadcast(const Tile &source, ArrayRef<int64_t> shape,
                       std::optional<unsigned> axis) {
  Tile result(*source.type, shape, source.elements[0]);
  if (!axis)
    return result;
  for (int64_t i = 0; i < shape[0]; ++i)
    for (int64_t j = 0; j < shape[1]; ++j)
      result.elements[i * shape[1] + j] = source.elements[*axis == 0 ? i : j];
  return result;
}

Tile interp::transpose(const Tile &source) {
  int64_t rows = source.getRows(), columns = source.getColumns();
  Tile result(*source.type, {columns, rows});
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j)
      result.elements[j * rows + i] = source.elements[i * columns + j];
  return result;
}

Tile interp::slice(const Tile &source, ArrayRef<int64_t> offsets,
                   ArrayRef<int64_t> steps, ArrayRef<int64_t> shape) {
  Tile result(*source.type, shape);
  int64_t width = result.getColumns();
  for (int64_t i = 0; i < result.getRows(); ++i) {
    int64_t row = shape.size() == 2 ? offsets[0] + i * steps[0] : 0;
    int64_t first = row * source.getColumns() + offsets.back();
    for (int64_t j = 0; j < width; ++j)
      result.elements[i * width + j] =
          source.elements[first + j * steps.back()];
  }
  return result;
}
