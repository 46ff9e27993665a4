//===- NamedOps.cpp - Ops that stand for several others -------------------===//

#include "NamedOps.h"

#include "Expansions.h"
#include "Rewrite.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using tile::withElement;

/// Each `expand` returns what replaces its op's first result, or null to leave
/// the op.
using OpsBuilder = ImplicitLocOpBuilder;

static Value convertFloat(OpsBuilder &b, Value value, Type element) {
  if (getElementTypeOrSelf(value) == element)
    return value;
  // f32 holds every other type exactly, so going through it rounds only once.
  if (!getElementTypeOrSelf(value).isF32())
    value = arith::ExtFOp::create(
        b, withElement(value.getType(), b.getF32Type()), value);
  if (!element.isF32())
    value = arith::TruncFOp::create(b, withElement(value.getType(), element),
                                    value);
  return value;
}

static Value broadcast(OpsBuilder &b, Value source,
                       std::optional<tile::Axis> axis, Type like) {
  return tile::BroadcastOp::create(
      b, withElement(like, getElementTypeOrSelf(source)), source,
      axis ? b.getAttr<tile::AxisAttr>(*axis) : nullptr);
}

static Value getSize(OpsBuilder &b, Value address, unsigned axis) {
  Value tensor = tile::getTensorOf(address);
  auto argument = tile::TensorArgument::of(tensor);
  AffineExpr size = argument.declaration.getShape().getValue().getResult(axis);
  if (auto name = dyn_cast<AffineSymbolExpr>(size);
      name && isa<BlockArgument>(tensor))
    return argument.kernel.getDimValue(name.getPosition());
  return tile::DimOp::create(b, b.getIndexType(), tensor, axis);
}

/// Compares the positions along an axis of `like` with the index `bound`.
static Value comparePositions(OpsBuilder &b, arith::CmpIPredicate predicate,
                              Value bound, RankedTensorType like,
                              unsigned axis) {
  int64_t count = like.getDimSize(axis);
  bound =
      arith::MaxSIOp::create(b, bound, arith::ConstantIndexOp::create(b, 0));
  bound = arith::MinSIOp::create(b, bound,
                                 arith::ConstantIndexOp::create(b, count));
  auto vector = RankedTensorType::get(count, b.getI32Type());
  Value narrow = arith::IndexCastOp::create(b, b.getI32Type(), bound);
  Value holds =
      arith::CmpIOp::create(b, predicate, tile::IotaOp::create(b, vector),
                            broadcast(b, narrow, std::nullopt, vector));
  return like.getRank() == 1 ? holds
                             : broadcast(b, holds, tile::Axis(axis), like);
}

static Value expand(OpsBuilder &b, tile::ConvertOp op) {
  return convertFloat(b, op.getSource(), getElementTypeOrSelf(op.getType()));
}

static Value expand(OpsBuilder &b, tile::ScaleOp op) {
  Value factor = convertFloat(b, op.getFactor(), op.getType().getElementType());
  return arith::MulFOp::create(
      b, op.getTile(), broadcast(b, factor, op.getAxis(), op.getType()));
}

static Value expand(OpsBuilder &b, tile::RowVecOp op) {
  Value vector = convertFloat(b, op.getVector(), op.getType().getElementType());
  Value rows = broadcast(b, vector, tile::Axis::Columns, op.getType());
  if (op.getCombine() == tile::Combine::Add)
    return arith::AddFOp::create(b, op.getTile(), rows);
  return arith::MulFOp::create(b, op.getTile(), rows);
}

static Value expand(OpsBuilder &b, tile::DimOp op) {
  return getSize(b, op.getTensor(), op.getAxis());
}

static Value expand(OpsBuilder &b, tile::SliceOp op) {
  return op.getType() == op.getSource().getType() ? op.getSource() : Value();
}

static Value expand(OpsBuilder &b, tile::InBoundsOp op) {
  using namespace arith;
  RankedTensorType type = op.getType();
  size_t leading = op.getOffsets().size() - type.getRank();
  Value all;
  auto require = [&](Value holds) {
    all = all ? AndIOp::create(b, all, holds) : holds;
  };
  for (auto [axis, offset] : llvm::enumerate(op.getOffsets())) {
    Value size = getSize(b, op.getTensor(), axis);
    if (axis < leading) {
      require(broadcast(b, CmpIOp::create(b, CmpIPredicate::ult, offset, size),
                        std::nullopt, type));
      continue;
    }
    // Further out nothing changes, and the differences could overflow.
    Value start = MaxSIOp::create(
        b, offset, ConstantIndexOp::create(b, -tile::maxTileElements));
    require(comparePositions(
        b, CmpIPredicate::sge,
        SubIOp::create(b, ConstantIndexOp::create(b, 0), start), type,
        axis - leading));
    require(comparePositions(b, CmpIPredicate::slt,
                             SubIOp::create(b, size, start), type,
                             axis - leading));
  }
  return all;
}

static Value expand(OpsBuilder &b, tile::SqReduceOp op) {
  RankedTensorType type = op.getSource().getType();
  Value squares = arith::MulFOp::create(b, op.getSource(), op.getSource());
  Value counts =
      comparePositions(b, arith::CmpIPredicate::slt, op.getColumns(), type, 1);
  return tile::ReduceOp::create(
      b, op.getType(), tile::Reduction::Sum,
      arith::SelectOp::create(b, counts, squares, createZero(b, type)),
      b.getAttr<tile::AxisAttr>(tile::Axis::Rows));
}

/// Gives floats as f32, and integers with 32 bits or more.
static Formula widen(OpsBuilder &b, Value value) {
  Formula x(b, value);
  if (x.isFloat())
    return {b, convertFloat(b, x, b.getF32Type())};
  return tile::getElementBytes(x.getElement()) < 4
             ? x.convert<arith::ExtSIOp>(b.getI32Type())
             : x;
}

/// Undoes widen.
static Value narrow(OpsBuilder &b, Value value, Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element) || value.getType() == type)
    return convertFloat(b, value, element);
  return arith::TruncIOp::create(b, type, value);
}

static Value createReduction(OpsBuilder &b, tile::Reduction kind, Value source,
                             tile::AxisAttr axis, Type type) {
  source = widen(b, source);
  if (kind == tile::Reduction::AbsMax) {
    source = math::AbsFOp::create(b, source);
    kind = tile::Reduction::Max;
  }
  Value result = tile::ReduceOp::create(
      b, withElement(type, getElementTypeOrSelf(source)), kind, source, axis);
  return narrow(b, result, type);
}

static Value expand(OpsBuilder &b, tile::ReduceOp op) {
  return createReduction(b, op.getKind(), op.getSource(), op.getAxisAttr(),
                         op.getType());
}

static Value markHeavy(Formula result) {
  result.getDefiningOp()->setAttr(cta::attr::heavy,
                                  result.getBuilder().getUnitAttr());
  return result;
}

static Value expand(OpsBuilder &b, tile::RandomOp op) {
  return markHeavy(createRandom(op.getKind(), {b, op.getSeed()},
                                {b, op.getCounters()},
                                getElementTypeOrSelf(op.getType())));
}

static Value expand(OpsBuilder &b, tile::ArgOp op) {
  return createArg(op.getKind(), widen(b, op.getSource()), op.getAxisAttr());
}

template <typename Op, typename Ranker>
static Value expandRanking(OpsBuilder &b, Op op, Ranker rank) {
  RankedTensorType type = op.getValues().getType();
  auto [values, positions] =
      rank(widen(b, op.getSource()),
           type.getDimSize(op.getAxis() == tile::Axis::Rows), op.getAxisAttr(),
           !op.getPositions().use_empty());
  op.getPositions().replaceAllUsesWith(positions);
  return narrow(b, values, type);
}

static Value expand(OpsBuilder &b, tile::TopOp op) {
  return expandRanking(b, op, createTop);
}

static Value expand(OpsBuilder &b, tile::SortOp op) {
  return expandRanking(b, op, [&](auto... rest) {
    return createSort(op.getDescending(), rest...);
  });
}

static Value expand(OpsBuilder &b, tile::CumsumOp op) {
  auto add = [](ArrayRef<Formula> earlier, ArrayRef<Formula> later) {
    return Formulas{earlier[0] + later[0]};
  };
  return narrow(b,
                createScan(widen(b, op.getSource()), op.getAxisAttr(), add)[0],
                op.getType());
}

/// As widen, but fp8 goes as its bits, since narrowing it would saturate an
/// infinity that is only passed on.
static Formula carry(OpsBuilder &b, Value value) {
  Formula x(b, value);
  return widen(b, tile::isFp8(x.getElement())
                      ? x.convert<arith::BitcastOp>(b.getI8Type())
                      : x);
}

/// Undoes carry.
static Value restore(OpsBuilder &b, Value value, Type element) {
  Type stored = tile::isFp8(element) ? b.getI8Type() : element;
  Formula x(b, narrow(b, value, withElement(value.getType(), stored)));
  return stored == element ? x : x.convert<arith::BitcastOp>(element);
}

template <typename Op>
static void expandCombiner(Op op) {
  OpsBuilder b(op.getLoc(), op);
  Block &body = *op.getBody();
  auto carryAll = [&](ValueRange values) {
    return llvm::map_to_vector<2>(values, [&](Value x) { return carry(b, x); });
  };
  auto combine = [&](ArrayRef<Formula> earlier, ArrayRef<Formula> later) {
    IRMapping tiles;
    for (auto [argument, tile] : llvm::zip(
             body.getArguments(), llvm::concat<const Formula>(earlier, later)))
      tiles.map(argument, restore(b, tile, argument.getType()));
    return carryAll(applyToTiles(body, earlier[0], tiles));
  };
  auto create = isa<tile::FoldOp>(*op) ? createFold : createScan;
  Formulas results =
      create(carryAll(op.getSources()), op.getAxisAttr(), combine);
  for (auto [result, wide] : llvm::zip(op.getResults(), results))
    result.replaceAllUsesWith(restore(b, wide, getElementTypeOrSelf(result)));
  op.erase();
}

static Value expand(OpsBuilder &b, tile::ConcatOp op) {
  return op.getNumOperands() == 1 ? op.getOperand(0) : Value();
}

static Value expand(OpsBuilder &b, tile::InterleaveOp op) {
  return createInterleave(llvm::map_to_vector(
      op.getParts(), [&](Value part) { return Formula(b, part); }));
}

static Value expand(OpsBuilder &b, tile::BitcastOp op) {
  return createBitcast({b, op.getSource()}, op.getType().getElementType());
}

static Value expand(OpsBuilder &b, tile::UnpackOp op) {
  return createUnpack(op.getFormat(), {b, op.getSource()},
                      op.getType().getElementType());
}

static Value expandSine(OpsBuilder &b, Value x, bool isCosine) {
  auto element = cast<FloatType>(getElementTypeOrSelf(x));
  float largest =
      APFloat::getLargest(element.getFloatSemantics()).convertToFloat();
  return narrow(b, createSine(widen(b, x), isCosine, largest), x.getType());
}

static Value expand(OpsBuilder &b, math::SinOp op) {
  return expandSine(b, op.getOperand(), /*isCosine=*/false);
}

static Value expand(OpsBuilder &b, math::CosOp op) {
  return expandSine(b, op.getOperand(), /*isCosine=*/true);
}

static Value expand(OpsBuilder &b, math::Log1pOp op) {
  return narrow(b, createLog1p(widen(b, op.getOperand())), op.getType());
}

static Value expand(OpsBuilder &b, math::ExpM1Op op) {
  return narrow(b, createExpm1(widen(b, op.getOperand())), op.getType());
}

static Value expand(OpsBuilder &b, math::PowFOp op) {
  Formula base = widen(b, op.getLhs());
  return narrow(b, markHeavy(createPower(base, widen(b, op.getRhs()))),
                op.getType());
}

Value tilewright::toVector(OpsBuilder &builder, Value scalar) {
  return broadcast(builder, scalar, std::nullopt,
                   RankedTensorType::get(1, scalar.getType()));
}

Value tilewright::toScalar(OpsBuilder &builder, Value vector) {
  return createReduction(builder, tile::Reduction::Max, vector, nullptr,
                         getElementTypeOrSelf(vector));
}

static Value expand(OpsBuilder &b, tile::QuantizeOp op) {
  // What depends on the absmax alone stays out of the loops that it does.
  OpsBuilder early(op.getLoc(), op);
  early.setInsertionPointAfterValue(op.getAbsmax());
  Formula x = widen(b, op.getTile());
  return createQuantized(op, x, widen(early, op.getAbsmax()));
}

/// One thread runs a scalar op that has an effect, and tells the others.
static void shareResults(OpsBuilder &b, Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    if (!isa<tile::RefType>(operand.get().getType()))
      operand.set(toVector(b, operand.get()));
  b.setInsertionPointAfter(op);
  for (OpResult result : op->getResults()) {
    result.setType(RankedTensorType::get(1, result.getType()));
    wrapUses(result, [&] { return toScalar(b, result); });
  }
}

static Value expand(OpsBuilder &b, tile::PrintOp op) {
  for (OpOperand &input : op.getInputsMutable())
    if (isa<FloatType>(getElementTypeOrSelf(input.get())))
      input.set(convertFloat(b, input.get(), b.getF32Type()));
  return {};
}

static Value expand(OpsBuilder &b, tile::DotOp op) { return createDot(b, op); }

static Value expand(OpsBuilder &b, tile::MatmulOp op) {
  Value left = getSize(b, op.getLhs(), op.getLhsAxis());
  Value right = getSize(b, op.getRhs(), op.getRhsAxis());
  return createMatmul(b, op, b.createOrFold<arith::MaxSIOp>(left, right));
}

void tilewright::expandNamedOps(tile::KernelOp kernel) {
  // These go first, since their regions may hold the others.
  kernel.walk(expandCombiner<tile::FoldOp>);
  kernel.walk(expandCombiner<tile::ScanOp>);
  kernel.walk([](Operation *op) {
    OpsBuilder builder(op->getLoc(), op);
    if (tile::isObservable(op) && !op->use_empty() && !tile::findTileType(op))
      return shareResults(builder, op);
    Value expanded =
        llvm::TypeSwitch<Operation *, Value>(op)
            .Case<tile::ConvertOp, tile::ScaleOp, tile::RowVecOp, tile::DimOp,
                  tile::SliceOp, tile::InBoundsOp, tile::SqReduceOp,
                  tile::ReduceOp, tile::QuantizeOp, tile::PrintOp, tile::DotOp,
                  tile::MatmulOp, tile::RandomOp, tile::ArgOp, tile::TopOp,
                  tile::SortOp, tile::CumsumOp, tile::ConcatOp,
                  tile::InterleaveOp, tile::BitcastOp, tile::UnpackOp,
                  math::SinOp, math::CosOp, math::Log1pOp, math::ExpM1Op,
                  math::PowFOp>(
                [&](auto named) { return expand(builder, named); })
            .Default(Value());
    if (!expanded)
      return;
    op->getResult(0).replaceAllUsesWith(expanded);
    op->erase();
  });
}
