//===- TilePerElementOps.cpp - Rules of the ops in PerElement.td ----------===//

#include "AddressRules.h"
#include "IndexSyntax.h"
#include "tilewright/IR/Tile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

/// The driver's printf takes 32 values, two of which are the position.
static constexpr size_t maxPrinted = 30;

/// Each of `types` is a scalar, or a tile with the shape of `like`.
static LogicalResult verifyShapes(Operation *op, TypeRange types, Type like) {
  for (Type type : types) {
    if (!isElementType(getElementTypeOrSelf(type)) ||
        (isa<ShapedType>(type) && !isTile(type)))
      return op->emitError() << "'" << op->getName()
                             << "' takes scalars and tiles, not " << type;
    if (isTile(type) && getMaskType(type) != getMaskType(like))
      return op->emitError()
             << "'" << op->getName() << "' works element by "
             << "element, so " << type
             << " must be a scalar or have the shape of " << like;
  }
  return success();
}

static LogicalResult verifyIndexed(Operation *op, ValueRange indices,
                                   DenseI64ArrayAttr runs, Type value) {
  if (failed(verifyShapes(op, value, value)) ||
      failed(verifyIndices(op, indices, runs, value)))
    return failure();
  // The op's shape is not the tensor's concern.
  auto one = RankedTensorType::get(1, getElementTypeOrSelf(value));
  Value tensor = getTensorOf(op->getOperand(0));
  return verifyAccess(op, tensor ? tensor : op->getOperand(0), indices, one);
}

LogicalResult GatherOp::verify() {
  return verifyIndexed(*this, getIndices(), getRunsAttr(), getType());
}

LogicalResult ScatterOp::verify() {
  return verifyIndexed(*this, getIndices(), getRunsAttr(),
                       getValue().getType());
}

LogicalResult AtomicOp::verify() {
  if (failed(verifyIndexed(*this, getIndices(), getRunsAttr(), getType())))
    return failure();
  if ((getKind() == Update::Cas) != bool(getExpected()))
    return emitError("'cas' needs 'expect', and no other atomic takes it");
  Type element = getElementTypeOrSelf(getType());
  bool isArithmetic =
      llvm::is_contained({Update::Add, Update::Max, Update::Min}, getKind());
  if (element.isIntOrIndex()
          ? getElementBytes(element) >= 4
          : !isFp8(element) &&
                (isArithmetic ||
                 (getKind() == Update::Exchange && element.isF32())))
    return success();
  return emitError() << "an atomic '" << stringifyUpdate(getKind())
                     << "' takes i32, i64, index"
                     << (isArithmetic                    ? ", f16, bf16 or f32"
                         : getKind() == Update::Exchange ? " or f32"
                                                         : "")
                     << ", not " << element;
}

/// LLVM ends the process at a `$` that it cannot read.
static LogicalResult verifyLine(PtxOp op, StringRef line, size_t registers) {
  if (!llvm::all_of(line, [](char c) {
        return llvm::isPrint(c) || c == '\n' || c == '\t';
      }))
    return op.emitError("PTX must be printable ASCII");
  for (StringRef rest = line; rest.contains('$');) {
    rest = rest.split('$').second;
    size_t number = 0;
    if (!rest.consume_front("$") &&
        (rest.consumeInteger(10, number) || number >= registers))
      return op.emitError() << "in \"" << line << "\", each $ must be doubled, "
                            << "or be followed by a number below " << registers
                            << ", the count of results and operands";
  }
  return success();
}

LogicalResult PtxOp::verify() {
  SmallVector<Type> types(getResultTypes());
  llvm::append_range(types, (*this)->getOperandTypes());
  RankedTensorType tile = findTileType(*this);
  if (failed(verifyShapes(*this, types, tile)))
    return failure();
  if (tile && !llvm::all_of(getResultTypes(), isTile))
    return emitError("PTX on tiles gives tiles, not scalars");
  for (Type type : types)
    if (Type element = getElementTypeOrSelf(type);
        getElementBytes(element) == 1 && !element.isInteger(1))
      return emitError() << "PTX has no registers for " << element
                         << "; widen it to 16 bits";
  for (StringRef line : getLines().getAsValueRange<StringAttr>())
    if (failed(verifyLine(*this, line, types.size())))
      return failure();
  return success();
}

void PtxOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!getPure())
    effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult PrintOp::verify() {
  if (getInputs().size() > maxPrinted)
    return emitError() << "a print takes up to " << maxPrinted << " values";
  if (getLabel().contains('\0'))
    return emitError("a label cannot hold a null character");
  return verifyShapes(*this, getInputs().getTypes(), findTileType(*this));
}

LogicalResult AssertOp::verify() {
  Type type = getCondition().getType();
  if (!getElementTypeOrSelf(type).isSignlessInteger(1))
    return emitError() << "a condition is i1 or a tile of i1, not " << type;
  if (getMessage().contains('\0'))
    return emitError("a message cannot hold a null character");
  return verifyShapes(*this, type, findTileType(*this));
}
