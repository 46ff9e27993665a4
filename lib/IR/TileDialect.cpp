//===- TileDialect.cpp - The tile dialect, its types and its sugar --------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Tile.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

#include "tilewright/IR/Tile.dialect.cpp.inc"
#include "tilewright/IR/Tile.enum.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/IR/Tile.typedef.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/IR/Tile.attrdef.cpp.inc"

void TileDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilewright/IR/Tile.typedef.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilewright/IR/Tile.attrdef.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilewright/IR/Tile.op.cpp.inc"
      >();
}

bool tile::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() &&
         (tensor.getRank() == 1 || tensor.getRank() == 2);
}

bool tile::isElementType(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1, 8, 16, 32, 64}, type.getIntOrFloatBitWidth());
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type>(type);
}

unsigned tile::getElementBytes(Type type) {
  return type.isIndex() ? 8 : llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

/// Parses the rest of `!tile.of<ELEMENT, SIZE, ...>` to a builtin tensor type.
static Type parseTileSugar(AsmParser &parser) {
  Type element;
  if (parser.parseLess())
    return {};
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseType(element) || parser.parseComma())
    return {};
  if (!isElementType(element)) {
    parser.emitError(location) << "a tile cannot hold " << element;
    return {};
  }
  SmallVector<int64_t> shape;
  auto parseExtent = [&]() -> ParseResult {
    SMLoc at = parser.getCurrentLocation();
    if (parseConstantSize(parser, shape.emplace_back()))
      return failure();
    if (shape.back() <= 0)
      return parser.emitError(at)
             << "a tile's size must be positive, but is " << shape.back();
    return success();
  };
  if (parser.parseCommaSeparatedList(parseExtent) || parser.parseGreater())
    return {};
  return RankedTensorType::get(shape, element);
}

Type TileDialect::parseType(DialectAsmParser &parser) const {
  SMLoc location = parser.getCurrentLocation();
  StringRef mnemonic;
  Type type;
  if (generatedTypeParser(parser, &mnemonic, type).has_value())
    return type;
  if (mnemonic == "of")
    return parseTileSugar(parser);
  parser.emitError(location) << "unknown type '!tile." << mnemonic << "'";
  return {};
}

void TileDialect::printType(Type type, DialectAsmPrinter &printer) const {
  (void)generatedTypePrinter(type, printer);
}

Attribute TileDialect::parseAttribute(DialectAsmParser &parser,
                                      Type type) const {
  SMLoc location = parser.getCurrentLocation();
  StringRef mnemonic;
  Attribute attribute;
  if (generatedAttributeParser(parser, &mnemonic, type, attribute).has_value())
    return attribute;
  if (mnemonic != "index") {
    parser.emitError(location)
        << "unknown attribute '#tile." << mnemonic << "'";
    return {};
  }
  int64_t value = 0;
  if (parser.parseLess() || parseConstantSize(parser, value) ||
      parser.parseGreater())
    return {};
  return parser.getBuilder().getIndexAttr(value);
}

void TileDialect::printAttribute(Attribute attribute,
                                 DialectAsmPrinter &printer) const {
  (void)generatedAttributePrinter(attribute, printer);
}
