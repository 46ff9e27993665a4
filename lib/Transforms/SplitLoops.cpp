//===- SplitLoops.cpp - Share loops among a cluster's blocks --------------===//
// Expects: a planned kernel.
// Ensures: with `split`, each loop at the top of the grid's body runs only this
// block's trips, and a cta.combine completes each value that it carries. Only
// the first block has effects outside those loops.
//
// Trip i goes to block i mod `split`. A later loop over the same range thus
// takes the same tiles. With `tail`, only some grid points are shared, so each
// block takes a range of trips instead, which keeps the step a constant.
//===----------------------------------------------------------------------===//

#include "DeadCode.h"
#include "NamedOps.h"
#include "Reductions.h"
#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Overlap.h"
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

static std::optional<Reduction> getKind(OpOperand &use) {
  if (isa<tile::DotOp, math::FmaOp>(use.getOwner()) &&
      use.getOperandNumber() == 2)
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

/// What a counter that starts at `init` holds once the loop's own has gone
/// `distance`, a multiple of `step`.
static Value createCounter(ImplicitLocOpBuilder &b, Value init, Value advance,
                           Value distance, int64_t step) {
  using namespace arith;
  std::optional<int64_t> constant = getConstantIntValue(advance);
  Type type = init.getType();
  // Without a division, the offsets of different trips are seen to differ.
  bool divides = constant && *constant % step == 0;
  if (!divides)
    distance = DivUIOp::create(b, distance, ConstantIndexOp::create(b, step));
  if (constant)
    advance = ConstantOp::create(
        b, b.getIntegerAttr(type, *constant / (divides ? step : 1)));
  if (!type.isIndex())
    distance = IndexCastOp::create(b, type, distance);
  return AddIOp::create(b, init, MulIOp::create(b, distance, advance));
}

/// How far the counter of `loop` has gone when it ends.
static Value createSpan(ImplicitLocOpBuilder &b, scf::ForOp loop) {
  using namespace arith;
  Value lower = loop.getLowerBound(), step = loop.getStep();
  Value length =
      SubIOp::create(b, MaxSIOp::create(b, loop.getUpperBound(), lower), lower);
  Value spare = SubIOp::create(b, step, ConstantIndexOp::create(b, 1));
  return MulIOp::create(
      b, DivUIOp::create(b, AddIOp::create(b, length, spare), step), step);
}

/// Computes from the loop's own counter each integer that only keeps step with
/// it, as a block pointer's offsets do.
static void deriveCounters(scf::ForOp loop) {
  int64_t step = loop.getConstantStep()->getSExtValue();
  for (auto [carried, init, result] : llvm::zip(
           loop.getRegionIterArgs(), loop.getInitArgs(), loop.getResults())) {
    Value yielded = loop.getTiedLoopYieldedValue(carried)->get();
    if (yielded == carried) {
      carried.replaceAllUsesWith(init);
      result.replaceAllUsesWith(init);
    }
    // A plain sum is still combined, since accesses may rely on that wait.
    auto next = yielded.getDefiningOp<arith::AddIOp>();
    if (!next || !llvm::is_contained(next->getOperands(), carried) ||
        !carried.getType().isIntOrIndex() || classify(loop, carried))
      continue;
    Value advance = next->getOperand(next.getLhs() == carried);
    if (!getConstantIntValue(advance) && !loop.isDefinedOutsideOfLoop(advance))
      continue;
    ImplicitLocOpBuilder b(loop.getLoc(), loop);
    result.replaceAllUsesWith(
        createCounter(b, init, advance, createSpan(b, loop), step));
    b.setInsertionPointToStart(loop.getBody());
    Value distance =
        arith::SubIOp::create(b, loop.getInductionVar(), loop.getLowerBound());
    carried.replaceAllUsesWith(createCounter(b, init, advance, distance, step));
  }
}

/// Blocks wait for each other only where they combine a value. Returns whether
/// any two accesses rely on that. If two tensors would race as one view, such a
/// launch is left to another variant.
static FailureOr<bool> checkOrder(tile::GridOp grid,
                                  ArrayRef<scf::ForOp> loops) {
  auto getTop = [&](const Access &access) {
    return grid.getBody()->findAncestorOpInBlock(*access.getOperation());
  };
  bool relies = false;
  Operands operands(grid);
  auto isOrdered = [&](const Access &first, const Access &second) {
    Operation *from = getTop(first), *to = getTop(second);
    auto isLeaders = [&](const Access &access, Operation *top) {
      return !llvm::is_contained(loops, top) &&
             (access.isStore() || loops.back()->isBeforeInBlock(top));
    };
    if (isLeaders(first, from) && isLeaders(second, to))
      return true;
    if (from == to)
      return llvm::is_contained(loops, from) &&
             (!first.conflictsRoundLoop(second, from) ||
              first.commutesWith(second));
    bool meet = llvm::any_of(loops, [&](scf::ForOp loop) {
      return loop.getNumResults() != 0 && !loop->isBeforeInBlock(from) &&
             loop->isBeforeInBlock(to);
    });
    // A dot has its operands before blocks meet, so those reads need no fence.
    relies |= meet && (first.getTensor().index == second.getTensor().index ||
                       first.isStore() || !operands.feedsDot(first.getValue()));
    return meet;
  };
  Builder b(grid);
  SetVector<Attribute> distinct;
  SmallVector<Access, 8> accesses = Access::collect(grid);
  for (const Access &first : accesses)
    for (const Access &second : accesses) {
      if (!first.conflictsWith(second) || isOrdered(first, second))
        continue;
      int64_t own = first.getTensor().index, other = second.getTensor().index;
      if (own != other) {
        distinct.insert(
            b.getDictionaryAttr({{"read", b.getI64IntegerAttr(own)},
                                 {"written", b.getI64IntegerAttr(other)}}));
        continue;
      }
      InFlightDiagnostic error = second.getOperation()->emitError(
          "with 'split', this access may overtake one that another block "
          "has to make first");
      error.attachNote(first.getOperation()->getLoc()) << "the other access";
      return LogicalResult(error);
    }
  if (!distinct.empty())
    grid->getParentOp()->setAttr(cta::attr::distinct,
                                 b.getArrayAttr(distinct.getArrayRef()));
  return relies;
}

static Value createCombine(ImplicitLocOpBuilder &b, Reduction kind, Value value,
                           Value isShared) {
  if (!tile::isTile(value.getType()))
    return toScalar(b, createCombine(b, kind, toVector(b, value), isShared));
  cta::SmemType buffer =
      cta::CombineOp::getBufferType(cast<RankedTensorType>(value.getType()));
  auto top = OpBuilder::atBlockBegin(
      value.getParentRegion()->getParentOfType<tile::KernelOp>().getBody());
  auto ring = cta::RingOp::create(
      top, b.getLoc(),
      policy::chooseCombiningBytes(
          value.getParentRegion()->getParentOfType<tile::GridOp>(),
          buffer.getBytes()),
      /*operands=*/false,
      /*multicast=*/true, /*held=*/1, b.getI64IntegerAttr(1), {}, {});
  return cta::CombineOp::create(b, value.getType(), kind, value, ring, isShared,
                                DenseI64ArrayAttr())
      .getResult(0);
}

/// What adds nothing to a sum, even to one of -0.
static Value createNothing(ImplicitLocOpBuilder &b, Type type) {
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  return isa<FloatType>(getElementTypeOrSelf(type))
             ? arith::NegFOp::create(b, zero)
             : zero;
}

/// Gives the block `rank` every `blocks`-th trip.
static void takeTurns(scf::ForOp loop, Value rank, int64_t blocks) {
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
}

/// Gives the block `rank` its range of the trips, if it is one of several
/// `sharers`, which are then `blocks`.
static void takeRange(scf::ForOp loop, Value rank, Value sharers,
                      int64_t blocks) {
  using namespace arith;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value lower = loop.getLowerBound(), step = loop.getStep();
  Value trips = DivUIOp::create(b, createSpan(b, loop), step);
  Value count = ConstantIndexOp::create(b, blocks),
        one = ConstantIndexOp::create(b, 1);
  auto createStart = [&](Value own) -> Value {
    Value before = DivUIOp::create(b, MulIOp::create(b, trips, own), count);
    return b.createOrFold<AddIOp>(MulIOp::create(b, before, step).getResult(),
                                  lower);
  };
  Value next = AddIOp::create(b, rank, one);
  loop.setUpperBound(
      SelectOp::create(b, CmpIOp::create(b, CmpIPredicate::eq, next, sharers),
                       loop.getUpperBound(), createStart(next)));
  // The maximum changes nothing, but shows that the start is not negative.
  loop.setLowerBound(MaxSIOp::create(b, createStart(rank), lower));
}

/// `isShared` is null if every grid point is.
static LogicalResult combineResults(scf::ForOp loop, Value isLeader,
                                    Value isShared) {
  using namespace arith;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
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
    wrapUses(own, [&] { return createCombine(b, *kind, own, isShared); });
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
          return !cta::findGuard(loop) && !loop->hasAttr(cta::attr::prologue) &&
                 !loop->hasAttr(cta::attr::internal);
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
  Value rank = cta::RankOp::create(b), sharers, isShared;
  if (cta::getSchedule(kernel).tail == true) {
    sharers = cta::SharersOp::create(b);
    isShared = arith::CmpIOp::create(b, arith::CmpIPredicate::ne, sharers,
                                     arith::ConstantIndexOp::create(b, 1));
    rank = arith::SelectOp::create(b, isShared, rank,
                                   arith::ConstantIndexOp::create(b, 0));
  }
  Value isLeader = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, rank,
                                         arith::ConstantIndexOp::create(b, 0));
  Operation *rest = loops.back()->getNextNode();
  for (scf::ForOp loop : loops) {
    if (sharers)
      takeRange(loop, rank, sharers, blocks);
    else
      takeTurns(loop, rank, blocks);
    if (failed(combineResults(loop, isLeader, isShared)))
      return failure();
  }
  grid.walk([&](cta::CombineOp combine) {
    combine.setOrdersGlobal(*needsOrder);
    if (precedes(loops.back(), combine))
      combine.setOwnersAttr(b.getDenseI64ArrayAttr({0}));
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
