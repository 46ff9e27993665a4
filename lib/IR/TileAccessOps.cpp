//===- TileAccessOps.cpp - Addresses, and the ops that take them ----------===//

#include "AddressRules.h"
#include "OffsetSyntax.h"
#include "tilewright/IR/Tile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

namespace {
/// `%tensor[%i, %j]`, or `%pointer`.
struct Address {
  OpAsmParser::UnresolvedOperand base;
  SmallVector<OpAsmParser::UnresolvedOperand> offsets;
  AffineMapAttr formula;

  ParseResult parse(OpAsmParser &parser) {
    return failure(parser.parseOperand(base) ||
                   parseOffsets(parser, offsets, formula,
                                AsmParser::Delimiter::OptionalSquare));
  }

  ParseResult resolve(OpAsmParser &parser, RankedTensorType tile,
                      OperationState &state) {
    Builder &builder = parser.getBuilder();
    Type type = offsets.empty() && !formula
                    ? Type(builder.getType<PtrType>(tile))
                    : builder.getType<RefType>();
    return failure(parser.resolveOperand(base, type, state.operands) ||
                   parser.resolveOperands(offsets, builder.getIndexType(),
                                          state.operands));
  }
};
} // namespace

template <typename Op>
static void printAddress(OpAsmPrinter &printer, Op op) {
  printer << ' ' << op.getAddress();
  if (isa<RefType>(op.getAddress().getType()))
    printOffsets(printer, op, op.getOffsets(), op.getFormulaAttr());
}

/// An address that a call supplies is checked once the call is inlined.
static LogicalResult verifyUntraced(Operation *op) {
  auto kernel = op->getParentOfType<KernelOp>();
  if (kernel ? contains<func::CallOp>(kernel)
             : op->getParentOfType<func::FuncOp>() != nullptr)
    return success();
  return op->emitError("an address must come from a kernel's argument");
}

static LogicalResult verifyTileOf(Operation *op, Value address,
                                  RankedTensorType tile) {
  TensorArgument tensor = TensorArgument::of(address);
  if (!tensor)
    return verifyUntraced(op);
  ArgumentAttr declared = tensor.declaration;
  if (tile.getElementType() != declared.getTileElement())
    return op->emitError() << "the tile holds " << tile.getElementType()
                           << ", but '" << tensor.getName() << "' holds "
                           << declared.getElementType()
                           << (declared.getElementType().isUnsignedInteger()
                                   ? ", whose tiles hold 'i8'"
                                   : "");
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

static LogicalResult verifyOffsetCount(Operation *op, Value address,
                                       FailureOr<size_t> count) {
  if (failed(count))
    return failure();
  TensorArgument tensor = TensorArgument::of(address);
  if (!tensor)
    return verifyUntraced(op);
  unsigned rank = tensor.declaration.getRank();
  if (*count != rank)
    return op->emitError() << "'" << tensor.getName() << "' needs an offset "
                           << "for each of its " << rank << " axes, but has "
                           << *count;
  return success();
}

LogicalResult tile::verifyAccess(Operation *op, Value address,
                                 ValueRange offsets, RankedTensorType tile,
                                 AffineMapAttr formula) {
  if (auto pointer = dyn_cast<PtrType>(address.getType())) {
    if (pointer.getTile() != tile || !offsets.empty() || formula)
      return op->emitError("an access through a block pointer takes the "
                           "pointer's tile type and no offsets");
    return success();
  }
  if (failed(verifyTileOf(op, address, tile)))
    return failure();
  return verifyOffsetCount(op, address, countOffsets(op, offsets, formula));
}

static LogicalResult verifyAxis(Operation *op, Value address, uint64_t axis) {
  TensorArgument tensor = TensorArgument::of(address);
  if (!tensor)
    return verifyUntraced(op);
  if (axis >= tensor.declaration.getRank())
    return op->emitError() << "'" << tensor.getName() << "' has no axis "
                           << int64_t(axis) << "; its axes count from 0 to "
                           << tensor.declaration.getRank() - 1;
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
  state.getOrAddProperties<Properties>().formula = address.formula;
  state.addTypes(tile);
  return success();
}

void LoadOp::print(OpAsmPrinter &printer) {
  printAddress(printer, *this);
  if (getPad())
    printer << " pad " << getPad();
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << " : " << getType();
}

LogicalResult LoadOp::verify() {
  if (getPad() && getPad().getType() != getType().getElementType())
    return emitError("the padding must have the tile's element type");
  return verifyAccess(*this, getAddress(), getOffsets(), getType(),
                      getFormulaAttr());
}

ParseResult StoreOp::parse(OpAsmParser &parser, OperationState &state) {
  Address address;
  OpAsmParser::UnresolvedOperand value;
  RankedTensorType tile;
  if (address.parse(parser) || parser.parseComma() ||
      parser.parseOperand(value) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(tile) || address.resolve(parser, tile, state) ||
      parser.resolveOperand(value, tile, state.operands))
    return failure();
  state.getOrAddProperties<Properties>().formula = address.formula;
  return success();
}

void StoreOp::print(OpAsmPrinter &printer) {
  printAddress(printer, *this);
  printer << ", " << getValue();
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << " : " << getValue().getType();
}

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getAddress(), getOffsets(), getValue().getType(),
                      getFormulaAttr());
}

LogicalResult LoadScalarOp::verify() {
  if (!isElementType(getType()))
    return emitError() << "a scalar cannot be of type " << getType();
  return verifyAccess(*this, getAddress(), getOffsets(),
                      RankedTensorType::get(1, getType()), getFormulaAttr());
}

LogicalResult ViewOp::verify() {
  FailureOr<size_t> count = countOffsets(*this, getBounds(), getFormulaAttr());
  if (failed(count))
    return failure();
  if (*count != 2)
    return emitError("a view takes a start and a size");
  return verifyAxis(*this, getTensor(), getAxis());
}

LogicalResult DimOp::verify() {
  return verifyAxis(*this, getTensor(), getAxis());
}

LogicalResult InBoundsOp::verify() {
  if (!getType().getElementType().isInteger(1))
    return emitError() << "the result holds i1, not "
                       << getType().getElementType();
  if (failed(verifyOffsetCount(
          *this, getTensor(),
          countOffsets(*this, getOffsets(), getFormulaAttr()))))
    return failure();
  return verifyAxis(*this, getTensor(), getType().getRank() - 1);
}

LogicalResult BlockPtrOp::verify() {
  if (!isTile(getType().getTile()))
    return emitError("a block pointer must point at a tile");
  return verifyAccess(*this, getTensor(), getOffsets(), getType().getTile(),
                      getFormulaAttr());
}

LogicalResult AdvanceOp::verify() {
  FailureOr<size_t> count =
      countOffsets(*this, getDistances(), getFormulaAttr());
  if (failed(count))
    return failure();
  size_t rank = getType().getTile().getRank();
  if (*count < rank)
    return emitError() << "the pointer needs a distance for each of its tile's "
                       << rank << " axes, but has " << *count;
  if (TensorArgument tensor = TensorArgument::of(getPointer());
      tensor && *count > tensor.declaration.getRank())
    return emitError() << "the pointer has " << *count << " distances, but '"
                       << tensor.getName() << "' has "
                       << tensor.declaration.getRank() << " axes";
  return success();
}

LogicalResult DescriptorOp::verify() {
  return verifyTileOf(*this, getTensor(), getTile());
}

RankedTensorType MatmulOp::getLoadedType(unsigned side) {
  ArgumentAttr tensor =
      TensorArgument::of(side ? getRhs() : getLhs()).declaration;
  SmallVector<int64_t, 2> shape = {getType().getDimSize(side),
                                   int64_t(getStep())};
  if ((side ? getRhsAxis() : getLhsAxis()) + 1 != tensor.getRank())
    std::swap(shape[0], shape[1]);
  return RankedTensorType::get(shape, tensor.getElementType());
}

LogicalResult MatmulOp::verify() {
  if (getType().getRank() != 2)
    return emitError("a matmul gives a tile with two axes");
  FailureOr<size_t> counts[] = {
      countOffsets(*this, getLhsOffsets(), getLhsFormulaAttr()),
      countOffsets(*this, getRhsOffsets(), getRhsFormulaAttr())};
  if (failed(counts[0]) || failed(counts[1]))
    return failure();
  if (!TensorArgument::of(getLhs()) || !TensorArgument::of(getRhs()))
    return verifyUntraced(*this);
  for (unsigned side : {0, 1}) {
    Value tensor = side ? getRhs() : getLhs();
    size_t rank = *counts[side] + 1;
    uint64_t axis = side ? getRhsAxis() : getLhsAxis();
    if (failed(verifyOffsetCount(*this, tensor, rank)))
      return failure();
    if (rank < 2 || axis + 2 < rank || axis >= rank)
      return emitError("the summed axis must be one of a tensor's last two");
    if (TensorArgument::of(tensor)
            .declaration.getElementType()
            .isUnsignedInteger())
      return emitError("a matmul reads bytes as signed, so it takes no ui8");
    int64_t size = std::max<int64_t>(getType().getDimSize(side), 1);
    if (getStep() < 1 || getStep() > uint64_t(maxTileElements / size))
      return emitError()
             << "the step must be positive, and give tiles of at most "
             << maxTileElements << " elements, but is " << int64_t(getStep());
    if (failed(verifyTileOf(*this, tensor, getLoadedType(side))))
      return failure();
  }
  return verifyProductTypes(*this, getLoadedType(0).getElementType(),
                            getLoadedType(1).getElementType(),
                            getType().getElementType());
}
