//===- AssignLayouts.cpp - Give each tile a layout ------------------------===//
// Expects: a planned kernel.
// Ensures: every tile has a layout, and no op moves data between threads.
//
// Tiles that meet in an elementwise op, or that a loop or a branch passes on,
// form a class with one layout. Dots fix theirs; broadcasts, transposes and
// slices carry layouts to neighbouring classes; what is left is laid out for
// its loads and stores. Only where two of those disagree does a tile go through
// shared memory.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Transforms/Passes.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace tilewright {
#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct AssignLayoutsPass
    : tilewright::impl::AssignLayoutsPassBase<AssignLayoutsPass> {
  void runOnOperation() override;
};
} // namespace

/// Constants and broadcasts cost nothing in any layout, so each use gets its
/// own, and none ties two classes together.
static void cloneForEachUse(tile::GridOp grid) {
  SmallVector<Operation *> cheap;
  grid.walk([&](Operation *op) {
    if (isa<arith::ConstantOp, tile::BroadcastOp>(op) &&
        tile::isTile(op->getResult(0).getType()))
      cheap.push_back(op);
  });
  for (Operation *op : llvm::reverse(cheap)) {
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
      use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
    op->erase();
  }
}

/// The layout in which `op` leaves its result, given its source's.
static std::optional<Layout> inferResult(Operation *op, const Layout &source) {
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    return source.slice(slice.getSource().getType().getShape(),
                        slice.getOffsets(), slice.getType().getShape(),
                        slice.getSteps());
  if (isa<tile::TransposeOp>(op))
    return source.transpose();
  return std::nullopt;
}

/// The layout in which `op` needs its source, given its result's.
static std::optional<Layout> inferSource(Operation *op, const Layout &result) {
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op))
    return result.dropAxis(1 - unsigned(broadcast.getAxisAttr().getValue()));
  if (isa<tile::TransposeOp>(op))
    return result.transpose();
  return std::nullopt;
}

namespace {
class LayoutSolver {
public:
  LayoutSolver(tile::GridOp grid, int64_t warps);
  void solve();
  void apply();

private:
  void join(ValueRange values);
  const Layout *lookup(Value value);
  bool assign(Value value, const std::optional<Layout> &layout);
  void propagate();
  Layout chooseForMemory(Value value);

  tile::GridOp grid;
  int64_t warps;
  SmallVector<Value> tiles;
  /// The ops whose one operand and result are in different classes.
  SmallVector<Operation *> links;
  llvm::EquivalenceClasses<Value> classes;
  DenseMap<Value, Layout> layouts;
};
} // namespace

void LayoutSolver::join(ValueRange values) {
  Value first;
  for (Value value : values) {
    if (!tile::isTile(value.getType()))
      continue;
    first = first ? first : value;
    classes.unionSets(first, value);
  }
}

LayoutSolver::LayoutSolver(tile::GridOp grid, int64_t warps)
    : grid(grid), warps(warps) {
  auto add = [&](ValueRange values) {
    for (Value value : values)
      if (tile::isTile(value.getType())) {
        tiles.push_back(value);
        classes.insert(value);
      }
  };
  grid.walk<WalkOrder::PreOrder>([&](Operation *op) {
    add(op->getResults());
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      add(loop.getRegionIterArgs());
      for (auto [init, argument, result] : llvm::zip(
               loop.getInitArgs(), loop.getRegionIterArgs(), loop.getResults()))
        join({init, argument, result});
    } else if (isa<scf::YieldOp>(op)) {
      for (auto [yielded, result] :
           llvm::zip(op->getOperands(), op->getParentOp()->getResults()))
        join({yielded, result});
    } else if (auto dot = dyn_cast<tile::DotOp>(op)) {
      join({dot.getAcc(), dot.getResult()});
    } else if (tile::isElementwise(op)) {
      for (Value operand : op->getOperands())
        join({operand, op->getResult(0)});
    } else if (isa<tile::BroadcastOp, tile::TransposeOp, tile::SliceOp>(op) &&
               tile::isTile(op->getOperand(0).getType())) {
      links.push_back(op);
    }
  });
}

const Layout *LayoutSolver::lookup(Value value) {
  auto found = layouts.find(classes.getLeaderValue(value));
  return found == layouts.end() ? nullptr : &found->second;
}

bool LayoutSolver::assign(Value value, const std::optional<Layout> &layout) {
  return layout &&
         layouts.try_emplace(classes.getLeaderValue(value), *layout).second;
}

void LayoutSolver::propagate() {
  for (bool changed = true; changed;) {
    changed = false;
    for (Operation *op : links) {
      if (const Layout *source = lookup(op->getOperand(0)))
        changed |= assign(op->getResult(0), inferResult(op, *source));
      if (const Layout *result = lookup(op->getResult(0)))
        changed |= assign(op->getOperand(0), inferSource(op, *result));
    }
  }
}

/// Follows the last access in the class, which is its store if it has one.
Layout LayoutSolver::chooseForMemory(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  unsigned fastAxis = type.getRank() - 1, widest = 1;
  for (Access access : Access::collect(grid)) {
    if (!classes.isEquivalent(value, access.getValue()))
      continue;
    fastAxis = access.getContiguousAxis().value_or(fastAxis);
    widest = std::max(widest,
                      tile::getElementBytes(access.getType().getElementType()));
  }
  return Layout::coalesced(type.getShape(), fastAxis, 16 / widest, warps);
}

void LayoutSolver::solve() {
  grid.walk([&](tile::DotOp dot) {
    assign(dot, Layout::accumulator(dot.getType().getDimSize(0),
                                    dot.getType().getDimSize(1), warps));
  });
  propagate();
  // Vectors wait for the matrices, which are dearer to move.
  for (int64_t rank : {2, 1})
    for (Value value : tiles)
      if (cast<ShapedType>(value.getType()).getRank() == rank &&
          !lookup(value)) {
        assign(value, chooseForMemory(value));
        propagate();
      }
}

/// Moves the operand of a link through shared memory if the layouts disagree.
static void reconcile(Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  const Layout &from = cta::getLayout(source.getType());
  const Layout &to = cta::getLayout(result.getType());
  std::optional<Layout> needed = inferSource(op, to);
  if (needed ? *needed == from : inferResult(op, from) == to)
    return;

  OpBuilder builder(op);
  Value buffer = writeToShared(builder, op->getLoc(), source,
                               from.getRank() - 1, /*forMma=*/false);
  if (needed) {
    op->setOperand(0, cta::ReadOp::create(
                          builder, op->getLoc(),
                          cta::withLayout(source.getType(), *needed), buffer));
    return;
  }
  auto slice = cast<tile::SliceOp>(op);
  result.replaceAllUsesWith(
      cta::ReadOp::create(builder, op->getLoc(), result.getType(), buffer,
                          slice.getOffsetsAttr(), slice.getStepsAttr()));
  op->erase();
}

void LayoutSolver::apply() {
  for (Value value : tiles) {
    RankedTensorType type = cta::withLayout(value.getType(), *lookup(value));
    value.setType(type);
    if (auto constant = value.getDefiningOp<arith::ConstantOp>())
      constant.setValueAttr(
          cast<SplatElementsAttr>(constant.getValue()).resizeSplat(type));
  }
  for (Operation *op : links)
    reconcile(op);
}

void AssignLayoutsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGrid(kernel);
  int64_t warps = cta::getSchedule(kernel).warpgroups * warpsPerGroup;
  if (grid && warps == 0)
    kernel.emitError("this pass runs after tile-plan");
  if (!grid || warps == 0)
    return signalPassFailure();
  cloneForEachUse(grid);
  LayoutSolver solver(grid, warps);
  solver.solve();
  solver.apply();
}
