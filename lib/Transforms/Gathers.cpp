//===- Gathers.cpp - Handing a gather of rows to the producer -------------===//

#include "Gathers.h"

#include "Rewrite.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// Copies the ops behind a tile, each to just after its original.
class Copier {
public:
  explicit Copier(function_ref<bool(Operation *)> isEarly) : isEarly(isEarly) {}

  /// Null if that would take anything but loads and arithmetic.
  Value copy(Value tile, const Layout &layout);
  void undo();

private:
  function_ref<bool(Operation *)> isEarly;
  llvm::MapVector<std::pair<Value, Type>, Operation *> copies;
  /// A producer has few registers, and longer formulas are the consumers'.
  int budget = 64;
};
} // namespace

Value Copier::copy(Value tile, const Layout &layout) {
  if (!tile::isTile(tile.getType()))
    return tile;
  RankedTensorType type = cta::withLayout(tile.getType(), layout);
  if (Operation *known = copies.lookup({tile, type}))
    return known->getResult(0);
  Operation *op = tile.getDefiningOp();
  if (!op || --budget < 0)
    return {};
  if (auto convert = dyn_cast<cta::ConvertOp>(op);
      convert && convert.keepsAxes() && convert.getOffsets().empty())
    return copy(convert.getSource(), layout);
  if (!(tile::isElementwise(op) ||
        isa<arith::ConstantOp, tile::BroadcastOp, tile::GatherOp, tile::IotaOp,
            tile::LoadOp, tile::TransposeOp>(op)) ||
      !isEarly(op))
    return {};

  tile::LayoutRuleInterface link = cta::getLink(op);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(
            copy(operand, link ? *link.inferSource(layout, 0) : layout)))
      return {};
  OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
  Operation *own = copies[{tile, type}] = builder.clone(*op);
  own->setOperands(operands);
  setLayout(own->getResult(0), layout);
  if (isa<tile::AccessOpInterface>(own)) {
    own->removeAttr(cta::attr::prefetch);
    own->setAttr(cta::attr::reason,
                 builder.getStringAttr("the producer needs it, for a gather"));
  }
  return own->getResult(0);
}

void Copier::undo() {
  for (auto &entry : llvm::reverse(copies))
    entry.second->erase();
}

bool tilewright::handToProducer(tile::GatherOp gather, unsigned contiguous,
                                int64_t warps,
                                function_ref<bool(Operation *)> isEarly) {
  auto type = cast<RankedTensorType>(gather.getType());
  int64_t unit = tile::getUnitElements(type.getElementType());
  Layout layout = Layout::coalesced(type.getShape(), contiguous, unit, warps);
  Copier copier(isEarly);
  Value fetched = layout.getRun(contiguous) % unit == 0
                      ? copier.copy(gather, layout)
                      : Value();
  if (!fetched) {
    copier.undo();
    return false;
  }
  Operation *own = fetched.getDefiningOp();
  IRRewriter builder(own->getNextNode());
  own->setAttr(cta::attr::route,
               builder.getAttr<cta::RouteAttr>(cta::Path::Async, contiguous,
                                               ArrayRef<int64_t>()));
  own->setAttr(cta::attr::reason,
               builder.getStringAttr("aligned rows, fetched ahead by index"));
  builder.replaceAllUsesWith(
      gather, convertLayout(builder, gather.getLoc(), fetched, type,
                            Position(2, 0), Position(2, 1)));
  return true;
}
