//===- Reductions.cpp - Reductions that span threads ----------------------===//

#include "Reductions.h"

#include "Rewrite.h"

using namespace mlir;
using namespace tilewright;
using tile::Reduction;

std::optional<Reduction> tilewright::getReductionKind(Operation *op) {
  if (isa<arith::AddFOp, arith::AddIOp>(op))
    return Reduction::Sum;
  if (isa<arith::MaximumFOp, arith::MaxSIOp>(op))
    return Reduction::Max;
  if (isa<arith::MinimumFOp, arith::MinSIOp>(op))
    return Reduction::Min;
  return std::nullopt;
}

Value tilewright::createReductionStep(ImplicitLocOpBuilder &builder,
                                      Reduction kind, Value a, Value b) {
  using namespace arith;
  bool isFloat = isa<FloatType>(getElementTypeOrSelf(a));
  switch (kind) {
  case Reduction::Sum:
    return isFloat ? Value(AddFOp::create(builder, a, b))
                   : AddIOp::create(builder, a, b);
  case Reduction::Min:
    return isFloat ? Value(MinimumFOp::create(builder, a, b))
                   : MinSIOp::create(builder, a, b);
  default:
    return isFloat ? Value(MaximumFOp::create(builder, a, b))
                   : MaxSIOp::create(builder, a, b);
  }
}

/// Does the part of `reduce` that leaves apart the digits that `stays` picks.
/// They form the first axis of the result. Null if there are none.
static TypedValue<RankedTensorType>
reducePartly(tile::ReduceOp reduce, function_ref<bool(Digit)> stays) {
  RankedTensorType type = reduce.getSource().getType();
  const Layout &layout = cta::getLayout(type);
  unsigned axis = reduce.getReducedAxis();
  SmallVector<Layout::Digits, 2> axes(1);
  llvm::copy_if(layout.getDigits(axis), std::back_inserter(axes[0]), stays);
  if (axes[0].empty())
    return {};
  SmallVector<int64_t> shape = {Layout(axes).getCapacity(0)};
  if (type.getRank() == 2) {
    axes.emplace_back(layout.getDigits(1 - axis));
    shape.push_back(type.getDimSize(1 - axis));
  }
  OpBuilder builder(reduce);
  return cta::WarpReduceOp::create(
      builder, reduce.getLoc(),
      cta::withLayout(type.clone(shape), Layout(axes)), reduce.getKind(),
      reduce.getSource(), axis);
}

TypedValue<RankedTensorType>
tilewright::reduceInThreads(tile::ReduceOp reduce) {
  return reducePartly(
      reduce, [](Digit digit) { return digit.owner != Digit::Register; });
}

void tilewright::finishFrom(tile::ReduceOp reduce, Value parts) {
  reduce.getSourceMutable().set(parts);
  if (reduce.getAxis())
    reduce.setAxis(tile::Axis::Columns);
}

static Value createIdentity(ImplicitLocOpBuilder &b, Reduction kind,
                            RankedTensorType type) {
  Type element = type.getElementType();
  unsigned bits = 8 * tile::getElementBytes(element);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Attribute identity =
      kind == Reduction::Sum ? Attribute(b.getZeroAttr(element))
      : isa<FloatType>(element)
          ? Attribute(b.getFloatAttr(
                element, kind == Reduction::Min ? infinity : -infinity))
          : b.getIntegerAttr(element, kind == Reduction::Min
                                          ? llvm::maxIntN(bits)
                                          : llvm::minIntN(bits));
  return arith::ConstantOp::create(b, SplatElementsAttr::get(type, identity));
}

/// Where a loop only accumulates a reduction, each thread accumulates its own
/// part, and the threads meet once, after the loop. Sums of floats keep their
/// order.
static void deferPastLoop(tile::ReduceOp reduce) {
  auto loop = dyn_cast<scf::ForOp>(reduce->getParentOp());
  auto getOnlyUser = [&](Operation *op) {
    return op && op->hasOneUse() && op->user_begin()->getParentOp() == loop
               ? *op->user_begin()
               : nullptr;
  };
  Reduction kind = reduce.getKind();
  // Rounding keeps the order of values, so it can wait too, unless it
  // saturates.
  auto narrow = dyn_cast_if_present<arith::TruncFOp>(getOnlyUser(reduce));
  Operation *last = narrow ? narrow : reduce, *step = getOnlyUser(last);
  if (!loop || !step || getReductionKind(step) != kind ||
      isa<arith::AddFOp>(step) ||
      tile::isFp8(getElementTypeOrSelf(step->getResult(0))) ||
      !step->hasOneUse())
    return;
  OpOperand &first =
      step->getOpOperand(step->getOperand(0) == last->getResult(0));
  auto carried = dyn_cast<BlockArgument>(first.get());
  if (!carried || !carried.hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried) != &*step->use_begin())
    return;
  TypedValue<RankedTensorType> own = reduceInThreads(reduce);
  if (!own)
    return;

  ImplicitLocOpBuilder b(reduce.getLoc(), loop);
  loop = cast<scf::ForOp>(appendResults(
      loop, own.getType(), createIdentity(b, kind, own.getType())));
  Operation *yield = loop.getBody()->getTerminator();
  b.setInsertionPoint(yield);
  Value sofar = loop.getBody()->addArgument(own.getType(), b.getLoc());
  yield->insertOperands(yield->getNumOperands(),
                        createReductionStep(b, kind, sofar, own));

  loop.getTiedLoopYieldedValue(carried)->set(carried);
  loop.getTiedLoopResult(carried).replaceAllUsesWith(step->getResult(0));
  first.set(loop.getTiedLoopInit(carried)->get());
  step->moveAfter(loop);
  last->moveAfter(loop);
  reduce->moveAfter(loop);
  finishFrom(reduce, loop.getResults().back());
}

/// Where several warps share the reduced axis, each reduces its own part, and
/// then every thread reads all the parts.
static void gatherWarps(tile::ReduceOp reduce) {
  TypedValue<RankedTensorType> parts = reducePartly(
      reduce, [](Digit digit) { return digit.owner == Digit::Warp; });
  if (!parts)
    return;
  RankedTensorType type = parts.getType();
  SmallVector<Layout::Digits, 2> axes = {
      {{Digit::Register, type.getDimSize(0)}}};
  if (type.getRank() == 2)
    axes.emplace_back(cta::getLayout(type).getDigits(1));
  OpBuilder builder(reduce);
  finishFrom(reduce, convertLayout(builder, reduce.getLoc(), parts,
                                   cta::withLayout(type, Layout(axes))));
}

void tilewright::distributeReductions(tile::GridOp grid) {
  for (tile::ReduceOp reduce : collect<tile::ReduceOp>(grid)) {
    deferPastLoop(reduce);
    gatherWarps(reduce);
  }
}
