//===- TileOps.cpp - Parts of the ops' syntax -----------------------------===//

#include "IndexSyntax.h"
#include "OffsetSyntax.h"
#include "tilewright/IR/Tile.h"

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

static ParseResult parseStep(OpAsmParser &parser, IntegerAttr &size) {
  int64_t value = 0;
  if (parseConstantSize(parser, value))
    return failure();
  size = parser.getBuilder().getI64IntegerAttr(value);
  return success();
}

static void printStep(OpAsmPrinter &printer, Operation *, IntegerAttr size) {
  printer << size.getInt();
}

/// Parses `[%i, *, %j]`.
static ParseResult parseSummedOffsets(OpAsmParser &parser, OffsetValues &values,
                                      AffineMapAttr &formula,
                                      IntegerAttr &axis) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<AffineExpr> offsets;
  int stars = 0;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        if (failed(parser.parseOptionalStar()))
          return parseOffset(parser, offsets.emplace_back(), values);
        ++stars;
        axis = parser.getBuilder().getI64IntegerAttr(int64_t(offsets.size()));
        return ParseResult(success());
      }))
    return failure();
  if (stars != 1)
    return parser.emitError(location, "mark the one axis to sum over with '*'");
  formula = getFormula(offsets, values.size());
  return success();
}

static void printSummedOffsets(OpAsmPrinter &printer, Operation *,
                               OperandRange values, AffineMapAttr formula,
                               IntegerAttr axis) {
  SmallVector<std::string> offsets = spellOffsets(printer, values, formula);
  offsets.insert(
      offsets.begin() + std::min<uint64_t>(axis.getInt(), offsets.size()), "*");
  printer << '[' << llvm::join(offsets, ", ") << ']';
}

/// Parses `START size SIZE`.
static ParseResult parseViewBounds(OpAsmParser &parser, OffsetValues &values,
                                   AffineMapAttr &formula) {
  AffineExpr start, size;
  if (parseOffset(parser, start, values) || parser.parseKeyword("size") ||
      parseOffset(parser, size, values))
    return failure();
  formula = getFormula({start, size}, values.size());
  return success();
}

static void printViewBounds(OpAsmPrinter &printer, Operation *,
                            OperandRange values, AffineMapAttr formula) {
  printer << llvm::join(spellOffsets(printer, values, formula), " size ");
}

#define GET_OP_CLASSES
#include "tilewright/IR/Tile.op.cpp.inc"
