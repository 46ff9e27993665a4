//===- SplitLoops.cpp - Share loops among a cluster's blocks --------------===//
// Expects: a planned kernel.
// Ensures: with `split`, each loop at the top of the grid's body runs only this
// block's trips, and a cta.combine completes each value that it carries. Only
// the first block has effects outside those loops.
//
// Trip i goes to block i mod `split`. A later loop over the same range thus
// takes the same tiles. If it carries nothing it runs backwards, and so starts
// on those that are the most likely to be still in L2.
//===----------------------------------------------------------------------===//

#include "NamedOps.h"
#include "Reductions.h"
#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_SPLITLOOPSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;
using tile::Reduction;

namespace {
struct SplitLoopsPass : tilewright::impl::SplitLoopsPassBase<SplitLoopsPass> {
  void runOnOperation() override;
};
} // namespace

/// Computes from the loop's own counter each index that only keeps step with
/// it, as a block pointer's offsets do.
static void deriveCounters(scf::ForOp loop) {
  for (auto [carried, init, result] : llvm::zip(
           loop.getRegionIterArgs(), loop.getInitArgs(), loop.getResults())) {
    Value yielded = loop.getTiedLoopYieldedValue(carried)->get();
    if (yielded == carried) {
      carried.replaceAllUsesWith(init);
      result.replaceAllUsesWith(init);
    }
    auto next = yielded.getDefiningOp<arith::AddIOp>();
    if (!next || !llvm::is_contained(next->getOperands(), carried) ||
        !carried.getType().isIndex() || !result.use_empty())
      continue;
    Value advance = next->getOperand(next.getLhs() == carried);
    std::optional<int64_t> constant = getConstantIntValue(advance);
    if (!constant && !loop.isDefinedOutsideOfLoop(advance))
      continue;
    using namespace arith;
    auto b = ImplicitLocOpBuilder::atBlockBegin(loop.getLoc(), loop.getBody());
    Value count =
        SubIOp::create(b, loop.getInductionVar(), loop.getLowerBound());
    // Without a division, the offsets of different trips are seen to differ.
    int64_t step = loop.getConstantStep()->getSExtValue();
    bool divides = constant && *constant % step == 0;
    if (!divides)
      count = DivUIOp::create(b, count, loop.getStep());
    if (constant)
      advance = ConstantIndexOp::create(b, *constant / (divides ? step : 1));
    carried.replaceAllUsesWith(
        AddIOp::create(b, init, MulIOp::create(b, count, advance)));
  }
}

static std::optional<Reduction> getKind(OpOperand &use) {
  if (isa<tile::DotOp>(use.getOwner()) && use.getOperandNumber() == 2)
    return Reduction::Sum;
  return getReductionKind(use.getOwner());
}

/// What `carried` accumulates, if the loop uses it for nothing else.
static std::optional<Reduction> classify(scf::ForOp loop,
                                         BlockArgument carried) {
  Type element = getElementTypeOrSelf(carried);
  std::optional<Reduction> kind;
  for (Value value = carried;
       value.hasOneUse() && !element.isInteger(1) && !tile::isFp8(element);) {
    OpOperand &use = *value.use_begin();
    if (&use == loop.getTiedLoopYieldedValue(carried))
      return kind;
    std::optional<Reduction> step = getKind(use);
    if (!step || (kind && kind != step) ||
        use.getOwner()->getParentOp() != loop)
      break;
    kind = step;
    value = use.getOwner()->getResult(0);
  }
  return std::nullopt;
}

static bool commute(Access first, Access second) {
  auto a = dyn_cast<tile::AtomicOp>(first.getOperation());
  auto b = dyn_cast<tile::AtomicOp>(second.getOperation());
  return a && b && a->use_empty() && b->use_empty() &&
         a.getKind() == b.getKind() && a.getKind() != tile::Update::Exchange &&
         a.getKind() != tile::Update::Cas;
}

/// Blocks wait for each other only where they combine a value. Returns whether
/// any two accesses rely on that.
static FailureOr<bool> checkOrder(tile::GridOp grid,
                                  ArrayRef<scf::ForOp> loops) {
  auto getTop = [&](Access access) {
    return grid.getBody()->findAncestorOpInBlock(*access.getOperation());
  };
  bool relies = false;
  auto isOrdered = [&](Access first, Access second) {
    Operation *from = getTop(first), *to = getTop(second);
    auto isLeaders = [&](Access access, Operation *top) {
      return !llvm::is_contained(loops, top) &&
             (access.isStore() || loops.back()->isBeforeInBlock(top));
    };
    if (isLeaders(first, from) && isLeaders(second, to))
      return true;
    if (from == to)
      return llvm::is_contained(loops, from) &&
             (!first.conflictsRoundLoop(second, from) ||
              commute(first, second));
    relies = true;
    return llvm::any_of(loops, [&](scf::ForOp loop) {
      return loop.getNumResults() != 0 && !loop->isBeforeInBlock(from) &&
             loop->isBeforeInBlock(to);
    });
  };
  SmallVector<Access, 8> accesses = Access::collect(grid);
  for (Access first : accesses)
    for (Access second : accesses)
      if (first.conflictsWith(second) && !isOrdered(first, second)) {
        InFlightDiagnostic error = second.getOperation()->emitError(
            "with 'split', this access may overtake one that another block "
            "has to make first");
        error.attachNote(first.getOperation()->getLoc())
            << "the other access"
            << (first.getTensor().index == second.getTensor().index
                    ? ""
                    : "; a launch may pass one view for both tensors");
        return LogicalResult(error);
      }
  return relies;
}

static Value createCombine(ImplicitLocOpBuilder &b, Reduction kind,
                           Value value) {
  if (!tile::isTile(value.getType()))
    return toScalar(b, createCombine(b, kind, toVector(b, value)));
  cta::SmemType buffer =
      cta::CombineOp::getBufferType(cast<RankedTensorType>(value.getType()));
  auto top = OpBuilder::atBlockBegin(
      value.getParentRegion()->getParentOfType<tile::KernelOp>().getBody());
  auto ring = cta::RingOp::create(
      top, b.getLoc(), buffer.getBytes(), /*operands=*/false,
      /*multicast=*/true, /*held=*/1, b.getI64IntegerAttr(1), {}, {});
  return cta::CombineOp::create(b, kind, value, ring);
}

/// What adds nothing to a sum, even to one of -0.
static Value createNothing(ImplicitLocOpBuilder &b, Type type) {
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  return isa<FloatType>(getElementTypeOrSelf(type))
             ? arith::NegFOp::create(b, zero)
             : zero;
}

static LogicalResult split(scf::ForOp loop, Value rank, Value isLeader,
                           int64_t blocks) {
  using namespace arith;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value lower = loop.getLowerBound();
  Value start = b.createOrFold<AddIOp>(
      MulIOp::create(b, rank, loop.getStep()).getResult(), lower);
  // A start that wraps round has no trips.
  if (!matchPattern(lower, m_Zero()))
    loop.setUpperBound(
        SelectOp::create(b, CmpIOp::create(b, CmpIPredicate::slt, start, lower),
                         start, loop.getUpperBound()));
  loop.setLowerBound(start);
  loop.setStep(ConstantIndexOp::create(
      b, loop.getConstantStep()->getSExtValue() * blocks));

  for (auto [carried, init, result] :
       llvm::zip(loop.getRegionIterArgs(), loop.getInitArgsMutable(),
                 loop.getResults())) {
    std::optional<Reduction> kind = classify(loop, carried);
    if (!kind)
      return loop.emitError()
             << "'split' needs each value that a loop carries to be a sum, a "
             << "maximum or a minimum that it uses for nothing else, unlike "
             << "the one of type " << carried.getType();
    // A first value can count twice in a maximum, but not in a sum.
    b.setInsertionPoint(loop);
    if (kind == Reduction::Sum && !matchPattern(init.get(), m_Zero()) &&
        !matchPattern(init.get(), m_AnyZeroFloat()))
      init.set(SelectOp::create(b, isLeader, init.get(),
                                createNothing(b, carried.getType())));
    b.setInsertionPointAfter(loop);
    Value own = result;
    wrapUses(own, [&] { return createCombine(b, *kind, own); });
  }
  return success();
}

/// Leaves to the first block all effects outside `loops`, and all from `rest`
/// on.
static LogicalResult keepToLeader(tile::GridOp grid, ArrayRef<scf::ForOp> loops,
                                  Operation *rest, Value isLeader) {
  scf::IfOp tail = rest ? runRestOnlyIf(isLeader, rest) : nullptr;
  for (Operation *op : collect<Operation *>(grid)) {
    Operation *top = grid.getBody()->findAncestorOpInBlock(*op);
    if (!tile::isObservable(op) || top == tail ||
        llvm::is_contained(loops, top))
      continue;
    if (!op->use_empty())
      return op->emitError("with 'split', only one block runs this op, so its "
                           "result cannot reach the loops that follow");
    runOnlyIf(isLeader, op);
  }
  return success();
}

static LogicalResult splitLoops(tile::KernelOp kernel, tile::GridOp grid,
                                int64_t blocks) {
  auto findLoops = [&] {
    return llvm::filter_to_vector(
        grid.getBody()->getOps<scf::ForOp>(), [](scf::ForOp loop) {
          return !cta::findGuard(loop) && !loop->hasAttr(cta::attr::prologue);
        });
  };
  for (scf::ForOp loop : findLoops()) {
    if (std::optional<APInt> step = loop.getConstantStep();
        !step || !loop.getStep().getType().isIndex() || !step->isIntN(32))
      return loop.emitError("'split' needs a loop that counts in index, by a "
                            "constant step below 2^32");
    deriveCounters(loop);
  }
  eraseDeadCode(kernel);
  auto loops = findLoops();
  if (loops.empty())
    return grid.emitError("'split' needs an scf.for or a tile.matmul directly "
                          "in the grid's body");
  FailureOr<bool> needsOrder = checkOrder(grid, loops);
  if (failed(needsOrder))
    return failure();

  auto b = ImplicitLocOpBuilder::atBlockBegin(grid.getLoc(), grid.getBody());
  Value rank = cta::RankOp::create(b);
  Value isLeader = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, rank,
                                         arith::ConstantIndexOp::create(b, 0));
  Operation *rest = loops.back()->getNextNode();
  for (scf::ForOp loop : loops)
    if (failed(split(loop, rank, isLeader, blocks)))
      return failure();
  for (scf::ForOp loop : llvm::drop_begin(loops))
    if (loop.getNumResults() == 0)
      loop->setAttr(cta::attr::backwards, b.getUnitAttr());
  grid.walk([&](cta::CombineOp combine) {
    combine.setOrdersGlobal(*needsOrder);
    combine.setForLeader(loops.back()->isBeforeInBlock(combine));
  });
  return keepToLeader(grid, loops, rest, isLeader);
}

void SplitLoopsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGrid(kernel);
  int64_t blocks = cta::getSchedule(kernel).split;
  if (grid && contains<cta::RankOp>(grid)) {
    kernel.emitError("this pass runs once");
    return signalPassFailure();
  }
  if (!grid || (blocks > 1 && failed(splitLoops(kernel, grid, blocks))))
    signalPassFailure();
}
