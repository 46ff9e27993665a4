//===- ExpandPacking.cpp - Interleaving, and numbers of other widths ------===//
//
// All of it is shifts, reshapes and one concatenation. Layouts pass through
// those in both directions, so no element has to change its thread.
//
//===----------------------------------------------------------------------===//

#include "Expansions.h"

using namespace mlir;
using namespace tilewright;

static Formula reshape(Formula x, ArrayRef<int64_t> shape) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  return {b, tile::ReshapeOp::create(
                 b, RankedTensorType::get(shape, x.getElement()), x)};
}

Formula tilewright::createInterleave(ArrayRef<Formula> parts) {
  if (parts.size() == 1)
    return parts[0];
  ImplicitLocOpBuilder &b = parts[0].getBuilder();
  Position shape(parts[0].getShape());
  int64_t length = llvm::product_of(shape), count = int64_t(parts.size());
  auto columns = llvm::map_to_vector(
      parts, [&](Formula part) -> Value { return reshape(part, {length, 1}); });
  auto type = RankedTensorType::get({length, count}, parts[0].getElement());
  shape.back() *= count;
  return reshape({b, tile::ConcatOp::create(b, type, columns, 1)}, shape);
}

/// Cuts integers into fields of `width` bits. Each gets an integer of its own,
/// of a byte or more, which may hold the next field above it.
static Formula cutFields(Formula x, unsigned width) {
  Type own = x.getBuilder().getIntegerType(std::max(width, 8U));
  SmallVector<Formula> fields;
  for (unsigned start = 0; start < x.getElement().getIntOrFloatBitWidth();
       start += width) {
    Formula field = start == 0 ? x : x >> start;
    fields.push_back(
        own == x.getElement() ? field : field.convert<arith::TruncIOp>(own));
  }
  return createInterleave(fields);
}

static Formula joinFields(Formula x, IntegerType wide) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  unsigned width = x.getElement().getIntOrFloatBitWidth();
  int64_t count = wide.getWidth() / width;
  Position shape(x.getShape()), offsets(shape.size(), 0),
      steps(shape.size(), 1);
  shape.back() /= count;
  steps.back() = count;
  Formula all = x;
  for (int64_t i : llvm::seq(count)) {
    offsets.back() = i;
    Formula field(b, tile::SliceOp::create(
                         b, RankedTensorType::get(shape, x.getElement()), x,
                         offsets, steps));
    field = field.convert<arith::ExtUIOp>(wide);
    all = i == 0 ? field : all | field << double(i * width);
  }
  return all;
}

static Formula retype(Formula x, Type element) {
  return x.getElement() == element ? x : x.convert<arith::BitcastOp>(element);
}

Formula tilewright::createBitcast(Formula x, Type element) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  unsigned from = x.getElement().getIntOrFloatBitWidth(),
           to = element.getIntOrFloatBitWidth();
  x = retype(x, b.getIntegerType(from));
  return retype(to <= from ? cutFields(x, to)
                           : joinFields(x, b.getIntegerType(to)),
                element);
}

/// Puts the exponent and the fraction at the low end of those of `type`. That
/// is the number but for the difference of the biases, denormals included.
static Formula decodeFp4(Formula field, FloatType type) {
  unsigned width = type.getWidth(), fraction = type.getFPMantissaWidth() - 1;
  Formula x =
      field.convert<arith::ExtUIOp>(field.getBuilder().getIntegerType(width));
  Formula sign = (x & 8) << (width - 4);
  Formula bits = sign | (x & 7) << (fraction - 1);
  int bias = APFloat::semanticsMaxExponent(type.getFloatSemantics());
  return retype(bits, type) * std::ldexp(1.0, bias - 1);
}

/// The byte is the exponent, but the least scale is a denormal, and the last
/// is not infinity.
static Formula decodeScale(Formula field, FloatType type) {
  using arith::CmpIPredicate;
  unsigned fraction = type.getFPMantissaWidth() - 1;
  Formula x = field.convert<arith::ExtUIOp>(
      field.getBuilder().getIntegerType(type.getWidth()));
  Formula isEnd = ((x + 1) & 254).is(CmpIPredicate::eq, 0);
  Formula bits = x << fraction;
  return retype((bits | 1 << (fraction - 1)).onlyIf(isEnd, bits), type);
}

Formula tilewright::createUnpack(tile::Narrow format, Formula x, Type element) {
  if (format == tile::Narrow::E8M0)
    return decodeScale(cutFields(x, 8), cast<FloatType>(element));
  Formula field = cutFields(x, 4);
  if (format == tile::Narrow::E2M1)
    return decodeFp4(field, cast<FloatType>(element));
  // With 8 added, a signed field is an unsigned one.
  bool isSigned = format == tile::Narrow::Int4;
  field = (isSigned ? field ^ 8 : field) & 15;
  if (isa<FloatType>(element))
    field = field.convert<arith::UIToFPOp>(element);
  else if (element != field.getElement())
    field = field.convert<arith::ExtUIOp>(element);
  return isSigned ? field - 8 : field;
}
