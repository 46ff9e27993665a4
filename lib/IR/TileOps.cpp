//===- TileOps.cpp - Syntax and rules of the ops inside a kernel ----------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Schedule.h"
#include "tilewright/IR/Tile.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

/// An op spells the tile's type where it has a block pointer.
static ParseResult parsePointee(OpAsmParser &parser, Type &pointer) {
  RankedTensorType tile;
  if (parser.parseType(tile))
    return failure();
  pointer = PtrType::get(parser.getContext(), tile);
  return success();
}

static void printPointee(OpAsmPrinter &printer, Operation *, PtrType pointer) {
  printer << pointer.getTile();
}

static ParseResult parseOptionalAxis(OpAsmParser &parser, AxisAttr &axis) {
  SMLoc location = parser.getCurrentLocation();
  StringRef keyword;
  if (failed(parser.parseOptionalKeyword(&keyword)))
    return success();
  std::optional<Axis> named = symbolizeAxis(keyword);
  if (!named)
    return parser.emitError(location, "expected 'rows' or 'columns'");
  axis = AxisAttr::get(parser.getContext(), *named);
  return success();
}

static void printOptionalAxis(OpAsmPrinter &printer, Operation *,
                              AxisAttr axis) {
  if (axis)
    printer << ' ' << stringifyAxis(axis.getValue());
}

static ParseResult parseSliceRange(OpAsmParser &parser,
                                   DenseI64ArrayAttr &offsets,
                                   DenseI64ArrayAttr &steps) {
  auto parseList = [&](SmallVector<int64_t> &list) {
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
      return parseConstantSize(parser, list.emplace_back());
    });
  };
  SmallVector<int64_t> starts, strides;
  if (parseList(starts))
    return failure();
  if (failed(parser.parseOptionalKeyword("step")))
    strides.assign(starts.size(), 1);
  else if (parseList(strides))
    return failure();
  offsets = parser.getBuilder().getDenseI64ArrayAttr(starts);
  steps = parser.getBuilder().getDenseI64ArrayAttr(strides);
  return success();
}

static void printSliceRange(OpAsmPrinter &printer, Operation *,
                            DenseI64ArrayAttr offsets,
                            DenseI64ArrayAttr steps) {
  printer.printStrippedAttrOrType(offsets);
  if (llvm::all_of(steps.asArrayRef(), [](int64_t s) { return s == 1; }))
    return;
  printer << " step ";
  printer.printStrippedAttrOrType(steps);
}

#define GET_OP_CLASSES
#include "tilewright/IR/Tile.op.cpp.inc"

//===----------------------------------------------------------------------===//
// The grid
//===----------------------------------------------------------------------===//

ParseResult GridOp::parse(OpAsmParser &parser, OperationState &state) {
  Type index = parser.getBuilder().getIndexType();
  SmallVector<OpAsmParser::Argument> indices;
  SmallVector<OpAsmParser::UnresolvedOperand> bounds;
  SmallVector<int64_t> steps;
  if (parser.parseArgumentList(indices, AsmParser::Delimiter::Paren) ||
      parser.parseKeyword("to") ||
      parser.parseOperandList(bounds, AsmParser::Delimiter::Paren) ||
      parser.resolveOperands(bounds, index, state.operands) ||
      parser.parseKeyword("step") ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, [&] {
        return parseConstantSize(parser, steps.emplace_back());
      }))
    return failure();

  Properties &properties = state.getOrAddProperties<Properties>();
  properties.steps = parser.getBuilder().getDenseI64ArrayAttr(steps);
  if (succeeded(parser.parseOptionalKeyword("schedule")) &&
      parser.parseAttribute(properties.schedule))
    return failure();
  for (OpAsmParser::Argument &argument : indices)
    argument.type = index;
  Region *region = state.addRegion();
  if (parser.parseRegion(*region, indices))
    return failure();
  if (region->empty())
    region->emplaceBlock();
  return success();
}

void GridOp::print(OpAsmPrinter &printer) {
  printer << " (" << getBody()->getArguments() << ") to (" << getBounds()
          << ") step (";
  llvm::interleaveComma(getSteps(), printer);
  printer << ") ";
  if (getScheduleAttr())
    printer << "schedule " << getScheduleAttr() << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

LogicalResult GridOp::verify() {
  size_t rank = getBody()->getNumArguments();
  if (rank < 1 || rank > 3)
    return emitError() << "a grid has one to three axes, not " << rank;
  if (getBounds().size() != rank || getSteps().size() != rank)
    return emitError() << "a grid needs a bound and a step for each of its "
                       << rank << " axes, but has " << getBounds().size()
                       << " and " << getSteps().size();
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<IndexType>))
    return emitError("a grid counts in index");
  for (int64_t step : getSteps())
    if (step <= 0)
      return emitError() << "a grid's step must be positive, but is " << step;
  return Schedule::parse(getScheduleAttr(), rank, [&] { return emitError(); });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

namespace {
/// `%tensor[%i, %j]`, or `%pointer`.
struct Address {
  OpAsmParser::UnresolvedOperand base;
  SmallVector<OpAsmParser::UnresolvedOperand> offsets;

  ParseResult parse(OpAsmParser &parser) {
    auto parseOffset = [&]() -> ParseResult {
      OptionalParseResult result =
          parser.parseOptionalOperand(offsets.emplace_back());
      if (result.has_value())
        return *result;
      return parser.emitError(parser.getCurrentLocation(),
                              "an offset must be a value; make one from a "
                              "number with arith.constant");
    };
    return failure(parser.parseOperand(base) ||
                   parser.parseCommaSeparatedList(
                       AsmParser::Delimiter::OptionalSquare, parseOffset));
  }

  ParseResult resolve(OpAsmParser &parser, RankedTensorType tile,
                      OperationState &state) {
    Builder &builder = parser.getBuilder();
    Type type = offsets.empty() ? Type(builder.getType<PtrType>(tile))
                                : builder.getType<RefType>();
    return failure(parser.resolveOperand(base, type, state.operands) ||
                   parser.resolveOperands(offsets, builder.getIndexType(),
                                          state.operands));
  }
};
} // namespace

static void printAddress(OpAsmPrinter &printer, Value base,
                         OperandRange offsets) {
  printer << ' ' << base;
  if (!offsets.empty())
    printer << '[' << offsets << ']';
}

static LogicalResult verifyTileOf(Operation *op, Value address,
                                  RankedTensorType tile) {
  TensorArgument tensor = TensorArgument::of(address);
  if (!tensor)
    return op->emitError("an address must come from a kernel's argument");
  ArgumentAttr declared = tensor.getDeclaration();
  if (tile.getElementType() != declared.getElementType())
    return op->emitError() << "the tile holds " << tile.getElementType()
                           << ", but '" << tensor.getName() << "' holds "
                           << declared.getElementType();
  if (tile.getRank() > declared.getRank())
    return op->emitError() << "the tile has " << tile.getRank()
                           << " axes, but '" << tensor.getName() << "' has "
                           << declared.getRank();
  if (auto descriptor = address.getDefiningOp<DescriptorOp>();
      descriptor && descriptor.getTile() != tile)
    return op->emitError() << "the tile is " << tile
                           << ", but the descriptor is for "
                           << descriptor.getTile();
  return success();
}

static LogicalResult verifyAccess(Operation *op, Value address,
                                  OperandRange offsets, RankedTensorType tile) {
  if (auto pointer = dyn_cast<PtrType>(address.getType())) {
    if (pointer.getTile() != tile || !offsets.empty())
      return op->emitError("an access through a block pointer takes the "
                           "pointer's tile type and no offsets");
    return success();
  }
  if (failed(verifyTileOf(op, address, tile)))
    return failure();
  TensorArgument tensor = TensorArgument::of(address);
  unsigned rank = tensor.getDeclaration().getRank();
  if (offsets.size() != rank)
    return op->emitError() << "'" << tensor.getName() << "' needs an offset "
                           << "for each of its " << rank << " axes, but has "
                           << offsets.size();
  return success();
}

ParseResult LoadOp::parse(OpAsmParser &parser, OperationState &state) {
  Address address;
  SmallVector<OpAsmParser::UnresolvedOperand, 1> pad;
  RankedTensorType tile;
  if (address.parse(parser) ||
      (succeeded(parser.parseOptionalKeyword("pad")) &&
       parser.parseOperand(pad.emplace_back())) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(tile) || address.resolve(parser, tile, state) ||
      parser.resolveOperands(pad, tile.getElementType(), state.operands))
    return failure();
  state.getOrAddProperties<Properties>().operandSegmentSizes = {
      1, int32_t(address.offsets.size()), int32_t(pad.size())};
  state.addTypes(tile);
  return success();
}

void LoadOp::print(OpAsmPrinter &printer) {
  printAddress(printer, getAddress(), getOffsets());
  if (getPad())
    printer << " pad " << getPad();
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << " : " << getType();
}

LogicalResult LoadOp::verify() {
  if (getPad() && getPad().getType() != getType().getElementType())
    return emitError("the padding must have the tile's element type");
  return verifyAccess(*this, getAddress(), getOffsets(), getType());
}

ParseResult StoreOp::parse(OpAsmParser &parser, OperationState &state) {
  Address address;
  OpAsmParser::UnresolvedOperand value;
  RankedTensorType tile;
  return failure(address.parse(parser) || parser.parseComma() ||
                 parser.parseOperand(value) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseColonType(tile) ||
                 address.resolve(parser, tile, state) ||
                 parser.resolveOperand(value, tile, state.operands));
}

void StoreOp::print(OpAsmPrinter &printer) {
  printAddress(printer, getAddress(), getOffsets());
  printer << ", " << getValue();
  printer.printOptionalAttrDict((*this)->getAttrs());
  printer << " : " << getValue().getType();
}

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getAddress(), getOffsets(), getValue().getType());
}

LogicalResult BlockPtrOp::verify() {
  if (!isTile(getType().getTile()))
    return emitError("a block pointer must point at a tile");
  return verifyAccess(*this, getTensor(), getOffsets(), getType().getTile());
}

LogicalResult AdvanceOp::verify() {
  size_t rank = getType().getTile().getRank();
  if (getDistances().size() != rank)
    return emitError() << "the pointer needs a distance for each of its tile's "
                       << rank << " axes, but has " << getDistances().size();
  return success();
}

LogicalResult DescriptorOp::verify() {
  return verifyTileOf(*this, getTensor(), getTile());
}

//===----------------------------------------------------------------------===//
// Compute
//===----------------------------------------------------------------------===//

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
  Type element = lhs.getElementType();
  if (element != rhs.getElementType())
    return emitError() << "a dot's operands must hold one type, not " << element
                       << " and " << rhs.getElementType();
  if (!element.isF16() && !element.isBF16() && !element.isInteger(8))
    return emitError() << "a dot takes f16, bf16 or i8, not " << element;
  Builder builder(getContext());
  Type sum = element.isInteger() ? Type(builder.getI32Type())
                                 : Type(builder.getF32Type());
  if (acc.getElementType() != sum)
    return emitError() << "a dot of " << element << " sums in " << sum
                       << ", not " << acc.getElementType();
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
