//===- Elementwise.cpp - The meaning of ops on one element ----------------===//
//
// Every input has a defined result, even where `arith` leaves it open, and
// fast-math and overflow flags change nothing. Floats are computed in f32 and
// rounded to their own type, which saturates for fp8. Integers wrap.
//
//===----------------------------------------------------------------------===//

#include "Elementwise.h"
#include "tilewright/IR/Tile.h"
#include "tilewright/Interpreter/Evaluate.h"

#include "llvm/ADT/APSInt.h"

#include <cmath>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

namespace {
/// Lifts functions on numbers to functions on the bits of `type`.
struct Lift {
  const ElementType *type;

  ElementFunction integers(APInt (*fn)(APInt, APInt)) const {
    return [fn, type = type](const Bits *x) {
      return fn(type->toInteger(x[0]), type->toInteger(x[1])).getZExtValue();
    };
  }
  /// Division by zero gives zero. APInt wraps the one quotient that overflows.
  ElementFunction division(APInt (*fn)(APInt, APInt)) const {
    return [divide = integers(fn)](const Bits *x) -> Bits {
      return x[1] == 0 ? 0 : divide(x);
    };
  }
  ElementFunction floats(float (*fn)(float, float)) const {
    return [fn, type = type](const Bits *x) {
      return type->fromFloat(fn(type->toFloat(x[0]), type->toFloat(x[1])));
    };
  }
  /// Working in double makes the f32 result all but correctly rounded, whatever
  /// the host's math library.
  ElementFunction function(double (*fn)(double)) const {
    return [fn, type = type](const Bits *x) {
      return type->fromFloat(float(fn(type->toFloat(x[0]))));
    };
  }
};
} // namespace

static ElementFunction getIntegerFunction(Operation *op,
                                          const ElementType &type) {
  using namespace arith;
  using namespace llvm::APIntOps;
  using I = APInt;
  Lift lift{&type};
  if (isa<AddIOp>(op))
    return lift.integers([](I a, I b) { return a + b; });
  if (isa<SubIOp>(op))
    return lift.integers([](I a, I b) { return a - b; });
  if (isa<MulIOp>(op))
    return lift.integers([](I a, I b) { return a * b; });
  if (isa<DivSIOp>(op))
    return lift.division([](I a, I b) { return a.sdiv(b); });
  if (isa<DivUIOp>(op))
    return lift.division([](I a, I b) { return a.udiv(b); });
  if (isa<RemSIOp>(op))
    return lift.division([](I a, I b) { return a.srem(b); });
  if (isa<RemUIOp>(op))
    return lift.division([](I a, I b) { return a.urem(b); });
  if (isa<CeilDivSIOp>(op))
    return lift.division(
        [](I a, I b) { return RoundingSDiv(a, b, I::Rounding::UP); });
  if (isa<FloorDivSIOp>(op))
    return lift.division(
        [](I a, I b) { return RoundingSDiv(a, b, I::Rounding::DOWN); });
  if (isa<AndIOp>(op))
    return lift.integers([](I a, I b) { return a & b; });
  if (isa<OrIOp>(op))
    return lift.integers([](I a, I b) { return a | b; });
  if (isa<XOrIOp>(op))
    return lift.integers([](I a, I b) { return a ^ b; });
  // APInt limits a shift's amount to the width, which shifts every bit out.
  if (isa<ShLIOp>(op))
    return lift.integers([](I a, I b) { return a.shl(b); });
  if (isa<ShRSIOp>(op))
    return lift.integers([](I a, I b) { return a.ashr(b); });
  if (isa<ShRUIOp>(op))
    return lift.integers([](I a, I b) { return a.lshr(b); });
  if (isa<MinSIOp>(op))
    return lift.integers([](I a, I b) { return smin(a, b); });
  if (isa<MaxSIOp>(op))
    return lift.integers([](I a, I b) { return smax(a, b); });
  if (isa<MinUIOp>(op))
    return lift.integers([](I a, I b) { return umin(a, b); });
  if (isa<MaxUIOp>(op))
    return lift.integers([](I a, I b) { return umax(a, b); });
  if (isa<math::AbsIOp>(op))
    return [&type](const Bits *x) {
      return type.toInteger(x[0]).abs().getZExtValue();
    };
  if (auto compare = dyn_cast<CmpIOp>(op))
    return [&type, predicate = compare.getPredicate()](const Bits *x) -> Bits {
      return applyCmpPredicate(predicate, type.toInteger(x[0]),
                               type.toInteger(x[1]));
    };
  return nullptr;
}

/// These two pass over a NaN, and put -0 below +0.
static float minNumber(float a, float b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}
static float maxNumber(float a, float b) { return -minNumber(-a, -b); }

float interp::minimum(float a, float b) {
  return std::isunordered(a, b) ? NAN : minNumber(a, b);
}
float interp::maximum(float a, float b) {
  return std::isunordered(a, b) ? NAN : maxNumber(a, b);
}

ElementFunction interp::getFloatFunction(Operation *op,
                                         const ElementType &type) {
  using namespace arith;
  Lift lift{&type};
  if (isa<AddFOp>(op))
    return lift.floats([](float a, float b) { return a + b; });
  if (isa<SubFOp>(op))
    return lift.floats([](float a, float b) { return a - b; });
  if (isa<MulFOp>(op))
    return lift.floats([](float a, float b) { return a * b; });
  if (isa<DivFOp>(op))
    return lift.floats([](float a, float b) { return a / b; });
  if (isa<MinNumFOp>(op))
    return lift.floats(minNumber);
  if (isa<MaxNumFOp>(op))
    return lift.floats(maxNumber);
  if (isa<MinimumFOp>(op))
    return lift.floats(minimum);
  if (isa<MaximumFOp>(op))
    return lift.floats(maximum);
  // Rounding to f32 on the way could make a tie.
  if (isa<math::FmaOp>(op) && type.width == 16)
    return [&type](const Bits *x) {
      auto read = [&](Bits bits) {
        return APFloat(*type.semantics, type.toInteger(bits));
      };
      APFloat sum = read(x[0]);
      sum.fusedMultiplyAdd(read(x[1]), read(x[2]),
                           APFloat::rmNearestTiesToEven);
      return sum.bitcastToAPInt().getZExtValue();
    };
  if (isa<math::FmaOp>(op))
    return [&type](const Bits *x) {
      return type.fromFloat(
          std::fma(type.toFloat(x[0]), type.toFloat(x[1]), type.toFloat(x[2])));
    };
  if (auto compare = dyn_cast<CmpFOp>(op))
    return [&type, predicate = compare.getPredicate()](const Bits *x) -> Bits {
      return applyCmpPredicate(predicate, APFloat(type.toFloat(x[0])),
                               APFloat(type.toFloat(x[1])));
    };

  Bits sign = Bits(1) << (type.width - 1);
  if (isa<NegFOp>(op))
    return [sign](const Bits *x) { return x[0] ^ sign; };
  if (isa<math::AbsFOp>(op))
    return [sign](const Bits *x) { return x[0] & ~sign; };
  if (isa<math::CopySignOp>(op))
    return [sign](const Bits *x) { return (x[0] & ~sign) | (x[1] & sign); };

  if (isa<math::CeilOp>(op))
    return lift.function([](double a) { return std::ceil(a); });
  if (isa<math::FloorOp>(op))
    return lift.function([](double a) { return std::floor(a); });
  if (isa<math::RoundEvenOp>(op))
    return lift.function([](double a) { return std::nearbyint(a); });
  if (isa<math::TruncOp>(op))
    return lift.function([](double a) { return std::trunc(a); });
  if (isa<math::SqrtOp>(op))
    return lift.function([](double a) { return std::sqrt(a); });
  if (isa<math::RsqrtOp>(op))
    return lift.function([](double a) { return 1 / std::sqrt(a); });
  if (isa<math::ExpOp>(op))
    return lift.function([](double a) { return std::exp(a); });
  if (isa<math::Exp2Op>(op))
    return lift.function([](double a) { return std::exp2(a); });
  if (isa<math::LogOp>(op))
    return lift.function([](double a) { return std::log(a); });
  if (isa<math::Log2Op>(op))
    return lift.function([](double a) { return std::log2(a); });
  if (isa<math::TanhOp>(op))
    return lift.function([](double a) { return std::tanh(a); });
  if (isa<math::ErfOp>(op))
    return lift.function([](double a) { return std::erf(a); });
  if (isa<math::SinOp>(op))
    return lift.function([](double a) { return std::sin(a); });
  if (isa<math::CosOp>(op))
    return lift.function([](double a) { return std::cos(a); });
  if (isa<math::Log1pOp>(op))
    return lift.function([](double a) { return std::log1p(a); });
  if (isa<math::ExpM1Op>(op))
    return lift.function([](double a) { return std::expm1(a); });
  if (isa<math::PowFOp>(op))
    return lift.floats(
        [](float a, float b) { return float(std::pow(double(a), double(b))); });
  return nullptr;
}

static ElementFunction getConversion(Operation *op, const ElementType &from,
                                     const ElementType &to) {
  using namespace arith;
  if (isa<BitcastOp>(op) || (isa<tile::ConvertOp>(op) && &from == &to))
    return [](const Bits *x) { return x[0]; };
  if (isa<ExtFOp, TruncFOp, tile::ConvertOp>(op))
    return [&](const Bits *x) { return to.fromFloat(from.toFloat(x[0])); };
  if (isa<ExtSIOp, TruncIOp, IndexCastOp>(op))
    return [&](const Bits *x) {
      return from.toInteger(x[0]).sextOrTrunc(to.width).getZExtValue();
    };
  if (isa<ExtUIOp, IndexCastUIOp>(op))
    return [&](const Bits *x) {
      return from.toInteger(x[0]).zextOrTrunc(to.width).getZExtValue();
    };
  // Going through f32 would round twice. For fp8 it does not, since f32 holds
  // every integer in its range, and that way saturates.
  if (isa<SIToFPOp, UIToFPOp>(op))
    return [&, isSigned = isa<SIToFPOp>(op)](const Bits *x) {
      APFloat result(to.isFp8() ? APFloat::IEEEsingle() : *to.semantics);
      result.convertFromAPInt(from.toInteger(x[0]), isSigned,
                              APFloat::rmNearestTiesToEven);
      return to.fromFloat(result.convertToFloat());
    };
  // APFloat saturates, and gives zero for NaN.
  if (isa<FPToSIOp, FPToUIOp>(op))
    return [&, isUnsigned = isa<FPToUIOp>(op)](const Bits *x) {
      llvm::APSInt result(to.width, isUnsigned);
      bool exact = false;
      APFloat(from.toFloat(x[0]))
          .convertToInteger(result, APFloat::rmTowardZero, &exact);
      return result.getZExtValue();
    };
  return nullptr;
}

ElementFunction interp::getElementFunction(Operation *op) {
  if (auto random = dyn_cast<tile::RandomOp>(op))
    return
        [kind = random.getKind(),
         mask = llvm::maskTrailingOnes<Bits>(
             getElementTypeOrSelf(random.getType()).getIntOrFloatBitWidth())](
            const Bits *x) { return drawRandom(kind, x[0], x[1]) & mask; };
  if (!tile::isElementwise(op) && !isa<tile::ConvertOp>(op))
    return nullptr;
  if (isa<arith::SelectOp>(op))
    return [](const Bits *x) { return x[0] ? x[1] : x[2]; };
  const ElementType &from = getElementType(op->getOperand(0).getType());
  const ElementType &to = getElementType(op->getResult(0).getType());
  if (ElementFunction convert = getConversion(op, from, to))
    return convert;
  return from.isFloat() ? getFloatFunction(op, from)
                        : getIntegerFunction(op, from);
}

Tile interp::mapElements(Tile result, const ElementFunction &function,
                         ArrayRef<const Tile *> operands) {
  SmallVector<Bits, 3> inputs(operands.size());
  for (size_t i = 0; i < result.elements.size(); ++i) {
    for (size_t k = 0; k < operands.size(); ++k)
      inputs[k] = operands[k]->elements[operands[k]->shape.empty() ? 0 : i];
    result.elements[i] = function(inputs.data());
  }
  return result;
}
