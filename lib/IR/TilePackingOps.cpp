//===- TilePackingOps.cpp - Rules of the ops in Packing.td ----------------===//

#include "tilewright/IR/Tile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

/// The result has the shape of `like`, but for its `size` along `axis`.
static LogicalResult verifyResized(Operation *op, RankedTensorType like,
                                   size_t axis, int64_t size, Type element) {
  SmallVector<int64_t, 2> shape(like.getShape());
  shape[axis] = size;
  auto expected = RankedTensorType::get(shape, element);
  auto result = cast<RankedTensorType>(op->getResult(0).getType());
  if (result.dropEncoding() != expected)
    return op->emitError() << "'" << op->getName() << "' gives " << expected
                           << ", not " << result;
  return success();
}

static int64_t getSize(Type tile, size_t axis) {
  // Whoever made a larger tile is refused for it.
  return std::min(cast<ShapedType>(tile).getDimSize(axis), maxTileElements + 1);
}

LogicalResult ConcatOp::verify() {
  if (getParts().empty())
    return emitError("there is nothing to put together");
  auto first = cast<RankedTensorType>(getParts()[0].getType());
  if (int64_t(getAxis()) < 0)
    return emitError("tiles can be joined only along their last two axes");
  if (getAxis() >= uint64_t(first.getRank()))
    return emitError() << first << " has no axis " << int64_t(getAxis());
  int64_t size = 0;
  for (Type type : getParts().getTypes()) {
    auto part = cast<RankedTensorType>(type);
    if (part.getRank() != first.getRank() ||
        part.getElementType() != first.getElementType() ||
        (part.getRank() == 2 &&
         part.getDimSize(1 - getAxis()) != first.getDimSize(1 - getAxis())))
      return emitError() << first << " and " << part << " may differ only in "
                         << "their size along axis " << getAxis();
    size += getSize(part, getAxis());
  }
  return verifyResized(*this, first, getAxis(), size, first.getElementType());
}

SmallVector<Position> ConcatOp::getCorners() {
  SmallVector<Position> corners;
  Position corner(getType().getRank());
  for (Type part : getParts().getTypes()) {
    corners.push_back(corner);
    corner[getAxis()] += getSize(part, getAxis());
  }
  return corners;
}

std::optional<Layout> ConcatOp::inferResult(const Layout &source) {
  if (source.getCapacity(getAxis()) !=
          getSize(getParts()[0].getType(), getAxis()) ||
      !llvm::all_equal(getParts().getTypes()))
    return std::nullopt;
  return source.repeat(getAxis(), getNumOperands());
}

std::optional<Layout> ConcatOp::inferSource(const Layout &result,
                                            unsigned operand) {
  return result.slice(
      getType().getShape(), getCorners()[operand],
      cast<ShapedType>(getOperand(operand).getType()).getShape(),
      Position(getType().getRank(), 1));
}

LogicalResult InterleaveOp::verify() {
  if (getParts().empty() || !llvm::all_equal(getParts().getTypes()))
    return emitError("only tiles of one type can be interleaved");
  auto part = cast<RankedTensorType>(getParts()[0].getType());
  size_t last = part.getRank() - 1;
  return verifyResized(*this, part, last,
                       getSize(part, last) * getNumOperands(),
                       part.getElementType());
}

static bool hasWholeBytes(Type element) {
  return isElementType(element) && !element.isIndex() && !element.isInteger(1);
}

/// Each `bits` of the source become an element of the result.
static LogicalResult verifyCut(Operation *op, int64_t bits) {
  auto source = cast<RankedTensorType>(op->getOperand(0).getType());
  size_t last = source.getRank() - 1;
  int64_t total = getSize(source, last) * source.getElementTypeBitWidth();
  if (total % bits != 0)
    return op->emitError() << "the last axis of " << source << " has " << total
                           << " bits, which is no multiple of " << bits;
  return verifyResized(op, source, last, total / bits,
                       getElementTypeOrSelf(op->getResult(0)));
}

LogicalResult BitcastOp::verify() {
  for (RankedTensorType type : {getSource().getType(), getType()})
    if (!hasWholeBytes(type.getElementType()))
      return emitError() << "a bitcast takes floats, and integers of 8 to 64 "
                         << "bits, not " << type.getElementType();
  return verifyCut(*this, getType().getElementTypeBitWidth());
}

LogicalResult UnpackOp::verify() {
  Type from = getSource().getType().getElementType(),
       to = getType().getElementType();
  if (!hasWholeBytes(from) || !from.isInteger())
    return emitError() << "numbers are packed in i8, i16, i32 or i64, not "
                       << from;
  bool isScale = getFormat() == Narrow::E8M0;
  bool isInteger = !isScale && getFormat() != Narrow::E2M1;
  if (!hasWholeBytes(to) || isFp8(to) || (to.isInteger() && !isInteger) ||
      (to.isF16() && isScale))
    return emitError() << "'" << stringifyNarrow(getFormat()) << "' unpacks to "
                       << (isInteger ? "an integer of 8 to 64 bits, " : "")
                       << (isScale ? "" : "f16, ") << "bf16 or f32, not " << to;
  return verifyCut(*this, getBits());
}
