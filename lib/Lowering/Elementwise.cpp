//===- Elementwise.cpp - Arithmetic on each element -----------------------===//
//
// Where LLVM leaves a case undefined, the code gives what the interpreter does.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"
#include "Math.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

static Value emitSignedDivision(Emitter &e, Operation *op, Int a, Int b) {
  Int byZero = b.equals(0), byMinusOne = b.equals(-1);
  Int divisor = e.integer(1, b.getType()).onlyIf(byZero | byMinusOne, b);
  Int remainder = e.wrap(LLVM::SRemOp::create(e, a, divisor));
  if (isa<arith::RemSIOp>(op))
    return remainder;
  Int quotient = e.wrap(LLVM::SDivOp::create(e, a, divisor));
  unsigned bits = a.getType().getIntOrFloatBitWidth();
  if (isa<arith::CeilDivSIOp>(op))
    quotient =
        quotient + (remainder.differs(0) & (a ^ b).atLeast(0)).toWidth(bits);
  if (isa<arith::FloorDivSIOp>(op))
    quotient =
        quotient - (remainder.differs(0) & (a ^ b).less(0)).toWidth(bits);
  Int zero = e.integer(0, a.getType());
  return zero.onlyIf(byZero, (zero - a).onlyIf(byMinusOne, quotient));
}

static Value emitLogicalShift(Emitter &e, bool left, Int a, Int b) {
  int64_t bits = a.getType().getIntOrFloatBitWidth();
  Int inRange = b.below(bits);
  if (bits < 64 || matchPattern(b, m_Constant()))
    return (left ? a << b : a >> b).onlyIf(inRange, 0);
  // LLVM 22 folds the guard above into PTX's own, which sees only the low 32
  // bits of the amount.
  return e.purePtx(left ? "shl.b64 $0, $1, $2;" : "shr.u64 $0, $1, $2;",
                   a.getType(), {a, b.onlyIf(inRange, bits).toWidth(32)});
}

static Value emitIntegerBinary(Emitter &e, Operation *op, Int a, Int b) {
  int64_t bits = a.getType().getIntOrFloatBitWidth();
  auto nonZero = [&] { return b.onlyIf(b.differs(0), 1); };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::AddIOp) { return a + b; })
      .Case([&](arith::SubIOp) { return a - b; })
      .Case([&](arith::MulIOp) { return a * b; })
      .Case([&](arith::AndIOp) { return a & b; })
      .Case([&](arith::OrIOp) { return a | b; })
      .Case([&](arith::XOrIOp) { return a ^ b; })
      .Case([&](arith::MinSIOp) { return a.min(b); })
      .Case([&](arith::MaxSIOp) { return a.max(b); })
      .Case([&](arith::MinUIOp) { return LLVM::UMinOp::create(e, a, b); })
      .Case([&](arith::MaxUIOp) { return LLVM::UMaxOp::create(e, a, b); })
      .Case([&](arith::DivUIOp) {
        return (a / nonZero()).onlyIf(b.differs(0), 0);
      })
      .Case([&](arith::RemUIOp) { return a % nonZero(); })
      .Case([&](arith::ShLIOp) { return emitLogicalShift(e, true, a, b); })
      .Case([&](arith::ShRUIOp) { return emitLogicalShift(e, false, a, b); })
      .Case([&](arith::ShRSIOp) {
        return LLVM::AShrOp::create(e, a, b.onlyIf(b.below(bits), bits - 1));
      })
      .Case([&](arith::CmpIOp compare) {
        // The two dialects number their predicates alike.
        return LLVM::ICmpOp::create(
            e, LLVM::ICmpPredicate(compare.getPredicate()), a, b);
      })
      .Default([&](Operation *) { return emitSignedDivision(e, op, a, b); });
}

/// Emits the LLVM op that has the same operands and meaning.
template <typename Target>
static Value emitAs(Emitter &e, ValueRange operands) {
  return Target::create(e, TypeRange(operands[0].getType()), operands,
                        ArrayRef<NamedAttribute>());
}

static Value emitF32(Emitter &e, Operation *op, ValueRange x) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::AddFOp) { return emitAs<LLVM::FAddOp>(e, x); })
      .Case([&](arith::SubFOp) { return emitAs<LLVM::FSubOp>(e, x); })
      .Case([&](arith::MulFOp) { return emitAs<LLVM::FMulOp>(e, x); })
      .Case([&](arith::DivFOp divide) {
        if (bitEnumContainsAll(divide.getFastmath(), arith::FastMathFlags::afn))
          return e.purePtx("div.full.f32 $0, $1, $2;", e.getF32Type(), x);
        return emitAs<LLVM::FDivOp>(e, x);
      })
      .Case([&](arith::NegFOp) { return emitAs<LLVM::FNegOp>(e, x); })
      .Case([&](arith::MaximumFOp) { return emitAs<LLVM::MaximumOp>(e, x); })
      .Case([&](arith::MinimumFOp) { return emitAs<LLVM::MinimumOp>(e, x); })
      .Case([&](arith::MaxNumFOp) { return emitAs<LLVM::MaxNumOp>(e, x); })
      .Case([&](arith::MinNumFOp) { return emitAs<LLVM::MinNumOp>(e, x); })
      .Case([&](math::AbsFOp) { return emitAs<LLVM::FAbsOp>(e, x); })
      .Case([&](math::CeilOp) { return emitAs<LLVM::FCeilOp>(e, x); })
      .Case([&](math::FloorOp) { return emitAs<LLVM::FFloorOp>(e, x); })
      .Case([&](math::RoundEvenOp) { return emitAs<LLVM::RoundEvenOp>(e, x); })
      .Case([&](math::TruncOp) { return emitAs<LLVM::FTruncOp>(e, x); })
      .Case([&](math::CopySignOp) { return emitAs<LLVM::CopySignOp>(e, x); })
      .Case([&](math::FmaOp) { return emitAs<LLVM::FMAOp>(e, x); })
      .Case([&](math::SqrtOp) { return emitAs<LLVM::SqrtOp>(e, x); })
      .Case([&](math::RsqrtOp) { return emitRsqrt(e, x[0]); })
      .Case([&](math::ExpOp) { return emitExp(e, x[0]); })
      .Case([&](math::Exp2Op power) {
        if (bitEnumContainsAll(power.getFastmath(), arith::FastMathFlags::afn))
          return e.purePtx("ex2.approx.ftz.f32 $0, $1;", e.getF32Type(), x);
        return emitExp2(e, x[0]);
      })
      .Case([&](math::LogOp) { return emitLog(e, x[0]); })
      .Case([&](math::Log2Op) { return emitLog2(e, x[0]); })
      .Case([&](math::TanhOp) {
        if (op->getAttr("fast") == e.getBoolAttr(true))
          return e.purePtx("tanh.approx.f32 $0, $1;", e.getF32Type(), x);
        return emitTanh(e, x[0]);
      })
      .Case([&](math::ErfOp) { return emitErf(e, x[0]); })
      .Default([&](Operation *) {
        auto predicate = cast<arith::CmpFOp>(op).getPredicate();
        return LLVM::FCmpOp::create(e, LLVM::FCmpPredicate(predicate), x[0],
                                    x[1]);
      });
}

/// PTX's name for a pair of floats narrower than f32.
static std::string getPairName(Type type) {
  if (tile::isFp8(type))
    return isa<Float8E4M3FNType>(type) ? "e4m3x2" : "e5m2x2";
  return type.isF16() ? "f16x2" : "bf16x2";
}

/// Rounds two f32 values with one instruction.
static SmallVector<Value> narrowPair(Emitter &e, Value first, Value second,
                                     Type type) {
  Value pair = e.purePtx((tile::isFp8(type) ? "cvt.rn.satfinite." : "cvt.rn.") +
                             getPairName(type) + ".f32 $0, $1, $2;",
                         e.getIntegerType(2 * type.getIntOrFloatBitWidth()),
                         {second, first});
  return e.unpack(pair, getRegisterType(type), 2);
}

/// Converts `x`, which holds a float of `type`, to f32.
static Value widen(Emitter &e, Value x, Type type) {
  if (tile::isFp8(type))
    x = e.bitcast(
        e.wrap(e.purePtx("cvt.rn.f16x2." + getPairName(type) + " $0, $1;",
                         e.getI32Type(), e.wrap(x).toWidth(16)))
            .toWidth(16),
        e.getF16Type());
  return type.isF32() ? x : LLVM::FPExtOp::create(e, e.getF32Type(), x);
}

static Value narrow(Emitter &e, Value x, Type type) {
  if (tile::isFp8(type))
    return narrowPair(e, x, x, type)[0];
  return x.getType() == type ? x : LLVM::FPTruncOp::create(e, type, x);
}

/// An integer as an f32 that is odd if it is inexact, so that rounding it again
/// gives what rounding the integer would.
static Value roundToOdd(Emitter &e, Int x, bool isSigned) {
  std::string integer = (isSigned ? "s" : "u") +
                        std::to_string(x.getType().getIntOrFloatBitWidth());
  Value cut =
      e.purePtx("cvt.rz.f32." + integer + " $0, $1;", e.getF32Type(), x);
  Value back =
      e.purePtx("cvt.rzi." + integer + ".f32 $0, $1;", x.getType(), cut);
  return e.bitcast(e.wrap(e.bitcast(cut, e.getI32Type())) |
                       x.differs(back).toWidth(32),
                   e.getF32Type());
}

static Value emitCast(Emitter &e, Operation *op, Value x, Type source,
                      Type result) {
  Type type = getRegisterType(result);
  unsigned from = x.getType().getIntOrFloatBitWidth();
  unsigned to = type.getIntOrFloatBitWidth();
  if (isa<arith::BitcastOp>(op))
    return e.bitcast(x, type);
  if (isa<FloatType>(source))
    x = widen(e, x, source);
  // With no instruction for this, LLVM rounds twice.
  else if (result.isBF16() && from >= 32 && !e.target.hasHopperExtras)
    return narrow(e, roundToOdd(e, e.wrap(x), isa<arith::SIToFPOp>(op)),
                  result);
  // An integer that f32 would round is far beyond fp8's range.
  Type converted = tile::isFp8(result) ? e.getF32Type() : type;
  if (isa<arith::SIToFPOp>(op))
    x = LLVM::SIToFPOp::create(e, converted, x);
  if (isa<arith::UIToFPOp>(op))
    x = LLVM::UIToFPOp::create(e, converted, x);
  if (isa<FloatType>(result))
    return narrow(e, x, result);
  // NVPTX gets the saturating conversions wrong for one bit.
  if (to == 1 && isa<arith::FPToSIOp>(op))
    return LLVM::FCmpOp::create(e, LLVM::FCmpPredicate::ole, x, e.f32(-1));
  if (to == 1 && isa<arith::FPToUIOp>(op))
    return LLVM::FCmpOp::create(e, LLVM::FCmpPredicate::oge, x, e.f32(1));
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op)) {
    StringRef name =
        isa<arith::FPToSIOp>(op) ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    return LLVM::CallIntrinsicOp::create(e, type, e.getStringAttr(name), x)
        .getResult(0);
  }
  if (isa<arith::ExtSIOp, arith::IndexCastOp>(op) && to > from)
    return LLVM::SExtOp::create(e, type, x);
  return e.wrap(x).toWidth(to);
}

static Value emitScalar(Emitter &e, Operation *op, ValueRange x) {
  Type source = getElementTypeOrSelf(op->getOperand(0));
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::SelectOp>(op))
    return e.select(x[0], x[1], x[2]);
  if (isa<CastOpInterface>(op))
    return emitCast(e, op, x[0], source, result);
  if (isa<math::AbsIOp>(op))
    return LLVM::AbsOp::create(e, x[0].getType(), x[0],
                               /*is_int_min_poison=*/false);
  if (!isa<FloatType>(source))
    return emitIntegerBinary(e, op, e.wrap(x[0]), e.wrap(x[1]));
  if (isa<math::FmaOp>(op) && !tile::isFp8(source))
    return emitAs<LLVM::FMAOp>(e, x);
  auto wide =
      llvm::map_to_vector(x, [&](Value v) { return widen(e, v, source); });
  return narrow(e, emitF32(e, op, wide), result);
}

/// Rounding an f32 and converting it to a narrow integer is one instruction.
static bool emitRoundedCast(Emitter &e, Operation *op) {
  auto rounded = op->getOperand(0).getDefiningOp<math::RoundEvenOp>();
  Value result = op->getResult(0);
  unsigned bits = getRegisterType(result.getType()).getIntOrFloatBitWidth();
  if (!isa<arith::FPToSIOp>(op) || !rounded ||
      !getElementTypeOrSelf(rounded.getType()).isF32() || bits < 8 || bits > 32)
    return false;
  e.bind(result,
         llvm::map_to_vector(e.lookup(rounded.getOperand()), [&](Value x) {
           return e.roundToInteger(x, bits);
         }));
  return true;
}

/// A loop that scales its accumulator by rows on each trip mostly follows a
/// running maximum, which soon stops changing. So a warp whose factors are all
/// 1 leaves its sums as they are. That saves power, which is what limits such
/// loops.
static bool emitRescale(Emitter &e, Operation *op) {
  Value result = op->getResult(0);
  if (!isa<arith::MulFOp>(op) || !isa<scf::ForOp>(op->getParentOp()) ||
      !result.hasOneUse() || !isa<scf::YieldOp>(*result.user_begin()))
    return false;
  unsigned side = !op->getOperand(0).getDefiningOp<cta::MmaWaitOp>();
  Value sums = op->getOperand(side);
  auto factors = op->getOperand(1 - side).getDefiningOp<tile::BroadcastOp>();
  if (!sums.getDefiningOp<cta::MmaWaitOp>() || !sums.hasOneUse() || !factors ||
      factors.getAxis() != tile::Axis::Rows)
    return false;

  Int changes = e.truth(false);
  for (Value factor : e.lookup(factors.getSource()))
    changes = changes | Value(LLVM::FCmpOp::create(e, LLVM::FCmpPredicate::une,
                                                   factor, e.f32(1)));
  changes = e.wrap(NVVM::VoteSyncOp::create(e, e.getI1Type(), e.i32(-1),
                                            changes, NVVM::VoteSyncKind::any));
  SmallVector<Value> parts = e.lookup(sums);
  auto branch = scf::IfOp::create(e, ValueRange(parts).getTypes(), changes,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(e, parts);
  e.setInsertionPointToEnd(branch.thenBlock());
  for (auto [part, factor] : llvm::zip(parts, e.lookup(factors)))
    part = LLVM::FMulOp::create(e, part, factor);
  // LLVM would turn the branch into selects.
  scf::YieldOp::create(e, e.update("", parts));
  e.bind(result, branch.getResults());
  return true;
}

void lowering::emitElementwise(Emitter &e, Operation *op) {
  if (emitRoundedCast(e, op) || emitRescale(e, op) || emitInPairs(e, op))
    return;
  Value result = op->getResult(0);
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value v) { return e.lookup(v); });
  SmallVector<Value> parts, previous;
  // ptxas serialises wgmma if an accumulator is narrowed one element at a time.
  if (isa<arith::TruncFOp>(op) && operands[0][0].getType().isF32() &&
      operands[0].size() % 2 == 0) {
    for (ArrayRef<Value> rest = operands[0]; !rest.empty();
         rest = rest.drop_front(2))
      llvm::append_range(
          parts, narrowPair(e, rest[0], rest[1], getElementTypeOrSelf(result)));
    return e.bind(result, parts);
  }
  for (int64_t i : llvm::seq(countRegisters(result.getType()))) {
    // The condition of a select may be one scalar.
    SmallVector<Value> x;
    for (ArrayRef<Value> operand : operands)
      x.push_back(operand[operand.size() == 1 ? 0 : i]);
    parts.push_back(x == previous ? parts.back() : emitScalar(e, op, x));
    previous = x;
  }
  e.bind(result, parts);
}
