//===- AssignLayouts.cpp - Give each tile a layout ------------------------===//
// Expects: a planned kernel.
// Ensures: every tile has a layout, and only a cta.convert or a reduction moves
// data between threads. Reductions shuffle across lanes; none spans warps.
//
// Tiles that meet in an elementwise op, or that a loop or a branch passes on,
// form a class with one layout. Dots fix those of their results, and then of
// the operands that they hold; ops that change a shape carry layouts to
// neighbouring classes; what is left is laid out for its loads and stores. Only
// where two of those disagree does a tile go through shared memory.
//===----------------------------------------------------------------------===//

#include "Reductions.h"
#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Transforms/Passes.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

#include <set>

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

/// Constants, iotas and broadcasts cost nothing in any layout, so each use gets
/// its own, and none ties two classes together.
static void cloneForEachUse(tile::GridOp grid) {
  SmallVector<Operation *> cheap;
  grid.walk([&](Operation *op) {
    if (isa<arith::ConstantOp, tile::BroadcastOp, tile::IotaOp>(op) &&
        tile::isTile(op->getResult(0).getType()))
      cheap.push_back(op);
  });
  for (Operation *op : llvm::reverse(cheap)) {
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
      use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
    op->erase();
  }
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
  void assign(Value value, const std::optional<Layout> &layout);
  void propagate();
  llvm::MapVector<Value, bool> followTransposes(Value value);
  Layout chooseForMemory(Value value);

  tile::GridOp grid;
  int64_t warps;
  SmallVector<Value> tiles;
  /// The ops whose operands and result are in different classes.
  SmallVector<tile::LayoutRuleInterface> links;
  llvm::EquivalenceClasses<Value> classes;
  DenseMap<Value, Layout> layouts;
  SmallVector<Access, 8> accesses;
  /// The positions of the links and accesses of each class, by its leader.
  DenseMap<Value, SmallVector<size_t>> linksOf, accessesOf;
  /// The links of the classes that have got a layout since they were looked at.
  std::set<size_t> changed;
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
    } else if (auto combine = dyn_cast<cta::CombineOp>(op)) {
      for (auto [input, result] :
           llvm::zip(combine.getInputs(), combine.getResults()))
        join({input, result});
    } else if (tile::isElementwise(op) || tile::isPerElement(op)) {
      join(llvm::to_vector(
          llvm::concat<Value>(op->getOperands(), op->getResults())));
    } else if (tile::LayoutRuleInterface link = cta::getLink(op)) {
      links.push_back(link);
    }
  });
  for (auto [i, link] : llvm::enumerate(links))
    for (Value side :
         llvm::concat<Value>(link->getOperands(), link->getResults()))
      linksOf[classes.getLeaderValue(side)].push_back(i);
  accesses = Access::collect(grid);
  for (auto [i, access] : llvm::enumerate(accesses))
    if (classes.contains(access.getValue()))
      accessesOf[classes.getLeaderValue(access.getValue())].push_back(i);
}

const Layout *LayoutSolver::lookup(Value value) {
  auto found = layouts.find(classes.getLeaderValue(value));
  return found == layouts.end() ? nullptr : &found->second;
}

void LayoutSolver::assign(Value value, const std::optional<Layout> &layout) {
  Value leader = classes.getLeaderValue(value);
  if (layout && layouts.try_emplace(leader, *layout).second)
    llvm::copy(linksOf[leader], std::inserter(changed, changed.end()));
}

/// Sweeps the links in program order until none has anything new.
void LayoutSolver::propagate() {
  for (size_t next = 0; !changed.empty(); ++next) {
    auto found = changed.lower_bound(next);
    next = found == changed.end() ? *changed.begin() : *found;
    changed.erase(next);
    tile::LayoutRuleInterface op = links[next];
    for (Value operand : op->getOperands())
      if (const Layout *source = lookup(operand))
        assign(op->getResult(0), op.inferResult(*source));
    for (auto [i, operand] : llvm::enumerate(op->getOperands()))
      if (const Layout *result = lookup(op->getResult(0)))
        assign(operand, op.inferSource(*result, i));
  }
}

/// The classes that transposes lead to from `value`'s, and whether each has its
/// axes swapped.
llvm::MapVector<Value, bool> LayoutSolver::followTransposes(Value value) {
  llvm::MapVector<Value, bool> reached;
  reached[classes.getLeaderValue(value)] = false;
  for (size_t i = 0; i < reached.size(); ++i) {
    auto [leader, isSwapped] = reached.begin()[i];
    for (size_t link : linksOf[leader]) {
      Operation *op = links[link];
      Value from = classes.getLeaderValue(op->getOperand(0)),
            to = classes.getLeaderValue(op->getResult(0));
      if (isa<tile::TransposeOp>(op))
        reached.insert({from == leader ? to : from, !isSwapped});
    }
  }
  return reached;
}

/// Gives threads 16 bytes along each axis that some access has contiguous.
Layout LayoutSolver::chooseForMemory(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  llvm::MapVector<Value, bool> reached = followTransposes(value);
  // The widest element along each axis. Single elements coalesce best where
  // neighbouring lanes take neighbours, so they count as 16 bytes.
  unsigned bytes[2] = {0, 0}, anywhere = 1, fast = type.getRank() - 1;
  SmallVector<std::pair<size_t, bool>> found;
  for (auto [leader, isSwapped] : reached)
    for (size_t i : accessesOf[leader])
      found.emplace_back(i, isSwapped);
  llvm::sort(found);
  for (auto [i, isSwapped] : found) {
    const Access &access = accesses[i];
    unsigned size = tile::getElementBytes(access.getType().getElementType());
    if (std::optional<unsigned> axis = access.getContiguousAxis()) {
      fast = isSwapped ? 1 - *axis : *axis;
      bytes[fast] = std::max(bytes[fast], size);
    } else {
      anywhere = std::max(anywhere, access.isIndexed() ? 16 : size);
    }
  }
  if (bytes[1 - fast] > bytes[fast])
    fast = 1 - fast;
  return Layout::coalesced(type.getShape(), fast,
                           16 / std::max(bytes[fast], anywhere), warps,
                           bytes[1 - fast] ? 16 / bytes[1 - fast] : 1);
}

void LayoutSolver::solve() {
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(grid);
  for (tile::DotOp dot : dots)
    assign(dot, policy::divide(dot, warps / warpsPerGroup).getLayout());
  propagate();
  for (tile::DotOp dot : dots) {
    // An earlier dot with the same accumulator may have had its own way.
    std::optional<Division> division =
        Division::of(dot.getType().getShape(), *lookup(dot));
    if (division && cta::getHeldSide(dot) == division->getLeftSide())
      assign(dot->getOperand(division->getLeftSide()),
             division->getLeftLayout(dot.getLhs().getType().getDimSize(1)));
  }
  propagate();
  auto choose = [&](function_ref<bool(Value)> hasTurn) {
    for (Value value : tiles)
      if (!lookup(value) && hasTurn(value)) {
        assign(value, chooseForMemory(value));
        propagate();
      }
  };
  // What a reshape leads to has no say while a tile on the way to or from
  // memory has. Vectors wait for the matrices, which are dearer to move.
  DenseSet<Value> reshaped;
  for (tile::LayoutRuleInterface op : links)
    if (isa<tile::ReshapeOp>(*op))
      for (Value side : {op->getOperand(0), Value(op->getResult(0))})
        reshaped.insert(classes.getLeaderValue(side));
  choose([&](Value value) {
    Value leader = classes.getLeaderValue(value);
    return reshaped.contains(leader) && !accessesOf[leader].empty();
  });
  choose([](Value value) {
    return cast<ShapedType>(value.getType()).getRank() == 2;
  });
  choose([](Value) { return true; });
}

/// Has the parts meet in shared memory.
static Value concatInBuffer(tile::ConcatOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  RankedTensorType type = op.getType();
  Value buffer =
      createBuffer(op, op.getLoc(), type.getShape(), type.getRank() - 1);
  cta::BarrierOp::create(b);
  for (auto [part, corner] : llvm::zip(op.getParts(), op.getCorners()))
    cta::WriteOp::create(b, part, buffer, corner);
  cta::BarrierOp::create(b);
  return cta::ReadOp::create(b, type, buffer);
}

/// Gives the result of `op`, for which no layout of its operands would do.
static Value moveResult(tile::LayoutRuleInterface op) {
  if (auto concat = dyn_cast<tile::ConcatOp>(*op))
    return concatInBuffer(concat);
  OpBuilder builder(op);
  Value source = op->getOperand(0);
  Type type = op->getResult(0).getType();
  if (auto slice = dyn_cast<tile::SliceOp>(*op))
    return convertLayout(builder, op->getLoc(), source, type,
                         slice.getOffsets(), slice.getSteps());
  if (std::optional<Layout> given =
          op.inferResult(cta::getLayout(source.getType()))) {
    source = builder.clone(*op)->getResult(0);
    source.setType(cta::withLayout(type, *given));
  }
  return convertLayout(builder, op->getLoc(), source, type);
}

/// Goes through shared memory where the two sides of a link disagree.
static void reconcile(tile::LayoutRuleInterface op) {
  const Layout &result = cta::getLayout(op->getResult(0).getType());
  auto misfits =
      llvm::filter_to_vector(llvm::seq(op->getNumOperands()),
                             [&](unsigned i) { return !cta::fitsLink(op, i); });
  if (llvm::any_of(misfits,
                   [&](unsigned i) { return !op.inferSource(result, i); }))
    return IRRewriter(op).replaceOp(op, moveResult(op));
  OpBuilder builder(op);
  for (unsigned i : misfits) {
    Value source = op->getOperand(i);
    op->setOperand(i,
                   convertLayout(builder, op->getLoc(), source,
                                 cta::withLayout(source.getType(),
                                                 *op.inferSource(result, i))));
  }
}

/// Only one of the threads that hold an element runs an op with an effect, so
/// its results have to reach the others.
static void avoidCopies(Operation *op, int64_t warps) {
  RankedTensorType type = tile::findTileType(op);
  if (!tile::isObservable(op) || op->use_empty() ||
      !cta::getLayout(type).hasCopies(warps))
    return;
  Layout single =
      Layout::coalesced(type.getShape(), type.getRank() - 1, 1, warps);
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    if (Value value = operand.get(); tile::isTile(value.getType()))
      operand.set(convertLayout(builder, op->getLoc(), value,
                                cta::withLayout(value.getType(), single)));
  builder.setInsertionPointAfter(op);
  for (OpResult result : op->getResults()) {
    Type shared = result.getType();
    result.setType(cta::withLayout(shared, single));
    wrapUses(result, [&] {
      return convertLayout(builder, op->getLoc(), result, shared);
    });
  }
}

void LayoutSolver::apply() {
  for (Value value : tiles)
    setLayout(value, *lookup(value));
  for (tile::LayoutRuleInterface op : links)
    reconcile(op);
  distributeReductions(grid);
  for (Operation *op : collect<Operation *>(grid))
    avoidCopies(op, warps);
}

/// An op with several tiles has to say how their layouts are related.
static LogicalResult checkHasRule(Operation *op) {
  auto tiles = llvm::count_if(op->getOperandTypes(), tile::isTile) +
               llvm::count_if(op->getResultTypes(), tile::isTile);
  if (tiles < 2 || tile::isElementwise(op) || tile::isPerElement(op) ||
      isa<tile::LayoutRuleInterface, tile::DotOp, cta::CombineOp>(op) ||
      isa<scf::SCFDialect>(op->getDialect()))
    return success();
  return op->emitError() << "'" << op->getName() << "' has no layout rule";
}

void AssignLayoutsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findPlannedGrid(kernel);
  if (!grid)
    return signalPassFailure();
  int64_t warps = cta::getSchedule(kernel).warpgroups * warpsPerGroup;
  if (grid.walk([](Operation *op) -> WalkResult { return checkHasRule(op); })
          .wasInterrupted())
    return signalPassFailure();
  cloneForEachUse(grid);
  LayoutSolver solver(grid, warps);
  solver.solve();
  solver.apply();
}
