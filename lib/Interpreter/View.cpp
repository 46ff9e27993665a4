//===- View.cpp - Move tiles to and from part of a tensor -----------------===//

#include "tilewright/Interpreter/View.h"

using namespace llvm;
using namespace tilewright;
using namespace tilewright::interp;

View View::narrow(unsigned axis, int64_t start, int64_t size) const {
  View part = *this;
  part.sizes[axis] = 0;
  if (start >= 0 && start < sizes[axis] && size > 0) {
    part.sizes[axis] = std::min(size, sizes[axis] - start);
    part.corner += start * tensor->getStrides()[axis];
  }
  return part;
}

std::optional<int64_t> View::locate(ArrayRef<int64_t> indices) const {
  int64_t offset = corner;
  for (auto [index, size, stride] : zip(indices, sizes, tensor->getStrides())) {
    if (index < 0 || index >= size)
      return std::nullopt;
    offset += index * stride;
  }
  return offset;
}

/// A template, so that loads and stores make no call for each element.
template <typename Visit>
void View::forEachInside(ArrayRef<int64_t> offsets, ArrayRef<int64_t> shape,
                         Visit visit) const {
  int64_t width = shape.empty() ? 1 : shape.back(),
          height = shape.size() == 2 ? shape[0] : 1;
  struct Span {
    int64_t begin = 0, end = 1, stride = 0;
  } rows, columns;
  int64_t origin = corner;
  for (unsigned axis = 0, rank = sizes.size(); axis < rank; ++axis) {
    int64_t extent = axis + 1 == rank ? width : axis + 2 == rank ? height : 1;
    int64_t offset = offsets[axis], size = sizes[axis];
    // Past this test the offset is small, and nothing below can overflow.
    if (offset >= size || offset <= -extent)
      return;
    rows = columns;
    columns = {std::max<int64_t>(-offset, 0), std::min(extent, size - offset),
               tensor->getStrides()[axis]};
    origin += offset * columns.stride;
  }
  for (int64_t i = rows.begin; i < rows.end; ++i)
    for (int64_t j = columns.begin; j < columns.end; ++j)
      visit(i * width + j, origin + i * rows.stride + j * columns.stride);
}

void View::forEachElement(ArrayRef<int64_t> offsets, ArrayRef<int64_t> shape,
                          ElementVisitor visit) const {
  forEachInside(offsets, shape, visit);
}

Tile View::load(ArrayRef<int64_t> offsets, ArrayRef<int64_t> shape,
                Bits pad) const {
  Tile tile(tensor->getType(), shape, pad);
  forEachInside(offsets, tile.shape, [&](int64_t position, int64_t offset) {
    tile.elements[position] = tensor->get(offset);
  });
  return tile;
}

void View::store(ArrayRef<int64_t> offsets, const Tile &tile) const {
  forEachInside(offsets, tile.shape, [&](int64_t position, int64_t offset) {
    tensor->set(offset, tile.elements[position]);
  });
}

Tile View::getInside(ArrayRef<int64_t> offsets, ArrayRef<int64_t> shape) const {
  Tile tile(*ElementType::named("i1"), shape);
  forEachInside(offsets, tile.shape, [&](int64_t position, int64_t) {
    tile.elements[position] = 1;
  });
  return tile;
}
