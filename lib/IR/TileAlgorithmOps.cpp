//===- TileAlgorithmOps.cpp - Rules of random numbers, ranks and scans ----===//

#include "tilewright/IR/Tile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

LogicalResult RandomOp::verify() {
  Type counter = getElementTypeOrSelf(getCounters());
  if (!counter.isIntOrIndex() || getElementBytes(counter) < 4)
    return emitError() << "counters are i32, i64 or index, not " << counter;
  Builder builder(getContext());
  Type expected =
      withElement(getCounters().getType(), getKind() == Distribution::Bits
                                               ? Type(builder.getI32Type())
                                               : Type(builder.getF32Type()));
  if (getType() != expected)
    return emitError() << "'" << stringifyDistribution(getKind()) << "' gives "
                       << expected << ", not " << getType();
  return success();
}

/// Checks an op that works along the rows or columns of its operand.
static LogicalResult verifyLines(Operation *op, std::optional<Axis> axis) {
  auto source = cast<RankedTensorType>(op->getOperand(0).getType());
  if (source.getRank() != (axis ? 2 : 1))
    return op->emitError() << "'" << op->getName() << "' "
                           << (axis ? "takes a vector with no 'by'"
                                    : "takes a tile with two axes 'by rows' or "
                                      "'by columns'");
  if (Type element = source.getElementType();
      element.isInteger(1) || isFp8(element))
    return op->emitError() << "'" << op->getName() << "' takes no " << element
                           << "; widen the tile with "
                           << (isFp8(element) ? "tile.convert" : "arith.extui");
  return success();
}

LogicalResult ArgOp::verify() {
  if (failed(verifyLines(*this, getAxis())))
    return failure();
  Type expected = IntegerType::get(getContext(), 32);
  if (std::optional<Axis> axis = getAxis())
    expected = RankedTensorType::get(
        getSource().getType().getDimSize(unsigned(*axis)), expected);
  if (getType() != expected)
    return emitError() << "the positions are " << expected << ", not "
                       << getType();
  return success();
}

LogicalResult TopOp::verify() {
  if (failed(verifyLines(*this, getAxis())))
    return failure();
  RankedTensorType source = getSource().getType();
  RankedTensorType values = getValues().getType();
  unsigned along = getAxis() == Axis::Rows ? 1 : 0;
  SmallVector<int64_t> shape(source.getShape());
  shape[along] = along ? values.getShape().back() : values.getShape().front();
  if (Type expected = source.clone(shape); values != expected)
    return emitError() << "the " << shape[along] << " largest are " << expected
                       << ", not " << values;
  if (shape[along] > source.getDimSize(along))
    return emitError() << "cannot take the " << shape[along] << " largest of "
                       << source.getDimSize(along) << " elements";
  if (Type expected = withElement(values, IntegerType::get(getContext(), 32));
      getPositions().getType() != expected)
    return emitError() << "the positions are " << expected << ", not "
                       << getPositions().getType();
  return success();
}

LogicalResult CumsumOp::verify() {
  // Lines of odd length are padded in a tile of twice the size.
  constexpr int64_t most = maxTileElements / 2;
  ArrayRef<int64_t> shape = getType().getShape();
  if (shape.back() > 0 &&
      (shape.size() == 2 ? shape.front() : 1) > most / shape.back())
    return emitError() << "'tile.cumsum' takes up to " << most << " elements; "
                       << "carry the sum from one smaller tile to the next";
  return verifyLines(*this, getAxis());
}
