//===- Counts.cpp - How many grid points and trips a launch has -----------===//

#include "tilewright/Policy/Counts.h"

#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Dependents.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilewright;

/// An axis that is walked a tile at a time, and one that is walked in steps of
/// one, as heads are.
static constexpr int64_t typicalLength = 4096, typicalSteps = 8;

int64_t Count::evaluate(ArrayRef<int64_t> dims) const {
  int64_t length = (dim ? dims[*dim] : 0) + constant +
                   (groups ? dims[*groups] * padding : 0);
  return llvm::divideCeilSigned(std::max<int64_t>(length, 0), step);
}

double Count::getTypical() const {
  return !dim        ? double(evaluate({}))
         : step == 1 ? typicalSteps
                     : double(typicalLength) / double(step);
}

static std::optional<Count> readBound(Operation *loop, Value bound,
                                      int64_t step) {
  // A loop that some grid points skip is taken to run.
  if (auto select = bound.getDefiningOp<arith::SelectOp>())
    bound =
        isConstantIntValue(select.getFalseValue(), 0)  ? select.getTrueValue()
        : isConstantIntValue(select.getTrueValue(), 0) ? select.getFalseValue()
                                                       : bound;
  AffineExpr size = getHostSize(bound, loop->getParentOfType<tile::KernelOp>());
  if (!size)
    return std::nullopt;
  if (auto dim = dyn_cast<AffineSymbolExpr>(size))
    return Count{dim.getPosition(), 0, step};
  return Count{std::nullopt, cast<AffineConstantExpr>(size).getValue(), step};
}

/// The tiles that cover an axis along which `index` moves an access. An index
/// with a step of 1 counts tiles. If it also picks among a tensor's matrices,
/// those are a grid's groups, which waste half a tile each, or a loop's pages,
/// whose length says nothing of the loop's.
static Count guessBound(Operation *loop, Value index, int64_t step) {
  Dependents moved(loop, index);
  Dependents ofInnerLoops(loop, [&](Value value) {
    scf::ForOp inner = scf::getForInductionVarOwner(value);
    return inner && inner != loop &&
           llvm::any_of(inner.getResultTypes(), tile::isTile);
  });
  std::optional<Count> count;
  std::optional<unsigned> matrices;
  for (const Access &access : Access::collect(loop)) {
    if (!tile::isTile(access.getValue().getType()))
      continue;
    ArrayRef<int64_t> tile = access.getType().getShape();
    ArrayRef<AffineExpr> sizes =
        access.getTensor().declaration.getShape().getValue().getResults();
    size_t leading = sizes.size() - std::min(tile.size(), sizes.size());
    for (auto [axis, size, offset] :
         llvm::enumerate(sizes, access.getOffsets())) {
      auto dim = dyn_cast<AffineSymbolExpr>(size);
      if (!dim || !moved.contains(offset) || ofInnerLoops.contains(offset))
        continue;
      if (axis < leading && !access.isStore())
        matrices = dim.getPosition();
      else if (axis >= leading && !count &&
               (step == 1 || step == tile[axis - leading]))
        count = Count{dim.getPosition(), 0, tile[axis - leading]};
    }
  }
  if (!count)
    return {std::nullopt, step == 1 ? typicalSteps : typicalLength, step};
  if (matrices && !isa<tile::GridOp>(loop))
    return {std::nullopt, typicalLength, count->step};
  if (matrices)
    std::tie(count->groups, count->padding) =
        std::pair(matrices, count->step / 2);
  return *count;
}

/// Leaves room to multiply a step by a cluster's size.
static int64_t limit(int64_t number) {
  return std::clamp<int64_t>(number, -INT32_MAX, INT32_MAX / 64);
}

SmallVector<Count, 3> Count::of(tile::GridOp grid) {
  SmallVector<Count, 3> counts;
  for (auto [bound, step, index] : llvm::zip(grid.getBounds(), grid.getSteps(),
                                             grid.getBody()->getArguments())) {
    std::optional<Count> known = readBound(grid, bound, limit(step));
    counts.push_back(known ? *known : guessBound(grid, index, limit(step)));
  }
  return counts;
}

/// Whether some grid points may make fewer trips than others.
static bool mayEndEarly(scf::ForOp loop) {
  auto grid = loop->getParentOfType<tile::GridOp>();
  Dependents varying(grid->getParentOp(), [&](Value value) {
    return llvm::is_contained(grid.getBody()->getArguments(), value) ||
           isa_and_present<tile::AccessOpInterface>(value.getDefiningOp());
  });
  return varying.contains(loop.getLowerBound()) ||
         varying.contains(loop.getUpperBound());
}

Count Count::of(scf::ForOp loop) {
  int64_t step = std::max<int64_t>(
      limit(getConstantIntValue(loop.getStep()).value_or(1)), 1);
  std::optional<int64_t> start = getConstantIntValue(loop.getLowerBound());
  std::optional<Count> known = readBound(loop, loop.getUpperBound(), step);
  if (known && start) {
    known->constant -= limit(*start);
    return *known;
  }
  Count whole = known ? *known : guessBound(loop, loop.getInductionVar(), step);
  whole.varies = mayEndEarly(loop);
  return whole;
}
