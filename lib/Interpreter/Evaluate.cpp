//===- Evaluate.cpp - The meaning of ops on values ------------------------===//

#include "tilewright/Interpreter/Evaluate.h"
#include "Elementwise.h"
#include "Packing.h"
#include "tilewright/IR/Tile.h"
#include "tilewright/Interpreter/Reduce.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

const ElementType &interp::getElementType(Type type) {
  type = getElementTypeOrSelf(type);
  if (type.isIndex())
    return *ElementType::named("index");
  if (type.isUnsignedInteger())
    return *ElementType::named("ui8");
  auto real = dyn_cast<FloatType>(type);
  for (const ElementType &row : ElementType::all())
    if (row.width == type.getIntOrFloatBitWidth() &&
        row.semantics == (real ? &real.getFloatSemantics() : nullptr))
      return row;
  llvm_unreachable("the verifier admits only types that are in the table");
}

Tile interp::makeLike(Type type, Bits fill) {
  auto tile = dyn_cast<ShapedType>(type);
  return {getElementType(type), tile ? tile.getShape() : ArrayRef<int64_t>(),
          fill};
}

static Bits getBits(Attribute number) {
  if (auto real = dyn_cast<FloatAttr>(number))
    return real.getValue().bitcastToAPInt().getZExtValue();
  return cast<IntegerAttr>(number).getValue().getZExtValue();
}

static FailureOr<Tile> evaluateConstant(arith::ConstantOp op) {
  Tile result = makeLike(op->getResultTypes()[0]);
  Attribute value = op.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<Attribute>();
  if (isa<IntegerAttr, FloatAttr>(value))
    llvm::fill(result.elements, getBits(value));
  else if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value))
    llvm::transform(dense.getValues<Attribute>(), result.elements.begin(),
                    getBits);
  else
    return op.emitError("a constant must be a number or dense<...>");
  return result;
}

static Tile evaluateIota(tile::IotaOp op) {
  Tile result = makeLike(op->getResultTypes()[0]);
  Bits mask = llvm::maskTrailingOnes<Bits>(result.type->width);
  for (auto [position, bits] : llvm::enumerate(result.elements))
    bits = (op.getStart() + position) & mask;
  return result;
}

static Tile repeat(const Tile &source, ArrayRef<int64_t> shape,
                   std::optional<tile::Axis> axis) {
  return broadcast(source, shape,
                   axis ? std::optional(unsigned(*axis)) : std::nullopt);
}

/// Adds `operand` to a float tile, or multiplies by it, once it is repeated.
static Tile combine(tile::Combine how, Tile result, const Tile &operand,
                    std::optional<tile::Axis> axis) {
  Tile repeated = repeat(operand, result.shape, axis);
  for (auto [bits, other] : zip_equal(result.elements, repeated.elements)) {
    float a = result.type->toFloat(bits), b = operand.type->toFloat(other);
    bits = result.type->fromFloat(how == tile::Combine::Add ? a + b : a * b);
  }
  return result;
}

static Tile quantize(tile::QuantizeOp op, const Tile &source,
                     const Tile &absmax) {
  Tile result = makeLike(op->getResultTypes()[0]),
       tops = repeat(absmax, result.shape, op.getAxis());
  for (auto [bits, x, top] :
       zip_equal(result.elements, source.elements, tops.elements)) {
    float quotient = source.type->toFloat(x) / tops.type->toFloat(top);
    float scaled = std::isfinite(quotient) ? 127 * quotient : 0;
    bits = uint8_t(int(std::nearbyint(std::clamp(scaled, -128.0F, 127.0F))));
  }
  return result;
}

FailureOr<Tile> interp::evaluate(Operation *op,
                                 ArrayRef<const Tile *> operands) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return evaluateConstant(constant);
  if (ElementFunction function = getElementFunction(op))
    return mapElements(makeLike(op->getResultTypes()[0]), function, operands);
  if (auto reduction = dyn_cast<tile::ReduceOp>(op))
    return reduce(reduction.getKind(), *operands[0], reduction.getAxis());
  if (isa<tile::SqReduceOp>(op))
    return sumSquares(*operands[0], operands[1]->getInteger());
  if (auto arg = dyn_cast<tile::ArgOp>(op))
    return findExtreme(arg.getKind(), *operands[0], arg.getAxis());
  if (auto cumsum = dyn_cast<tile::CumsumOp>(op))
    return accumulate(*operands[0], cumsum.getAxis());
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    return evaluateIota(iota);
  if (isa<tile::ReshapeOp>(op)) {
    Tile result = makeLike(op->getResultTypes()[0]);
    result.elements = operands[0]->elements;
    return result;
  }
  if (isa<tile::TransposeOp>(op))
    return transpose(*operands[0]);
  if (auto part = dyn_cast<tile::SliceOp>(op))
    return slice(*operands[0], part.getOffsets(), part.getSteps(),
                 part.getType().getShape());
  if (auto whole = dyn_cast<tile::ConcatOp>(op))
    return concatenate(whole, operands);
  if (auto whole = dyn_cast<tile::InterleaveOp>(op))
    return interleave(whole, operands);
  if (auto bytes = dyn_cast<tile::BitcastOp>(op))
    return bitcast(bytes, *operands[0]);
  if (auto packed = dyn_cast<tile::UnpackOp>(op))
    return unpack(packed, *operands[0]);
  if (auto spread = dyn_cast<tile::BroadcastOp>(op))
    return repeat(*operands[0], spread.getType().getShape(), spread.getAxis());
  if (auto quantized = dyn_cast<tile::QuantizeOp>(op))
    return quantize(quantized, *operands[0], *operands[1]);
  if (auto scale = dyn_cast<tile::ScaleOp>(op))
    return combine(tile::Combine::Mul, *operands[0], *operands[1],
                   scale.getAxis());
  if (auto rowVec = dyn_cast<tile::RowVecOp>(op))
    return combine(rowVec.getCombine(), *operands[0], *operands[1],
                   tile::Axis::Columns);
  return op->emitError() << "the interpreter cannot run '" << op->getName()
                         << "'";
}
