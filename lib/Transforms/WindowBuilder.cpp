//===- WindowBuilder.cpp - Compute a tile one part at a time --------------===//

#include "WindowBuilder.h"

#include "Rewrite.h"

using namespace mlir;
using namespace tilewright;

RankedTensorType tilewright::getWindowType(Value tile, const Window &window) {
  auto type = cast<RankedTensorType>(tile.getType());
  std::optional<Layout> layout =
      cta::getLayout(type).slice(type.getShape(), window.offsets, window.sizes,
                                 Position(type.getRank(), 1));
  return layout ? cta::withLayout(type.clone(window.sizes), *layout)
                : RankedTensorType();
}

static bool isRepeatable(Operation *op) {
  return tile::isElementwise(op) ||
         isa<arith::ConstantOp, tile::BroadcastOp, tile::SliceOp, tile::IotaOp,
             tile::LoadOp, tile::LoadScalarOp, tile::ViewOp, tile::DimOp,
             scf::IfOp, scf::YieldOp>(op);
}

void WindowBuilder::shift(MutableOperandRange offsets, const Window &window,
                          Operation *op) {
  OpBuilder before(op);
  for (auto [offset, by] :
       llvm::zip(llvm::reverse(offsets), llvm::reverse(window.offsets)))
    if (by != 0)
      offset.set(arith::AddIOp::create(
          before, op->getLoc(), offset.get(),
          arith::ConstantIndexOp::create(before, op->getLoc(), by)));
}

Value WindowBuilder::repeatSlice(tile::SliceOp slice, const Window &window,
                                 Type type) {
  Window source;
  Position phases;
  for (auto [axis, start, step] :
       llvm::enumerate(slice.getOffsets(), slice.getSteps())) {
    phases.push_back(start % step);
    source.offsets.push_back(start - start % step +
                             window.offsets[axis] * step);
    source.sizes.push_back(std::min(
        window.sizes[axis] * step,
        slice.getSource().getType().getDimSize(axis) - source.offsets.back()));
  }
  if (!getWindowType(slice.getSource(), source))
    return {};
  Value part = get(slice.getSource(), source);
  if (part.getType() == type)
    return part;
  return tile::SliceOp::create(builder, slice.getLoc(), type, part, phases,
                               slice.getSteps());
}

/// Copies the branch whole, and adds a result for the window. What the window
/// does not need is left for dead code elimination.
Value WindowBuilder::repeatBranch(scf::IfOp branch, unsigned result,
                                  const Window &window, Type type) {
  Operation *copy = appendResults(builder.clone(*branch), type, {});
  for (Region &region : copy->getRegions()) {
    OpBuilder::InsertionGuard guard(builder);
    auto outside = built;
    Operation *yield = region.front().getTerminator();
    builder.setInsertionPoint(yield);
    yield->insertOperands(yield->getNumOperands(),
                          get(yield->getOperand(result), window));
    built = std::move(outside);
  }
  return copy->getResults().back();
}

Value WindowBuilder::repeat(Operation *op, unsigned result,
                            const Window &window, Type type) {
  // Slices inside a branch give its loads other windows than its own.
  const Window *known = contains<tile::SliceOp>(op) ? nullptr : &window;
  WalkResult blocked = op->walk([&](Operation *inner) {
    return isRepeatable(inner) && mayRepeat(inner, known)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  // Work from outside a loop stays there.
  if (blocked.wasInterrupted() || op->getParentOfType<scf::ForOp>() != loop)
    return {};
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    return repeatSlice(slice, window, type);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return repeatBranch(branch, result, window, type);

  Window ofOperands = window;
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op))
    if (std::optional<tile::Axis> axis = broadcast.getAxis())
      ofOperands = {{window.offsets[unsigned(*axis)]},
                    {window.sizes[unsigned(*axis)]}};
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(
        tile::isTile(operand.getType()) ? get(operand, ofOperands) : operand);
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  if (auto constant = dyn_cast<arith::ConstantOp>(copy))
    constant.setValueAttr(cast<SplatElementsAttr>(constant.getValue())
                              .resizeSplat(cast<ShapedType>(type)));
  if (auto iota = dyn_cast<tile::IotaOp>(copy))
    iota.setStart(iota.getStart() + window.offsets[0]);
  if (auto load = dyn_cast<tile::LoadOp>(copy))
    shift(load.getOffsetsMutable(), window, load);
  return copy->getResult(0);
}

Value WindowBuilder::get(Value tile, const Window &window) {
  RankedTensorType type = getWindowType(tile, window);
  if (type == tile.getType())
    return tile;
  auto key =
      std::tuple(tile.getAsOpaquePointer(), window.offsets, window.sizes);
  if (auto found = built.find(key); found != built.end())
    return found->second;
  Value part;
  if (auto result = dyn_cast<OpResult>(tile))
    part = repeat(result.getOwner(), result.getResultNumber(), window, type);
  if (!part)
    part = tile::SliceOp::create(builder, tile.getLoc(), type, tile,
                                 window.offsets, Position(type.getRank(), 1));
  return built[key] = part;
}

void WindowBuilder::store(Operation *whole, const Window &window) {
  auto operands = llvm::map_to_vector(whole->getOperands(), [&](Value operand) {
    return tile::isTile(operand.getType()) ? get(operand, window) : operand;
  });
  Operation *copy = builder.clone(*whole);
  copy->setOperands(operands);
  if (auto atomic = dyn_cast<tile::AtomicOp>(copy))
    atomic.getResult().setType(atomic.getValue().getType());
  if (auto store = dyn_cast<tile::StoreOp>(copy))
    shift(store.getOffsetsMutable(), window, store);
}
