//===- WindowBuilder.cpp - Compute a tile one part at a time --------------===//

#include "WindowBuilder.h"

#include "Rewrite.h"

#include <set>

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

/// The window of its source that holds `window` of `slice`.
static Window getSourceWindow(tile::SliceOp slice, const Window &window) {
  Window source;
  for (auto [axis, start, step] :
       llvm::enumerate(slice.getOffsets(), slice.getSteps())) {
    source.offsets.push_back(start - start % step +
                             window.offsets[axis] * step);
    source.sizes.push_back(std::min(
        window.sizes[axis] * step,
        slice.getSource().getType().getDimSize(axis) - source.offsets.back()));
  }
  return source;
}

/// The window of each of its operands from which `op` makes `window`.
static Window getOperandWindow(Operation *op, const Window &window) {
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    return getSourceWindow(slice, window);
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op))
    if (std::optional<tile::Axis> axis = broadcast.getAxis())
      return {{window.offsets[unsigned(*axis)]},
              {window.sizes[unsigned(*axis)]}};
  return window;
}

/// Where `slice` starts within each window of its source.
static Position getPhases(tile::SliceOp slice) {
  Position phases;
  for (auto [start, step] : llvm::zip(slice.getOffsets(), slice.getSteps()))
    phases.push_back(start % step);
  return phases;
}

/// Whether a window of its source gives `window` of `slice`, with every element
/// still in its thread.
static bool hasSourceWindow(tile::SliceOp slice, const Window &window) {
  RankedTensorType source =
      getWindowType(slice.getSource(), getSourceWindow(slice, window));
  return source &&
         cta::getLayout(source).slice(source.getShape(), getPhases(slice),
                                      window.sizes, slice.getSteps()) ==
             cta::getLayout(getWindowType(slice, window));
}

Value WindowBuilder::repeatSlice(tile::SliceOp slice, const Window &window,
                                 Type type) {
  Value part = get(slice.getSource(), getSourceWindow(slice, window));
  if (part.getType() == type)
    return part;
  return tile::SliceOp::create(builder, slice.getLoc(), type, part,
                               getPhases(slice), slice.getSteps());
}

/// Copies the branch whole, and adds a result for the window. What the window
/// does not need is left for dead code elimination.
Value WindowBuilder::repeatBranch(scf::IfOp branch, unsigned result,
                                  const Window &window, Type type) {
  Operation *copy = appendResults(builder.clone(*branch), type, {});
  for (Region &region : copy->getRegions()) {
    OpBuilder::InsertionGuard guard(builder);
    size_t outside = history.size();
    Operation *yield = region.front().getTerminator();
    builder.setInsertionPoint(yield);
    yield->insertOperands(yield->getNumOperands(),
                          get(yield->getOperand(result), window));
    for (; history.size() > outside; history.pop_back())
      built.erase(history.back());
  }
  return copy->getResults().back();
}

bool WindowBuilder::canRepeat(const Part &part) {
  Operation *op = part.tile.getDefiningOp();
  // Work from outside a loop stays there.
  if (!op || op->getParentOfType<scf::ForOp>() != loop)
    return false;
  if (auto slice = dyn_cast<tile::SliceOp>(op);
      slice && !hasSourceWindow(slice, part.window))
    return false;
  // Slices inside a branch give its loads other windows than its own.
  const Window *known = contains<tile::SliceOp>(op) ? nullptr : &part.window;
  return !hasOp(op, [&](Operation *inner) {
    return !isRepeatable(inner) || !mayRepeat(inner, known);
  });
}

/// What the arms need from outside is built there, once for both.
SmallVector<WindowBuilder::Part> WindowBuilder::listInputs(scf::IfOp branch,
                                                           const Part &part) {
  SmallVector<Part> outside, work;
  for (Region &arm : branch->getRegions())
    work.push_back({arm.front().getTerminator()->getOperand(
                        cast<OpResult>(part.tile).getResultNumber()),
                    part.window});
  for (std::set<Key> seen; !work.empty();) {
    Part next = work.pop_back_val();
    if (!seen.insert(getKey(next)).second)
      continue;
    if (!branch->isAncestor(next.tile.getParentBlock()->getParentOp()))
      outside.push_back(next);
    else if (!lookup(next))
      work.append(listInputs(next));
  }
  return outside;
}

/// The parts that `part` is computed from.
SmallVector<WindowBuilder::Part> WindowBuilder::listInputs(const Part &part) {
  if (!canRepeat(part))
    return {};
  Operation *op = part.tile.getDefiningOp();
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return listInputs(branch, part);
  SmallVector<Part> inputs;
  for (Value operand : op->getOperands())
    if (tile::isTile(operand.getType()))
      inputs.push_back({operand, getOperandWindow(op, part.window)});
  return inputs;
}

Value WindowBuilder::repeat(const Part &part, Type type) {
  auto result = cast<OpResult>(part.tile);
  Operation *op = result.getOwner();
  const Window &window = part.window;
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    return repeatSlice(slice, window, type);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return repeatBranch(branch, result.getResultNumber(), window, type);

  Window ofOperands = getOperandWindow(op, window);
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

Value WindowBuilder::lookup(const Part &part) const {
  if (ArrayRef(part.window.sizes) ==
      cast<ShapedType>(part.tile.getType()).getShape())
    return part.tile;
  auto found = built.find(getKey(part));
  return found == built.end() ? Value() : found->second;
}

void WindowBuilder::provide(Value tile, const Window &window, Value part) {
  built[history.emplace_back(getKey({tile, window}))] = part;
}

/// A chain of ops may be too long to recurse along, so inputs are built first.
Value WindowBuilder::get(Value tile, const Window &window) {
  for (std::vector<Part> stack = {{tile, window}}; !stack.empty();) {
    Part part = stack.back();
    if (lookup(part)) {
      stack.pop_back();
      continue;
    }
    size_t depth = stack.size();
    SmallVector<Part> inputs = listInputs(part);
    llvm::copy_if(llvm::reverse(inputs), std::back_inserter(stack),
                  [&](const Part &input) { return !lookup(input); });
    if (stack.size() != depth)
      continue;
    RankedTensorType type = getWindowType(part.tile, part.window);
    provide(part.tile, part.window,
            canRepeat(part)
                ? repeat(part, type)
                : tile::SliceOp::create(builder, part.tile.getLoc(), type,
                                        part.tile, part.window.offsets,
                                        Position(type.getRank(), 1)));
  }
  return lookup({tile, window});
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
