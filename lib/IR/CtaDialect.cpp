//===- CtaDialect.cpp - The cta dialect, its layouts and its values -------===//

#include "tilewright/IR/Cta.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::cta;

#include "tilewright/IR/Cta.dialect.cpp.inc"
#include "tilewright/IR/Cta.enum.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/IR/Cta.typedef.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/IR/Cta.attrdef.cpp.inc"

void CtaDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilewright/IR/Cta.typedef.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilewright/IR/Cta.attrdef.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilewright/IR/Cta.op.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

static constexpr StringLiteral ownerNames[] = {"reg", "lane", "warp"};

static ParseResult parseDigit(AsmParser &parser, Digit &digit) {
  SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  const StringLiteral *owner = llvm::find(ownerNames, name);
  if (owner == std::end(ownerNames))
    return parser.emitError(location, "expected 'reg', 'lane' or 'warp'");
  digit.owner = Digit::Owner(owner - ownerNames);
  bool inThread = digit.owner == Digit::Register;
  if (parser.parseInteger(digit.size) ||
      (!inThread && (parser.parseStar() || parser.parseInteger(digit.stride))))
    return failure();
  if (digit.size < 1 || digit.size > tile::maxTileElements ||
      (!inThread && (digit.stride < 1 || digit.stride > warpSize ||
                     digit.stride * digit.size > warpSize)))
    return parser.emitError(location, "the digit is out of range");
  return success();
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SmallVector<Layout::Digits> axes;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        Layout::Digits &digits = axes.emplace_back();
        return parser.parseCommaSeparatedList(
            AsmParser::Delimiter::Square,
            [&] { return parseDigit(parser, digits.emplace_back()); });
      }))
    return {};
  return get(parser.getContext(), Layout(axes));
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(llvm::seq(getValue().getRank()), printer, [&](auto i) {
    printer << '[';
    llvm::interleaveComma(getValue().getDigits(i), printer, [&](Digit digit) {
      printer << ownerNames[digit.owner] << ' ' << digit.size;
      if (digit.owner != Digit::Register)
        printer << '*' << digit.stride;
    });
    printer << ']';
  });
  printer << '>';
}

bool cta::hasLayout(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile && isa_and_present<LayoutAttr>(tile.getEncoding());
}

const Layout &cta::getLayout(Type type) {
  return cast<LayoutAttr>(cast<RankedTensorType>(type).getEncoding())
      .getValue();
}

RankedTensorType cta::withLayout(Type type, const Layout &layout) {
  return cast<RankedTensorType>(type).cloneWithEncoding(
      LayoutAttr::get(type.getContext(), layout));
}

tile::LayoutRuleInterface cta::getLink(Operation *op) {
  auto rule = dyn_cast<tile::LayoutRuleInterface>(op);
  return rule && tile::isTile(op->getOperand(0).getType()) &&
                 tile::isTile(op->getResult(0).getType())
             ? rule
             : nullptr;
}

static bool coversTile(RankedTensorType tile) {
  const Layout &layout = getLayout(tile);
  return layout.getRank() == tile.getRank() &&
         llvm::all_of(llvm::seq(layout.getRank()), [&](unsigned axis) {
           double capacity = 1;
           for (Digit digit : layout.getDigits(axis))
             capacity *= double(digit.size);
           return capacity >= double(tile.getDimSize(axis)) &&
                  capacity <= double(tile::maxTileElements) * warpSize;
         });
}

bool cta::fitsLink(tile::LayoutRuleInterface link, unsigned operand) {
  const Layout &from = getLayout(link->getOperand(operand).getType()),
               &to = getLayout(link->getResult(0).getType());
  return link.inferSource(to, operand) == from || link.inferResult(from) == to;
}

static bool followsRule(Operation *op) {
  if (tile::LayoutRuleInterface link = getLink(op))
    return llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
      bool isLaidOut = hasLayout(op->getResult(0).getType());
      return hasLayout(use.get().getType()) == isLaidOut &&
             (!isLaidOut || fitsLink(link, use.getOperandNumber()));
    });
  RankedTensorType first = tile::findTileType(op);
  if (!first || (!tile::isPerElement(op) && !tile::isElementwise(op)))
    return true;
  auto agrees = [&](Type type) {
    auto tile = dyn_cast<RankedTensorType>(type);
    return !tile || tile.getEncoding() == first.getEncoding();
  };
  return llvm::all_of(op->getOperandTypes(), agrees) &&
         llvm::all_of(op->getResultTypes(), agrees);
}

LogicalResult PendingType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  RankedTensorType tile) {
  if (!tile::isTile(tile) || !hasLayout(tile) || !coversTile(tile))
    return emitError() << "what is pending is a tile with a layout";
  return success();
}

Type cta::getSettledType(Type type) {
  auto pending = dyn_cast<PendingType>(type);
  return pending ? pending.getTile() : type;
}

/// A copy of a sum that is in flight would miss what is still to be added.
static bool isUsedOnce(Value value) {
  return !isa<PendingType>(value.getType()) || value.use_empty() ||
         (value.hasOneUse() &&
          value.user_begin()->getBlock() == value.getParentBlock());
}

LogicalResult cta::verifyValues(Operation *op) {
  auto error = [&] { return op->emitError() << "'" << op->getName() << "' "; };
  auto loop = dyn_cast<scf::ForOp>(op);
  for (Type type : op->getResultTypes()) {
    if (hasLayout(type) && !coversTile(cast<RankedTensorType>(type)))
      return error() << "makes a tile that its layout does not cover";
    if (isa<CtaDialect>(type.getDialect()) &&
        !isa<CtaDialect>(op->getDialect()) && !(loop && isa<PendingType>(type)))
      return error() << "cannot choose " << type << " at run time";
  }
  if (!llvm::all_of(op->getResults(), isUsedOnce) ||
      (loop && !llvm::all_of(loop.getRegionIterArgs(), isUsedOnce)))
    return error() << "makes a pending value, which can have only one use, in "
                   << "its own block";
  if (!followsRule(op))
    return error() << "would have to move elements between threads; that "
                   << "takes a cta.convert";
  return success();
}
