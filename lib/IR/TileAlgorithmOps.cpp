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
  bool isLong = getElementTypeOrSelf(getType()).isSignlessInteger(64);
  Type expected =
      withElement(getCounters().getType(),
                  getKind() == Distribution::Bits
                      ? Type(builder.getIntegerType(isLong ? 64 : 32))
                      : Type(builder.getF32Type()));
  if (getType() != expected)
    return emitError() << "'" << stringifyDistribution(getKind()) << "' gives "
                       << expected << ", not " << getType();
  return success();
}

static RankedTensorType getSourceType(Operation *op) {
  return cast<RankedTensorType>(op->getOperand(0).getType());
}

static LogicalResult verifyAxis(Operation *op, std::optional<Axis> axis) {
  if (getSourceType(op).getRank() == (axis ? 2 : 1))
    return success();
  return op->emitError() << "'" << op->getName() << "' "
                         << (axis ? "takes a vector with no 'by'"
                                  : "takes a tile with two axes 'by rows' or "
                                    "'by columns'");
}

/// Checks an op that compares or adds along the rows or columns of its operand.
static LogicalResult verifyLines(Operation *op, std::optional<Axis> axis) {
  if (Type element = getSourceType(op).getElementType();
      element.isInteger(1) || isFp8(element))
    return op->emitError() << "'" << op->getName() << "' takes no " << element
                           << "; widen the tile with "
                           << (isFp8(element) ? "tile.convert" : "arith.extui");
  return verifyAxis(op, axis);
}

/// One `element` for each line of the operand.
static Type getReducedType(Operation *op, std::optional<Axis> axis,
                           Type element) {
  if (!axis)
    return element;
  return RankedTensorType::get(getSourceType(op).getDimSize(unsigned(*axis)),
                               element);
}

static LogicalResult verifyAtMost(Operation *op, int64_t most,
                                  StringRef remedy) {
  ArrayRef<int64_t> shape = getSourceType(op).getShape();
  if (shape.back() > 0 &&
      (shape.size() == 2 ? shape.front() : 1) > most / shape.back())
    return op->emitError() << "'" << op->getName() << "' takes up to " << most
                           << " elements; " << remedy;
  return success();
}

static LogicalResult verifyPositions(Operation *op) {
  Type expected = withElement(op->getResult(0).getType(),
                              IntegerType::get(op->getContext(), 32));
  if (Type given = op->getResult(1).getType(); given != expected)
    return op->emitError() << "the positions are " << expected << ", not "
                           << given;
  return success();
}

LogicalResult ArgOp::verify() {
  if (failed(verifyLines(*this, getAxis())))
    return failure();
  Type expected =
      getReducedType(*this, getAxis(), IntegerType::get(getContext(), 32));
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
  return verifyPositions(*this);
}

LogicalResult SortOp::verify() {
  return success(
      succeeded(verifyLines(*this, getAxis())) &&
      succeeded(verifyAtMost(*this, maxElements, "sort fewer lines at once")) &&
      succeeded(verifyPositions(*this)));
}

/// Lines of odd length are padded in a tile of up to twice the size.
static constexpr int64_t maxCombined = maxTileElements / 2;

LogicalResult CumsumOp::verify() {
  if (failed(verifyAtMost(*this, maxCombined,
                          "carry the sum from one smaller tile to the next")))
    return failure();
  return verifyLines(*this, getAxis());
}

static LogicalResult verifySources(Operation *op, std::optional<Axis> axis) {
  if (op->getNumOperands() == 0)
    return op->emitError() << "'" << op->getName() << "' needs a tile";
  for (Type type : op->getOperandTypes())
    if (cast<ShapedType>(type).getShape() != getSourceType(op).getShape())
      return op->emitError() << "the tiles must have one shape, unlike "
                             << getSourceType(op) << " and " << type;
  if (failed(verifyAxis(op, axis)))
    return failure();
  return verifyAtMost(op, maxCombined,
                      "carry the result from one smaller tile to the next");
}

LogicalResult ScanOp::verify() { return verifySources(*this, getAxis()); }

LogicalResult FoldOp::verify() {
  if (failed(verifySources(*this, getAxis())))
    return failure();
  auto expected = llvm::map_to_vector(getSources(), [&](Value source) {
    return getReducedType(*this, getAxis(), getElementTypeOrSelf(source));
  });
  if (getResultTypes() != TypeRange(expected))
    return emitError() << "the results are " << expected << ", not "
                       << getResultTypes();
  return success();
}

/// The region is applied to whole tiles, one op at a time.
static LogicalResult verifyCombiner(Operation *op) {
  Block &body = op->getRegion(0).front();
  auto elements = llvm::map_to_vector(
      op->getOperands(), [](Value tile) { return getElementTypeOrSelf(tile); });
  SmallVector<Type> twice(elements);
  llvm::append_range(twice, elements);
  if (body.getArgumentTypes() != TypeRange(twice))
    return op->emitError() << "the region takes an element of each tile, and "
                           << "then another of each: " << twice;
  if (!isa<YieldOp>(body.back()) ||
      body.back().getOperandTypes() != TypeRange(elements))
    return body.back().emitError()
           << "the region must end with a tile.yield of " << elements;
  WalkResult result = body.walk([](Operation *inner) -> WalkResult {
    if ((isElementwise(inner) ||
         isa<arith::ConstantOp, ConvertOp, ProtectedOp, YieldOp, scf::IfOp,
             scf::YieldOp, func::CallOp>(inner)) &&
        llvm::all_of(inner->getResultTypes(), isElementType))
      return success();
    return inner->emitError()
           << "the region of a fold or a scan computes on "
           << "scalars, so it cannot hold this '" << inner->getName() << "'";
  });
  return failure(result.wasInterrupted());
}

LogicalResult FoldOp::verifyRegions() { return verifyCombiner(*this); }
LogicalResult ScanOp::verifyRegions() { return verifyCombiner(*this); }
