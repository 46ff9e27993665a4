//===- Formula.h - Elementwise ops, written as expressions ------*- C++ -*-===//
//
// A Formula is a scalar or a tile, and its operators add ops to a builder. A
// number beside one becomes a constant of its type:
//
//   Formula exponent = (x.asBits() >> 23) - 127;
//
// C++ leaves open which operand of an operator it evaluates first, and so in
// what order their ops would stand. At most one may build anything.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_FORMULA_H
#define TILEWRIGHT_LIB_TRANSFORMS_FORMULA_H

#include "tilewright/IR/Tile.h"

namespace tilewright {

namespace arith = mlir::arith;
namespace math = mlir::math;

class Formula : public mlir::Value {
public:
  /// A value, or a number that is yet to get a type.
  struct Input {
    Input(mlir::Value value) : value(value) {}
    Input(double number) : number(number) {}
    Input(const Formula &formula) : value(formula) {}
    mlir::Value value;
    double number = 0;
  };

  Formula(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : Value(value), builder(&builder) {}

  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  mlir::Type getElement() const { return getElementTypeOrSelf(getType()); }
  bool isFloat() const { return llvm::isa<mlir::FloatType>(getElement()); }

  /// A constant in this one's shape.
  Formula fill(mlir::TypedAttr number) const {
    if (auto tile = llvm::dyn_cast<mlir::ShapedType>(getType()))
      number = mlir::SplatElementsAttr::get(tile.clone(number.getType()),
                                            mlir::Attribute(number));
    return {*builder, arith::ConstantOp::create(*builder, number)};
  }

  /// `input`, in this one's type if it is a number.
  Formula like(Input input) const {
    if (input.value)
      return {*builder, input.value};
    return fill(toNumber(input.number));
  }

  template <typename Op, typename... Inputs>
  Formula apply(Inputs... others) const {
    llvm::SmallVector<mlir::Value> operands = {*this, like(others)...};
    return {*builder,
            Op::create(*builder, mlir::TypeRange(getType()), operands)};
  }

  template <typename Op>
  Formula convert(mlir::Type element) const {
    return {*builder,
            Op::create(*builder, tile::withElement(getType(), element), *this)};
  }
  Formula asBits() const {
    return convert<arith::BitcastOp>(builder->getI32Type());
  }
  Formula asFloat() const {
    return convert<arith::BitcastOp>(builder->getF32Type());
  }
  Formula toFloat() const {
    return convert<arith::SIToFPOp>(builder->getF32Type());
  }
  Formula lowWord() const {
    return convert<arith::TruncIOp>(builder->getI32Type());
  }
  /// From an unsigned i32.
  Formula toWide() const {
    return convert<arith::ExtUIOp>(builder->getI64Type());
  }

  Formula operator+(Input y) const {
    return isFloat() ? apply<arith::AddFOp>(y) : apply<arith::AddIOp>(y);
  }
  Formula operator-(Input y) const {
    return isFloat() ? apply<arith::SubFOp>(y) : apply<arith::SubIOp>(y);
  }
  Formula operator*(Input y) const {
    return isFloat() ? apply<arith::MulFOp>(y) : apply<arith::MulIOp>(y);
  }
  Formula operator-() const { return apply<arith::NegFOp>(); }
  Formula operator&(Input y) const { return apply<arith::AndIOp>(y); }
  Formula operator|(Input y) const { return apply<arith::OrIOp>(y); }
  Formula operator^(Input y) const { return apply<arith::XOrIOp>(y); }
  Formula operator<<(Input y) const { return apply<arith::ShLIOp>(y); }
  /// Shifts zeros in.
  Formula operator>>(Input y) const { return apply<arith::ShRUIOp>(y); }
  Formula abs() const { return apply<math::AbsFOp>(); }
  Formula fma(Input factor, Input addend) const {
    return apply<math::FmaOp>(factor, addend);
  }
  /// Keeps NaN.
  Formula clamp(float low, float high) const {
    return apply<arith::MaximumFOp>(low).apply<arith::MinimumFOp>(high);
  }

  /// Takes the highest power first.
  Formula polynomial(llvm::ArrayRef<float> coefficients) const {
    Formula sum = like(coefficients[0]);
    for (float coefficient : coefficients.drop_front())
      sum = sum.fma(*this, coefficient);
    return sum;
  }

  Formula is(arith::CmpFPredicate how, Input y) const {
    return {*builder, arith::CmpFOp::create(*builder, how, *this, like(y))};
  }
  Formula is(arith::CmpIPredicate how, Input y) const {
    return {*builder, arith::CmpIOp::create(*builder, how, *this, like(y))};
  }
  Formula hasBit(unsigned bit) const {
    return (*this & (1U << bit)).is(arith::CmpIPredicate::ne, 0);
  }

  /// This where `condition` holds, and `other` elsewhere.
  Formula onlyIf(mlir::Value condition, Input other) const {
    return {*builder,
            arith::SelectOp::create(*builder, condition, *this, like(other))};
  }
  Formula unless(mlir::Value condition, Input other) const {
    return like(other).onlyIf(condition, *this);
  }

  /// Repeats a scalar or a vector in the shape of `other`, if that is a tile.
  Formula spread(mlir::Value other, tile::AxisAttr axis = nullptr) const {
    if (!tile::isTile(other.getType()))
      return *this;
    return {*builder,
            tile::BroadcastOp::create(
                *builder, tile::withElement(other.getType(), getElement()),
                *this, axis)};
  }

  /// Takes a tile of f32, or of integers with 32 bits or more.
  Formula reduce(tile::Reduction kind, tile::AxisAttr axis = nullptr) const {
    mlir::Type type = getElement();
    if (axis)
      type = mlir::RankedTensorType::get(getShape()[unsigned(axis.getValue())],
                                         type);
    return {*builder,
            tile::ReduceOp::create(*builder, type, kind, *this, axis)};
  }

  /// Each element's position in its row, its column or its vector.
  Formula getPositions(tile::AxisAttr axis = nullptr) const {
    unsigned along = axis && axis.getValue() == tile::Axis::Rows;
    auto type =
        mlir::RankedTensorType::get(getShape()[along], builder->getI32Type());
    Formula line(*builder, tile::IotaOp::create(*builder, type));
    if (!axis)
      return line;
    return line.spread(*this,
                       builder->getAttr<tile::AxisAttr>(tile::Axis(along)));
  }

  Formula reshape(llvm::ArrayRef<int64_t> shape) const {
    if (getShape() == shape)
      return *this;
    return {*builder, tile::ReshapeOp::create(*builder, inShape(shape), *this)};
  }
  Formula transpose() const {
    return {*builder,
            tile::TransposeOp::create(
                *builder, inShape({getShape()[1], getShape()[0]}), *this)};
  }
  /// Cuts the last axis short, or lengthens it with `filler`.
  Formula resize(int64_t length, double filler = 0) const {
    llvm::SmallVector<int64_t, 2> shape(getShape()), rest = shape;
    shape.back() = length;
    rest.back() = length - rest.back();
    if (rest.back() == 0)
      return *this;
    if (rest.back() < 0) {
      llvm::SmallVector<int64_t, 2> zeros(shape.size()), ones(shape.size(), 1);
      return {*builder, tile::SliceOp::create(*builder, inShape(shape), *this,
                                              zeros, ones)};
    }
    mlir::Value padding = arith::ConstantOp::create(
        *builder, mlir::SplatElementsAttr::get(
                      inShape(rest), mlir::Attribute(toNumber(filler))));
    return {*builder, tile::ConcatOp::create(*builder, inShape(shape),
                                             mlir::ValueRange{*this, padding},
                                             shape.size() - 1)};
  }

  /// Empty for a scalar.
  llvm::ArrayRef<int64_t> getShape() const {
    auto tile = llvm::dyn_cast<mlir::ShapedType>(getType());
    return tile ? tile.getShape() : llvm::ArrayRef<int64_t>();
  }
  int64_t getSize() const { return llvm::product_of(getShape()); }
  tile::AxisAttr byRows() const {
    return builder->getAttr<tile::AxisAttr>(tile::Axis::Rows);
  }

private:
  mlir::TypedAttr toNumber(double number) const {
    if (isFloat())
      return builder->getFloatAttr(getElement(), number);
    return builder->getIntegerAttr(getElement(), int64_t(number));
  }
  mlir::RankedTensorType inShape(llvm::ArrayRef<int64_t> shape) const {
    return mlir::RankedTensorType::get(shape, getElement());
  }

  mlir::ImplicitLocOpBuilder *builder;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_FORMULA_H
