//===- Packing.cpp - The meaning of the ops in Packing.td -----------------===//

#include "Packing.h"

#include "tilewright/Interpreter/Evaluate.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

Tile interp::concatenate(tile::ConcatOp op, ArrayRef<const Tile *> parts) {
  Tile whole = makeLike(op.getType());
  for (auto [part, corner] : llvm::zip_equal(parts, op.getCorners())) {
    int64_t top = corner.size() == 2 ? corner[0] : 0;
    for (int64_t row : llvm::seq(part->getRows()))
      std::copy_n(
          &part->elements[row * part->getColumns()], part->getColumns(),
          &whole.elements[(top + row) * whole.getColumns() + corner.back()]);
  }
  return whole;
}

Tile interp::interleave(tile::InterleaveOp op, ArrayRef<const Tile *> parts) {
  Tile whole = makeLike(op.getType());
  for (auto [i, bits] : llvm::enumerate(whole.elements))
    bits = parts[i % parts.size()]->elements[i / parts.size()];
  return whole;
}

/// The field of `width` bits with this number, among all those of `source`.
static Bits getField(const Tile &source, size_t number, unsigned width) {
  unsigned own = source.type->width;
  Bits field = 0;
  for (unsigned done = 0; done < width; done += own) {
    size_t start = number * width + done;
    field |= source.elements[start / own] >> start % own << done;
  }
  return field & llvm::maskTrailingOnes<Bits>(width);
}

Tile interp::bitcast(tile::BitcastOp op, const Tile &source) {
  Tile result = makeLike(op.getType());
  for (auto [i, bits] : llvm::enumerate(result.elements))
    bits = getField(source, i, result.type->width);
  return result;
}

static float decode(tile::Narrow format, Bits field) {
  constexpr float fp4[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  switch (format) {
  case tile::Narrow::Int4:
    return float(llvm::SignExtend64<4>(field));
  case tile::Narrow::UInt4:
    return float(field);
  case tile::Narrow::E2M1:
    return field < 8 ? fp4[field] : -fp4[field - 8];
  case tile::Narrow::E8M0:
    return field == 255 ? NAN : std::ldexp(1.0F, int(field) - 127);
  }
  llvm_unreachable("every format is listed");
}

Tile interp::unpack(tile::UnpackOp op, const Tile &source) {
  Tile result = makeLike(op.getType());
  const ElementType &type = *result.type;
  // Rounding is slow, and there are few values.
  SmallVector<Bits, 16> values;
  for (Bits field : llvm::seq<Bits>(1 << op.getBits())) {
    float value = decode(op.getFormat(), field);
    values.push_back(type.isFloat()
                         ? type.fromFloat(value)
                         : int64_t(value) &
                               llvm::maskTrailingOnes<Bits>(type.width));
  }
  for (auto [i, bits] : llvm::enumerate(result.elements))
    bits = values[getField(source, i, op.getBits())];
  return result;
}
