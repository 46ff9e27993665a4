//===- TileDialect.cpp - The tile dialect, its types and its sugar --------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Tile.h"
#include "tilewright/Target/Target.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

#include "tilewright/IR/Tile.dialect.cpp.inc"
#include "tilewright/IR/Tile.enum.cpp.inc"
#include "tilewright/IR/Tile.interface.cpp.inc"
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
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type>(type) ||
         isFp8(type);
}

bool tile::isFp8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

Type tile::withElement(Type type, Type element) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? RankedTensorType::get(tile.getShape(), element,
                                      tile.getEncoding())
              : element;
}

Type ArgumentAttr::getTileElement() const {
  return isTensor() && getElementType().isUnsignedInteger(8)
             ? IntegerType::get(getContext(), 8)
             : getElementType();
}

unsigned tile::getElementBytes(Type type) {
  return type.isIndex() ? 8 : llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

int64_t tile::getTileBytes(RankedTensorType tile) {
  return tile.getNumElements() * getElementBytes(tile.getElementType());
}

int64_t tile::getUnitElements(Type type) {
  return Target::unitBytes / getElementBytes(type);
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
    parser.emitError(location) << "a tile cannot hold " << element
                               << (element.isUnsignedInteger(8)
                                       ? "; the tiles of such a tensor hold i8"
                                       : "");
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

/// Parses the rest of `!tile.if<FLAG, TYPE, TYPE>`.
static Type parseChosenType(AsmParser &parser) {
  bool flag = false;
  Type first, second;
  if (parser.parseLess() || parseFlag(parser, flag) || parser.parseComma() ||
      parser.parseType(first) || parser.parseComma() ||
      parser.parseType(second) || parser.parseGreater())
    return {};
  return flag ? first : second;
}

/// Parses the rest of `#tile.is<X, CHOICE, ...>`, which says whether X is among
/// the choices, or of `#tile.one_of<...>`, which is X and insists on it.
static Attribute parseMembership(AsmParser &parser, bool insist) {
  SMLoc location = parser.getCurrentLocation();
  SmallVector<Attribute> list;
  if (parser.parseLess() || parser.parseCommaSeparatedList([&] {
        return parser.parseAttribute(list.emplace_back());
      }) ||
      parser.parseGreater())
    return {};
  ArrayRef<Attribute> choices = ArrayRef(list).drop_front();
  bool found = llvm::is_contained(choices, list[0]);
  if (!insist)
    return parser.getBuilder().getBoolAttr(found);
  if (found)
    return list[0];
  parser.emitError(location) << list[0] << " is not one of " << choices;
  return {};
}

/// Parses the rest of `#tile.any_of<SIZE, ...>` to its first size. lib/Source
/// finds the others.
static Attribute parseChoices(AsmParser &parser) {
  SmallVector<int64_t> sizes;
  if (parser.parseLess() || parser.parseCommaSeparatedList([&] {
        return parseConstantSize(parser, sizes.emplace_back());
      }) ||
      parser.parseGreater())
    return {};
  return parser.getBuilder().getIndexAttr(sizes[0]);
}

static Attribute getFile(Location place) {
  auto line = dyn_cast<FileLineColLoc>(place);
  return line ? line.getFilename() : Attribute();
}

bool TileDialect::hasParsedChoices(Location place) const {
  std::scoped_lock guard(choicesLock);
  return filesWithChoices.contains(getFile(place));
}

Type TileDialect::parseType(DialectAsmParser &parser) const {
  SMLoc location = parser.getCurrentLocation();
  StringRef mnemonic;
  Type type;
  if (generatedTypeParser(parser, &mnemonic, type).has_value())
    return type;
  if (mnemonic == "of")
    return parseTileSugar(parser);
  if (mnemonic == "if")
    return parseChosenType(parser);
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
  if (mnemonic == "is" || mnemonic == "one_of")
    return parseMembership(parser, /*insist=*/mnemonic == "one_of");
  if (mnemonic == "any_of") {
    Attribute first = parseChoices(parser);
    std::scoped_lock guard(choicesLock);
    filesWithChoices.insert(getFile(parser.getEncodedSourceLoc(location)));
    return first;
  }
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
