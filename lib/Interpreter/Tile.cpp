//===- Tile.cpp - Tiles on the host, and what ops do to them --------------===//

#include "tilewright/Interpreter/Tile.h"

using namespace llvm;
using namespace tilewright;
using namespace tilewright::interp;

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
