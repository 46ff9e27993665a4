//===- Shadow.cpp - The ranges of a running kernel's values ---------------===//
//
// Most ops move elements, or keep their order, so it is enough to run them on
// each end. The others have a rule here.
//
//===----------------------------------------------------------------------===//

#include "Shadow.h"
#include "Elementwise.h"
#include "tilewright/Interpreter/Dot.h"
#include "tilewright/Interpreter/Evaluate.h"
#include "tilewright/Interpreter/Reduce.h"
#include "tilewright/Tensor/Compare.h"

#include <cfloat>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

/// The largest errors in docs/arithmetic.md, as shares of the result.
static constexpr double usualError = 8 * FLT_EPSILON, fastTanhError = 0x1p-11;

static const ElementType &getF32() { return *ElementType::named("f32"); }

/// Zero for an op that is correctly rounded.
static double getError(Operation *op) {
  using namespace math;
  if (auto fast = op->getAttrOfType<BoolAttr>("fast");
      isa<TanhOp>(op) && fast && fast.getValue())
    return fastTanhError;
  if (auto quotient = dyn_cast<arith::DivFOp>(op))
    return bitEnumContainsAll(quotient.getFastmath(), arith::FastMathFlags::afn)
               ? usualError
               : 0;
  return isa<RsqrtOp, ExpOp, Exp2Op, LogOp, Log2Op, TanhOp, ErfOp, SinOp, CosOp,
             Log1pOp, ExpM1Op, PowFOp>(op)
             ? usualError
             : 0;
}

/// Whether `op` makes of a step in an operand of `type` any more than a step of
/// a float that is stored.
static bool spreadsSteps(Operation *op, Type type) {
  using namespace tile;
  if (type.isF32() || isa<arith::SelectOp>(op))
    return false;
  return !isa<FloatType>(type) ||
         !isa<StoreOp, ScatterOp, TransposeOp, BroadcastOp, SliceOp, ReshapeOp,
              ConcatOp, InterleaveOp, scf::YieldOp, scf::ConditionOp>(op);
}

Interval Shadow::get(Value value) {
  return {plain.getTile(value), low.getTile(value), high.getTile(value)};
}

void Shadow::set(Value value, Interval range) {
  (void)low.define(value, std::move(range.low));
  (void)high.define(value, std::move(range.high));
}

static bool holdsTile(Value value) {
  return !isa<tile::RefType, tile::PtrType>(value.getType());
}

bool Shadow::isPoint(Value value) {
  return low.getTile(value).elements == high.getTile(value).elements;
}

template <typename Op>
Interval Shadow::multiply(Op op, Interval lhs, Interval rhs,
                          const Interval &acc) {
  for (Interval *operand : {&lhs, &rhs}) {
    if (op.getTf32())
      *operand = operand->map(
          [](const Tile &tile) { return toTf32(tile, /*rounds=*/true); });
    bounds.hasCoarseErrors |= !operand->isPoint() &&
                              (op.getTf32() || operand->plain.type->width < 32);
  }
  return dot(lhs, rhs, acc, op.getFast());
}

Interval Shadow::runMatmul(tile::MatmulOp op) {
  Interval acc(makeLike(op.getType()));
  for (int64_t step : llvm::seq(plain.countSteps(op))) {
    auto load = [&](unsigned side) {
      Interval operand(plain.loadOperand(op, side, step));
      for (Environment *end : {&low, &high})
        operand.include(end->loadOperand(op, side, step));
      return operand;
    };
    acc = multiply(op, load(0), load(1), acc);
  }
  return acc;
}

/// The error comes in f32, before the rounding to the op's own type.
Interval Shadow::approximate(Operation *op, double error) {
  bounds.hasCoarseErrors |= error > usualError;
  ElementFunction function = getFloatFunction(op, getF32());
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return get(operand).convert(getF32());
  });
  Interval wide = overCorners(operands, [&](ArrayRef<const Tile *> tiles) {
    return mapElements(*tiles[0], function, tiles);
  });
  return wide.widen(error).convert(getElementType(op->getResult(0).getType()));
}

/// A sum's error is a share of the size of each term.
std::optional<Interval> Shadow::findSum(Operation *op) {
  auto reduction = dyn_cast<tile::ReduceOp>(op);
  auto cumsum = dyn_cast<tile::CumsumOp>(op);
  if (!(reduction && reduction.getKind() == tile::Reduction::Sum) && !cumsum &&
      !isa<tile::SqReduceOp>(op))
    return std::nullopt;
  Interval source = get(op->getOperand(0));
  const ElementType &type = *source.plain.type;
  if (!type.isFloat())
    return std::nullopt;
  std::optional<tile::Axis> axis = reduction ? reduction.getAxis()
                                   : cumsum  ? cumsum.getAxis()
                                             : tile::Axis::Rows;
  int64_t length = axis == tile::Axis::Columns ? source.plain.getRows()
                                               : source.plain.getColumns();
  Interval terms = source.convert(getF32()).widen(getSumError(length));
  if (!reduction && !cumsum)
    return terms.abs().map([&](const Tile &tile) {
      return sumSquares(tile, plain.getInteger(op->getOperand(1)));
    });
  Interval sums = terms.map([&](const Tile &tile) {
    return cumsum ? accumulate(tile, axis)
                  : reduce(tile::Reduction::Sum, tile, axis);
  });
  return sums.convert(type);
}

std::optional<Interval> Shadow::findRange(Operation *op) {
  using namespace tile;
  if (auto product = dyn_cast<DotOp>(op))
    return multiply(product, get(product.getLhs()), get(product.getRhs()),
                    get(product.getAcc()));
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return runMatmul(matmul);
  if (double error = getError(op))
    return approximate(op, error);
  if (auto random = dyn_cast<RandomOp>(op);
      random && random.getKind() == Distribution::Normal)
    return Interval(plain.getTile(random)).widen(usualError);
  if (auto reduction = dyn_cast<ReduceOp>(op);
      reduction && reduction.getKind() == Reduction::AbsMax)
    return get(reduction.getSource()).abs().map([&](const Tile &sizes) {
      return reduce(Reduction::Max, sizes, reduction.getAxis());
    });
  if (isElementwise(op) || isa<ScaleOp, RowVecOp, QuantizeOp>(op))
    return overCorners(
        llvm::map_to_vector(op->getOperands(),
                            [&](Value operand) { return get(operand); }),
        [&](ArrayRef<const Tile *> tiles) { return *evaluate(op, tiles); });
  return findSum(op);
}

LogicalResult Shadow::run(Operation *op) {
  if (isa<tile::AssertOp, tile::PrintOp, tile::AbsentOp>(op))
    return success();
  for (Value operand : op->getOperands())
    bounds.hasCoarseErrors |= holdsTile(operand) && plain[operand] &&
                              !isPoint(operand) &&
                              spreadsSteps(op, getElementTypeOrSelf(operand));
  if (std::optional<Interval> range = findRange(op)) {
    set(op->getResult(0), std::move(*range));
    return success();
  }
  if (failed(low.run(op)) || failed(high.run(op)))
    return failure();
  for (Value result : llvm::make_filter_range(op->getResults(), holdsTile)) {
    Interval range(plain.getTile(result));
    for (Environment *end : {&low, &high})
      range.include(end->getTile(result));
    set(result, std::move(range));
  }
  return success();
}

void Shadow::reorder(Value result, int64_t terms) {
  if (getElementType(result.getType()).isFloat())
    set(result, get(result).widenByLargest(getSumError(terms)));
}
