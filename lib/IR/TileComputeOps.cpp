//===- TileComputeOps.cpp - Rules of the ops from tiles to tiles ----------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Tile.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

static LogicalResult verifyReduced(Operation *op, RankedTensorType source,
                                   std::optional<Axis> axis, Type result) {
  if (source.getRank() != (axis ? 2 : 1))
    return op->emitError(
        "a tile with two axes is reduced by rows or by columns, "
        "and a vector as a whole");
  Type element = source.getElementType(), expected = element;
  if (axis)
    expected = source.dropEncoding().clone(source.getDimSize(unsigned(*axis)));
  if (auto tile = dyn_cast<RankedTensorType>(result))
    result = tile.dropEncoding();
  if (result != expected)
    return op->emitError() << "the reduction gives " << expected << ", not "
                           << result;
  return success();
}

LogicalResult ReduceOp::verify() {
  Type element = getSource().getType().getElementType();
  if (element.isInteger(1) || isFp8(element))
    return emitError() << "a tile of " << element
                       << " must be widened before it is reduced";
  if (getKind() == Reduction::AbsMax && !isa<FloatType>(element))
    return emitError() << "'absmax' takes floats, not " << element;
  return verifyReduced(*this, getSource().getType(), getAxis(), getType());
}

LogicalResult SqReduceOp::verify() {
  RankedTensorType source = getSource().getType();
  if (!source.getElementType().isF32() || source.getRank() != 2)
    return emitError()
           << "squares are summed from an f32 tile with two axes, not "
           << source;
  return verifyReduced(*this, source, Axis::Rows, getType());
}

LogicalResult IotaOp::verify() {
  Type element = getType().getElementType();
  if (getType().getRank() != 1 || !element.isIntOrIndex() ||
      getElementBytes(element) < 4)
    return emitError() << "an iota is a vector of i32, i64 or index, not "
                       << getType();
  return success();
}

LogicalResult ReshapeOp::verify() {
  RankedTensorType from = getSource().getType(), to = getType();
  if (from.getElementType() != to.getElementType() ||
      from.getNumElements() != to.getNumElements())
    return emitError() << "a reshape keeps the elements and their type, so "
                       << from << " cannot become " << to;
  return success();
}

/// Checks the shape of something that is repeated across `tile`.
static LogicalResult verifyRepeated(Operation *op, Type source,
                                    std::optional<Axis> axis,
                                    RankedTensorType tile) {
  auto vector = dyn_cast<RankedTensorType>(source);
  if (!axis) {
    if (vector)
      return op->emitError("a vector needs 'by rows' or 'by columns'");
    return success();
  }
  if (!vector || vector.getRank() != 1 || tile.getRank() != 2)
    return op->emitError() << "a value for each of the " << stringifyAxis(*axis)
                           << " needs a vector and a tile with two axes";
  int64_t count = tile.getDimSize(unsigned(*axis));
  if (vector.getDimSize(0) != count)
    return op->emitError() << "the tile has " << count << " "
                           << stringifyAxis(*axis) << ", but the vector has "
                           << vector.getDimSize(0) << " elements";
  return success();
}

static LogicalResult verifyWidens(Operation *op, Type source, Type tile) {
  auto from = dyn_cast<FloatType>(getElementTypeOrSelf(source));
  auto to = dyn_cast<FloatType>(getElementTypeOrSelf(tile));
  if (!to)
    return op->emitError() << "'" << op->getName() << "' takes a float tile; "
                           << "convert this one with arith.sitofp";
  if (!from || (from != to && from.getWidth() >= to.getWidth()))
    return op->emitError() << getElementTypeOrSelf(source)
                           << " does not widen to the tile's " << Type(to);
  return success();
}

LogicalResult BroadcastOp::verify() {
  Type element = getElementTypeOrSelf(getSource());
  if (element != getType().getElementType())
    return emitError() << "a broadcast keeps its element type, but this one "
                       << "goes from " << element << " to "
                       << getType().getElementType();
  return verifyRepeated(*this, getSource().getType(), getAxis(), getType());
}

LogicalResult TransposeOp::verify() {
  RankedTensorType from = getSource().getType(), to = getType();
  if (from.getRank() != 2 || from.getElementType() != to.getElementType() ||
      !llvm::equal(from.getShape(), llvm::reverse(to.getShape())))
    return emitError() << "a transpose swaps two axes and keeps the element "
                       << "type, so " << from << " cannot become " << to;
  return success();
}

LogicalResult tile::verifySlice(Operation *op, RankedTensorType from,
                                RankedTensorType to, ArrayRef<int64_t> offsets,
                                ArrayRef<int64_t> steps) {
  size_t rank = from.getRank();
  if (to.getShape().size() != rank || offsets.size() != rank ||
      steps.size() != rank || from.getElementType() != to.getElementType())
    return op->emitError("a slice keeps the tile's axes and element type, and "
                         "takes an offset and a step for each axis");
  for (auto [axis, offset, step] : llvm::enumerate(offsets, steps)) {
    int64_t size = from.getDimSize(axis), count = to.getDimSize(axis);
    if (step > maxSizeConstant)
      return op->emitError("a slice's step is limited to 2^31");
    if (offset < 0 || offset >= size || step < 1 ||
        count - 1 > (size - 1 - offset) / step)
      return op->emitError()
             << count << " elements from " << offset << " in steps of " << step
             << " do not lie within the " << size << " along axis " << axis;
  }
  return success();
}

LogicalResult SliceOp::verify() {
  return verifySlice(*this, getSource().getType(), getType(), getOffsets(),
                     getSteps());
}

LogicalResult ConvertOp::verify() {
  Type from = getSource().getType(), to = getType();
  if (!isa<FloatType>(getElementTypeOrSelf(from)) ||
      !isa<FloatType>(getElementTypeOrSelf(to)) ||
      failed(verifyCompatibleShape(from, to)))
    return emitError() << "a conversion is between floats of one shape, so "
                       << from << " cannot become " << to;
  return success();
}

LogicalResult ScaleOp::verify() {
  if (failed(verifyWidens(*this, getFactor().getType(), getType())))
    return failure();
  return verifyRepeated(*this, getFactor().getType(), getAxis(), getType());
}

LogicalResult RowVecOp::verify() {
  if (failed(verifyWidens(*this, getVector().getType(), getType())))
    return failure();
  return verifyRepeated(*this, getVector().getType(), Axis::Columns, getType());
}

LogicalResult QuantizeOp::verify() {
  RankedTensorType tile = getTile().getType();
  if (!isa<FloatType>(tile.getElementType()) ||
      !isa<FloatType>(getElementTypeOrSelf(getAbsmax())))
    return emitError("a tile and its absmax must hold floats to be quantised");
  if (Type bytes = withElement(tile, IntegerType::get(getContext(), 8));
      getType() != bytes)
    return emitError() << "quantising gives " << bytes << ", not " << getType();
  return verifyRepeated(*this, getAbsmax().getType(), getAxis(), tile);
}

LogicalResult tile::verifyProductTypes(Operation *op, Type lhs, Type rhs,
                                       Type acc) {
  if (lhs != rhs && !(isFp8(lhs) && isFp8(rhs)))
    return op->emitError() << "a dot's operands must hold one type, not " << lhs
                           << " and " << rhs;
  if (!isa<FloatType>(lhs) && !lhs.isInteger(8))
    return op->emitError() << "a dot takes floats or i8, not " << lhs;
  Builder builder(op);
  Type sum =
      lhs.isInteger() ? Type(builder.getI32Type()) : Type(builder.getF32Type());
  if (acc != sum)
    return op->emitError() << "a dot of " << lhs << " sums in " << sum
                           << ", not " << acc;
  return success();
}

LogicalResult DotOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType(),
                   acc = getAcc().getType();
  if (lhs.getRank() != 2 || rhs.getRank() != 2 || acc.getRank() != 2)
    return emitError("a dot takes tiles with two axes");
  if (lhs.getDimSize(1) != rhs.getDimSize(0))
    return emitError() << "the left tile has " << lhs.getDimSize(1)
                       << " columns, but the right tile has "
                       << rhs.getDimSize(0) << " rows";
  if (acc.getDimSize(0) != lhs.getDimSize(0) ||
      acc.getDimSize(1) != rhs.getDimSize(1))
    return emitError() << "the product is " << lhs.getDimSize(0) << "x"
                       << rhs.getDimSize(1) << ", but the accumulator is "
                       << acc.getDimSize(0) << "x" << acc.getDimSize(1);
  return verifyProductTypes(*this, lhs.getElementType(), rhs.getElementType(),
                            acc.getElementType());
}

//===----------------------------------------------------------------------===//
// Layout rules
//===----------------------------------------------------------------------===//

std::optional<Layout> ReduceOp::inferResult(const Layout &source) {
  return source.dropAxis(getReducedAxis());
}

std::optional<Layout> SliceOp::inferResult(const Layout &source) {
  return source.slice(getSource().getType().getShape(), getOffsets(),
                      getType().getShape(), getSteps());
}

std::optional<Layout> BroadcastOp::inferSource(const Layout &result, unsigned) {
  return result.dropAxis(1 - unsigned(getAxisAttr().getValue()));
}

std::optional<Layout> TransposeOp::inferResult(const Layout &source) {
  return source.transpose();
}

std::optional<Layout> TransposeOp::inferSource(const Layout &result, unsigned) {
  return result.transpose();
}

std::optional<Layout> ReshapeOp::inferResult(const Layout &source) {
  return source.reshape(getSource().getType().getShape(), getType().getShape());
}

std::optional<Layout> ReshapeOp::inferSource(const Layout &result, unsigned) {
  return result.reshape(getType().getShape(), getSource().getType().getShape());
}
