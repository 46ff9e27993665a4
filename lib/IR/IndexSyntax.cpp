//===- IndexSyntax.cpp - Indices that stand for whole tiles ---------------===//

#include "IndexSyntax.h"
#include "tilewright/IR/Cta.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

ParseResult
tile::parseIndices(OpAsmParser &parser,
                   SmallVectorImpl<OpAsmParser::UnresolvedOperand> &indices,
                   DenseI64ArrayAttr &runs) {
  SmallVector<int64_t> places;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        ParseResult result = parser.parseOperand(indices.emplace_back());
        if (succeeded(result) && succeeded(parser.parseOptionalColon()))
          places.push_back(int64_t(indices.size()) - 1);
        return result;
      }))
    return failure();
  if (!places.empty())
    runs = parser.getBuilder().getDenseI64ArrayAttr(places);
  return success();
}

static bool isRun(DenseI64ArrayAttr runs, size_t place) {
  return runs && llvm::is_contained(runs.asArrayRef(), int64_t(place));
}

void tile::printIndices(OpAsmPrinter &printer, Operation *, ValueRange indices,
                        DenseI64ArrayAttr runs) {
  printer << '[';
  llvm::interleaveComma(llvm::enumerate(indices), printer, [&](auto index) {
    printer << index.value() << (isRun(runs, index.index()) ? ":" : "");
  });
  printer << ']';
}

static int64_t getRank(Type type) {
  return isTile(type) ? cast<ShapedType>(type).getRank() : 0;
}

bool tile::isVectorForMatrix(Type index, Type value) {
  return getRank(index) == 1 && getRank(value) == 2;
}

/// The tile's axis along which the index in `place` varies, if it is short.
static unsigned getAxis(size_t place, size_t count, Type value) {
  return place + 1 == count ? getRank(value) - 1 : 0;
}

LogicalResult tile::verifyIndices(Operation *op, ValueRange indices,
                                  DenseI64ArrayAttr runs, Type value) {
  for (auto [place, type] : llvm::enumerate(indices.getTypes())) {
    Type element = getElementTypeOrSelf(type);
    if (!isElementType(element) || !element.isIntOrIndex() ||
        element.isInteger(1))
      return op->emitError() << "an index is a signed integer, not " << element;
    bool isShort = isRun(runs, place) || isVectorForMatrix(type, value);
    if (isShort && isTile(value) && cta::hasLayout(value))
      return op->emitError("in cta code, an index is a scalar or a whole tile");
    if (isRun(runs, place)) {
      if (type != element || int64_t(indices.size() - place) > getRank(value))
        return op->emitError("a run starts from a scalar, and stands in one of "
                             "the last places, which are the tile's axes");
    } else if (isShort) {
      unsigned axis = getAxis(place, indices.size(), value);
      int64_t count = cast<ShapedType>(value).getDimSize(axis);
      if (cast<ShapedType>(type).getDimSize(0) != count)
        return op->emitError()
               << "a vector in this place has an index for each of the tile's "
               << count << " " << stringifyAxis(Axis(axis)) << ", unlike "
               << type;
    } else if (type != element &&
               (!isTile(type) || getMaskType(type) != getMaskType(value))) {
      return op->emitError()
             << "'" << op->getName() << "' works element by element, so "
             << type << " must be a scalar or have the shape of " << value;
    }
  }
  return success();
}

/// A vector of `count` positions, from `start` on.
static Value createRun(ImplicitLocOpBuilder &b, Value start, int64_t count) {
  auto type = RankedTensorType::get(count, b.getIndexType());
  if (!start.getType().isIndex())
    start = arith::IndexCastOp::create(b, b.getIndexType(), start);
  Value first = BroadcastOp::create(b, type, start, nullptr);
  return arith::AddIOp::create(b, first, IotaOp::create(b, type));
}

void tile::expandIndices(MutableOperandRange indices, Attribute runs,
                         Type value) {
  ImplicitLocOpBuilder b(indices.getOwner()->getLoc(), indices.getOwner());
  for (auto [place, use] : llvm::enumerate(indices)) {
    unsigned axis = getAxis(place, indices.size(), value);
    if (isRun(cast_if_present<DenseI64ArrayAttr>(runs), place))
      use.set(
          createRun(b, use.get(), cast<ShapedType>(value).getDimSize(axis)));
    if (isVectorForMatrix(use.get().getType(), value))
      use.set(BroadcastOp::create(
          b, withElement(value, getElementTypeOrSelf(use.get())), use.get(),
          b.getAttr<AxisAttr>(Axis(axis))));
  }
}
