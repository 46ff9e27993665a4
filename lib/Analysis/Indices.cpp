//===- Indices.cpp - Tiles of indices that name neighbours ----------------===//

#include "tilewright/Analysis/Indices.h"

#include "tilewright/IR/Cta.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;

namespace {
/// Along one axis, a tile goes up by `step`, as its type wraps. It starts from
/// a multiple of `factor`.
struct Progression {
  int64_t step, factor;
};

class Tracer {
public:
  std::optional<Progression> trace(Value value, unsigned axis);
  bool isConstant(Value value, unsigned axis) {
    std::optional<Progression> found = trace(value, axis);
    return found && found->step == 0;
  }

private:
  std::optional<Progression> traceElementwise(Operation *op, unsigned axis);

  /// Longer formulas count as unknown, which bounds both time and recursion.
  int budget = 256;
};
} // namespace

/// No run has more elements, and no side of a TMA box.
static constexpr int64_t maxFactor = 256;

/// Whether `tile` is so small that no type of 32 bits or more wraps it.
static bool isPosition(Value tile) {
  while (auto broadcast = tile.getDefiningOp<tile::BroadcastOp>())
    tile = broadcast.getSource();
  auto iota = tile.getDefiningOp<tile::IotaOp>();
  return iota && iota.getStart() < tile::maxTileElements;
}

std::optional<Progression> Tracer::traceElementwise(Operation *op,
                                                    unsigned axis) {
  SmallVector<Progression, 3> inputs;
  for (Value operand : op->getOperands()) {
    std::optional<Progression> input = trace(operand, axis);
    if (!input)
      return std::nullopt;
    inputs.push_back(*input);
  }
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return Progression{inputs[0].step +
                           (isa<arith::AddIOp>(op) ? 1 : -1) * inputs[1].step,
                       std::min(inputs[0].factor, inputs[1].factor)};
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp,
          arith::ExtUIOp, arith::TruncIOp>(op)) {
    auto countBytes = [](Value v) {
      return tile::getElementBytes(getElementTypeOrSelf(v));
    };
    Value source = op->getOperand(0);
    unsigned bytes = countBytes(op->getResult(0));
    if (bytes >= 4 && countBytes(source) >= 4 &&
        (bytes <= countBytes(source) || inputs[0].step == 0 ||
         isPosition(source)))
      return inputs[0];
  }
  if (llvm::any_of(inputs, [](Progression p) { return p.step != 0; }))
    return std::nullopt;
  return Progression{
      0, isa<arith::MulIOp>(op)
             ? std::min(inputs[0].factor * inputs[1].factor, maxFactor)
             : 1};
}

std::optional<Progression> Tracer::trace(Value value, unsigned axis) {
  if (!tile::isTile(value.getType())) {
    int64_t factor = value.getType().isIntOrIndex() ? maxFactor : 1;
    while (!isMultipleOf(value, factor))
      factor /= 2;
    return Progression{0, factor};
  }
  Operation *op = value.getDefiningOp();
  if (!op || --budget < 0)
    return std::nullopt;
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return Progression{0,
                       std::gcd(number.getSExtValue() % maxFactor, maxFactor)};
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && isa<SplatElementsAttr>(constant.getValue()))
    return Progression{0, 1};
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    return Progression{
        1, std::gcd(int64_t(iota.getStart() % maxFactor), maxFactor)};
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    std::optional<tile::Axis> own = broadcast.getAxis();
    if (!own || unsigned(*own) == axis)
      return trace(broadcast.getSource(), 0);
    // Each element of the vector starts a line.
    std::optional<Progression> starts = trace(broadcast.getSource(), 0);
    return Progression{0, starts && starts->step == 0 ? starts->factor : 1};
  }
  if (isa<tile::TransposeOp>(op))
    return trace(op->getOperand(0), 1 - axis);
  if (tile::isElementwise(op))
    return traceElementwise(op, axis);
  // A change of layout, or the window of a tile that was made earlier.
  ArrayRef<int64_t> offsets, steps;
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    std::tie(offsets, steps) = std::pair(slice.getOffsets(), slice.getSteps());
  else if (auto convert = dyn_cast<cta::ConvertOp>(op);
           convert && convert.keepsAxes())
    std::tie(offsets, steps) =
        std::pair(convert.getOffsets(), convert.getSteps());
  else
    return std::nullopt;
  std::optional<Progression> whole = trace(op->getOperand(0), axis);
  if (!whole || offsets.empty() || whole->step == 0)
    return whole;
  if (whole->step != 1 || steps[axis] != 1)
    return std::nullopt;
  return Progression{1, std::gcd(whole->factor, offsets[axis])};
}

Value tilewright::getMask(Operation *indexed) {
  return TypeSwitch<Operation *, Value>(indexed)
      .Case<tile::GatherOp, tile::ScatterOp, tile::AtomicOp>(
          [](auto op) { return op.getMask(); })
      .Default(Value());
}

static IndexRun findAlong(const Access &access, unsigned axis) {
  tile::FactsAttr facts = access.getFacts();
  RankedTensorType type = access.getType();
  int64_t most = tile::getUnitElements(type.getElementType());
  Tracer tracer;
  std::optional<Progression> counter;
  for (auto [place, index] : llvm::enumerate(access.getOffsets()))
    if (int(place) == facts.getContiguous())
      counter = tracer.trace(index, axis);
    else if (!tracer.isConstant(index, axis))
      return {};
  if (!counter || counter->step != 1)
    return {};
  if (Value mask = getMask(access.getOperation());
      mask && !tracer.isConstant(mask, axis))
    return {axis, 1, "its mask may change within a row"};
  if (!facts.getAligned() || !facts.getWholeRows())
    return {axis, 1,
            "the base, the strides and the rows are not known to be multiples "
            "of 16 bytes"};
  int64_t length =
      std::gcd(std::gcd(most, counter->factor), type.getDimSize(axis));
  return {axis, length,
          length == most ? ""
                         : "its rows may not start and end on a multiple of 16 "
                           "bytes"};
}

IndexRun IndexRun::of(const Access &access) {
  for (unsigned axis :
       llvm::reverse(llvm::seq<unsigned>(access.getType().getRank())))
    if (IndexRun run = findAlong(access, axis);
        run.length > 1 || !run.obstacle.empty())
      return run;
  return {0, 1, "each element has indices of its own"};
}

std::optional<Position> tilewright::findBlockAlignment(const Access &access) {
  OperandRange indices = access.getOffsets();
  if (access.getType().getRank() != 2 || indices.size() < 2 ||
      getMask(access.getOperation()))
    return std::nullopt;
  Position factors(2);
  Tracer tracer;
  for (auto [fromEnd, index] : llvm::enumerate(llvm::reverse(indices)))
    for (unsigned axis : {0, 1}) {
      std::optional<Progression> found = tracer.trace(index, axis);
      bool counts = fromEnd == 1 - axis;
      // A narrower index could wrap round within the block.
      if (!found || found->step != int64_t(counts) ||
          tile::getElementBytes(getElementTypeOrSelf(index)) < 4)
        return std::nullopt;
      if (counts)
        factors[axis] = found->factor;
    }
  return factors;
}

/// One element of a tile that Tracer has followed along both axes.
static Value createElement(OpBuilder &builder, Value value, Position at) {
  if (!tile::isTile(value.getType()))
    return value;
  Operation *op = value.getDefiningOp();
  Type element = getElementTypeOrSelf(value);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return arith::ConstantOp::create(
        builder, op->getLoc(),
        cast<SplatElementsAttr>(constant.getValue())
            .getSplatValue<TypedAttr>());
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    return arith::ConstantOp::create(
        builder, op->getLoc(),
        builder.getIntegerAttr(element, int64_t(iota.getStart()) + at[0]));
  auto cut = [&](auto part) {
    for (auto [own, offset, step] :
         llvm::zip(at, part.getOffsets(), part.getSteps()))
      own = offset + own * step;
  };
  TypeSwitch<Operation *>(op)
      .Case([&](tile::BroadcastOp broadcast) {
        if (std::optional<tile::Axis> axis = broadcast.getAxis())
          at = {at[unsigned(*axis)]};
      })
      .Case([&](tile::TransposeOp) { std::swap(at[0], at[1]); })
      .Case<tile::SliceOp, cta::ConvertOp>(cut);
  if (!tile::isElementwise(op))
    return createElement(builder, op->getOperand(0), at);
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return createElement(builder, operand, at);
  });
  Operation *scalar = builder.clone(*op);
  scalar->setOperands(operands);
  scalar->getResult(0).setType(element);
  return scalar->getResult(0);
}

SmallVector<Value> tilewright::createBlockOffsets(OpBuilder &builder,
                                                  const Access &access) {
  return llvm::map_to_vector(access.getOffsets(), [&](Value index) -> Value {
    Value first = createElement(builder, index, {0, 0});
    return first.getType().isIndex()
               ? first
               : arith::IndexCastOp::create(builder, first.getLoc(),
                                            builder.getIndexType(), first);
  });
}
