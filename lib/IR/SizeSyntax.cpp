//===- SizeSyntax.cpp - Integer expressions in kernel source --------------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Tile.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright::tile;

static constexpr unsigned maxAtoms = 64;

namespace {
class SizeParser {
public:
  SizeParser(AsmParser &parser, SmallVectorImpl<DimName> *dims)
      : parser(parser), dims(dims) {}
  SizeParser(OpAsmParser &parser, OffsetValues &values)
      : parser(parser), opParser(&parser), values(&values) {}

  /// Each of these returns null after it reports an error.
  AffineExpr parseSum();

private:
  AffineExpr parseTerm();
  AffineExpr parseSigned();
  AffineExpr parseAtom();
  AffineExpr parseBytes();
  AffineExpr fail(SMLoc location, const Twine &message) {
    parser.emitError(location, message);
    return {};
  }
  AffineExpr checkRange(SMLoc location, AffineExpr size);

  AsmParser &parser;
  SmallVectorImpl<DimName> *dims = nullptr;
  /// These two are set for an offset.
  OpAsmParser *opParser = nullptr;
  OffsetValues *values = nullptr;
  unsigned atoms = 0;
};
} // namespace

std::string tilewright::tile::findSizeFault(AffineExpr size) {
  std::string fault;
  unsigned parts = 0;
  size.walk([&](AffineExpr part) {
    ++parts;
    if (auto constant = dyn_cast<AffineConstantExpr>(part);
        constant && (constant.getValue() < -maxSizeConstant ||
                     constant.getValue() > maxSizeConstant))
      fault = "a number in a size is limited to 2^31";
    auto binary = dyn_cast<AffineBinaryOpExpr>(part);
    if (!binary || part.getKind() == AffineExprKind::Add)
      return;
    auto right = dyn_cast<AffineConstantExpr>(binary.getRHS());
    if (!right ||
        (part.getKind() != AffineExprKind::Mul && right.getValue() <= 0))
      fault = "a size's factors must be constants, and its divisors positive "
              "ones";
  });
  if (parts > maxAtoms)
    return llvm::formatv("a size is limited to {0} parts", maxAtoms);
  return fault;
}

AffineExpr SizeParser::checkRange(SMLoc location, AffineExpr size) {
  std::string fault = findSizeFault(size);
  return fault.empty() ? size : fail(location, fault);
}

AffineExpr SizeParser::parseBytes() {
  SMLoc location = parser.getCurrentLocation();
  Type type;
  if (parser.parseType(type) || parser.parseRParen())
    return {};
  if (!isElementType(type))
    return fail(location, "'bytes' takes one of " + elementTypeNames);
  return parser.getBuilder().getAffineConstantExpr(getElementBytes(type));
}

int64_t tilewright::tile::getWrittenNumber(IntegerAttr integer) {
  APInt bits = integer.getValue();
  // A boolean has no sign bit, and neither has an i0.
  if (integer.getType().isUnsignedInteger() || isa<BoolAttr>(integer) ||
      bits.getBitWidth() == 0)
    return int64_t(bits.getLimitedValue(INT64_MAX));
  return bits.trySExtValue().value_or(INT64_MAX);
}

AffineExpr SizeParser::parseAtom() {
  SMLoc location = parser.getCurrentLocation();
  if (++atoms > maxAtoms)
    return fail(location, "a size is limited to " + Twine(maxAtoms) + " parts");
  if (succeeded(parser.parseOptionalLParen())) {
    AffineExpr inner = parseSum();
    return inner && succeeded(parser.parseRParen()) ? inner : AffineExpr();
  }

  if (values) {
    OpAsmParser::UnresolvedOperand value;
    OptionalParseResult found = opParser->parseOptionalOperand(value);
    if (found.has_value()) {
      values->push_back(value);
      return failed(*found)
                 ? AffineExpr()
                 : getAffineSymbolExpr(values->size() - 1, parser.getContext());
    }
  }

  StringRef name;
  if (succeeded(parser.parseOptionalKeyword(&name))) {
    if (name == "bytes" && succeeded(parser.parseOptionalLParen()))
      return parseBytes();
    if (values)
      return fail(location, "an offset cannot name '" + name +
                                "'; a dimension or a value is written %" +
                                name + ", and a parameter #" + name);
    if (!dims)
      return fail(location, "this size must be a constant, but names '" + name +
                                "'; a parameter is written #" + name);
    if (llvm::none_of(*dims, [&](DimName dim) { return dim.name == name; }))
      dims->push_back({name, location});
    if (dims->size() > maxDims)
      return fail(location,
                  "a kernel is limited to " + Twine(maxDims) + " dimensions");
    auto *dim = llvm::find_if(*dims, [&](DimName d) { return d.name == name; });
    return getAffineSymbolExpr(dim - dims->begin(), parser.getContext());
  }

  int64_t value = 0;
  if (OptionalParseResult literal = parser.parseOptionalInteger(value);
      literal.has_value()) {
    if (failed(*literal))
      return {};
  } else {
    Attribute alias;
    if (parser.parseAttribute(alias))
      return {};
    auto integer = dyn_cast<IntegerAttr>(alias);
    if (!integer)
      return fail(location, Twine(values ? "an offset" : "a size") +
                                " must be an integer");
    value = getWrittenNumber(integer);
  }
  return checkRange(location, parser.getBuilder().getAffineConstantExpr(value));
}

AffineExpr SizeParser::parseSigned() {
  bool isNegated = succeeded(parser.parseOptionalMinus());
  AffineExpr atom = parseAtom();
  return atom && isNegated ? -atom : atom;
}

AffineExpr SizeParser::parseTerm() {
  AffineExpr left = parseSigned();
  while (left) {
    SMLoc location = parser.getCurrentLocation();
    StringRef op = "*";
    if (failed(parser.parseOptionalStar()) &&
        failed(
            parser.parseOptionalKeyword(&op, {"floordiv", "ceildiv", "mod"})))
      break;
    AffineExpr right = parseSigned();
    if (!right)
      return {};
    auto constant = dyn_cast<AffineConstantExpr>(right);
    if (op == "*" && !constant && !isa<AffineConstantExpr>(left))
      return fail(location,
                  Twine("one side of '*' must be a constant") +
                      (values ? "; multiply two values with arith.muli" : ""));
    if (op != "*" && (!constant || constant.getValue() <= 0))
      return fail(location, "'" + op + "' needs a positive constant divisor");
    left = checkRange(location, op == "*"          ? left * right
                                : op == "floordiv" ? left.floorDiv(right)
                                : op == "ceildiv"  ? left.ceilDiv(right)
                                                   : left % right);
  }
  return left;
}

AffineExpr SizeParser::parseSum() {
  AffineExpr left = parseTerm();
  while (left) {
    SMLoc location = parser.getCurrentLocation();
    bool add = succeeded(parser.parseOptionalPlus());
    if (!add && failed(parser.parseOptionalMinus()))
      break;
    AffineExpr right = parseTerm();
    if (!right)
      return {};
    left = checkRange(location, add ? left + right : left - right);
  }
  return left;
}

ParseResult tilewright::tile::parseSize(AsmParser &parser, AffineExpr &size,
                                        SmallVectorImpl<DimName> &dims) {
  size = SizeParser(parser, &dims).parseSum();
  return success(size != nullptr);
}

ParseResult tilewright::tile::parseOffset(OpAsmParser &parser,
                                          AffineExpr &offset,
                                          OffsetValues &values) {
  offset = SizeParser(parser, values).parseSum();
  if (!offset)
    return failure();
  SMLoc location = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalSlash()))
    return parser.emitError(location, "divide with 'floordiv' or 'ceildiv'");
  return success();
}

ParseResult tilewright::tile::parseFlag(AsmParser &parser, bool &flag) {
  SMLoc location = parser.getCurrentLocation();
  Attribute value;
  if (parser.parseAttribute(value))
    return failure();
  if (!isa<BoolAttr>(value))
    return parser.emitError(location)
           << "expected true or false, not " << value;
  flag = cast<BoolAttr>(value).getValue();
  return success();
}

ParseResult tilewright::tile::parseConstantSize(AsmParser &parser,
                                                int64_t &size) {
  AffineExpr folded = SizeParser(parser, nullptr).parseSum();
  if (!folded)
    return failure();
  size = cast<AffineConstantExpr>(folded).getValue();
  return success();
}

void tilewright::tile::printSize(raw_ostream &out, AffineExpr size,
                                 ArrayAttr dims) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size)) {
    out << cast<StringAttr>(dims[symbol.getPosition()]).getValue();
    return;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(size);
  if (!binary) {
    out << size;
    return;
  }
  auto printSide = [&](AffineExpr side) {
    bool nested = isa<AffineBinaryOpExpr>(side);
    out << (nested ? "(" : "");
    printSize(out, side, dims);
    out << (nested ? ")" : "");
  };
  AffineExprKind kind = size.getKind();
  printSide(binary.getLHS());
  out << (kind == AffineExprKind::Add        ? " + "
          : kind == AffineExprKind::Mul      ? " * "
          : kind == AffineExprKind::FloorDiv ? " floordiv "
          : kind == AffineExprKind::CeilDiv  ? " ceildiv "
                                             : " mod ");
  printSide(binary.getRHS());
}

std::optional<int64_t> tilewright::tile::evaluateSize(AffineExpr size,
                                                      ArrayRef<int64_t> dims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineSymbolExpr>(size))
    return dims[dim.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(size);
  std::optional<int64_t> a = evaluateSize(binary.getLHS(), dims),
                         b = evaluateSize(binary.getRHS(), dims);
  if (!a || !b)
    return std::nullopt;
  if (size.getKind() == AffineExprKind::Add)
    return llvm::checkedAdd(*a, *b);
  if (size.getKind() == AffineExprKind::Mul)
    return llvm::checkedMul(*a, *b);
  if (*b <= 0)
    return std::nullopt;
  if (size.getKind() == AffineExprKind::Mod)
    return llvm::mod(*a, *b);
  return size.getKind() == AffineExprKind::CeilDiv
             ? llvm::divideCeilSigned(*a, *b)
             : llvm::divideFloorSigned(*a, *b);
}
