//===- Math.cpp - Elementary functions, inline ----------------------------===//
//
// The polynomials are minimax fits on the ranges given, highest power first.
//
//===----------------------------------------------------------------------===//

#include "Math.h"

#include "llvm/Support/MathExtras.h"

#include <limits>

using namespace tilewright::lowering;
namespace LLVM = mlir::LLVM;
using llvm::numbers::ln2f;
using llvm::numbers::log2ef;

static Value add(Builder &b, Value x, Value y) {
  return LLVM::FAddOp::create(b, x, y);
}

static Value multiply(Builder &b, Value x, Value y) {
  return LLVM::FMulOp::create(b, x, y);
}

static Value fma(Builder &b, Value x, Value y, Value z) {
  return LLVM::FMAOp::create(b, x, y, z);
}

static Value isLess(Builder &b, Value x, float bound) {
  return LLVM::FCmpOp::create(b, LLVM::FCmpPredicate::olt, x, b.f32(bound));
}

static Value polynomial(Builder &b, Value x, ArrayRef<float> coefficients) {
  Value sum = b.f32(coefficients[0]);
  for (float coefficient : coefficients.drop_front())
    sum = fma(b, sum, x, b.f32(coefficient));
  return sum;
}

static Value approximate(Builder &b, llvm::StringRef instruction, Value x) {
  return b.purePtx((instruction + ".f32 $0, $1;").str(), b.getF32Type(), x);
}

Value tilewright::lowering::emitExp2(Builder &b, Value x) {
  return approximate(b, "ex2.approx", x);
}

Value tilewright::lowering::emitRsqrt(Builder &b, Value x) {
  return approximate(b, "rsqrt.approx", x);
}

Value tilewright::lowering::emitExp(Builder &b, Value x) {
  // The result is zero or infinite well inside these bounds.
  x = LLVM::MaximumOp::create(b, x, b.f32(-110));
  x = LLVM::MinimumOp::create(b, x, b.f32(100));
  // Rounding x * log2(e) alone would cost up to 64 ulp; `rest` restores them.
  Value power = multiply(b, x, b.f32(log2ef));
  Value rest = fma(b, x, b.f32(log2ef), LLVM::FNegOp::create(b, power));
  rest = fma(b, x, b.f32(float(llvm::numbers::log2e - log2ef)), rest);
  return multiply(b, emitExp2(b, power), fma(b, rest, b.f32(ln2f), b.f32(1)));
}

/// Splits x into m * 2^e with m in [2/3, 4/3), and combines log(m) and e.
static Value emitLogarithm(Builder &b, Value x,
                           llvm::function_ref<Value(Value, Value)> combine) {
  constexpr int64_t twoThirds = 0x3F2AAAAB, mantissaBits = 23;
  using Limits = std::numeric_limits<float>;
  Value isTiny = isLess(b, x, Limits::min());
  Value normal = b.select(isTiny, multiply(b, x, b.f32(0x1p23F)), x);
  Int bits = b.wrap(b.bitcast(normal, b.getI32Type()));
  Int scale = (bits - twoThirds) & -(int64_t(1) << mantissaBits);
  Value exponent = fma(b, LLVM::SIToFPOp::create(b, b.getF32Type(), scale),
                       b.f32(0x1p-23F), b.select(isTiny, b.f32(-23), b.f32(0)));

  Value f = add(b, b.bitcast(bits - scale, b.getF32Type()), b.f32(-1));
  Value tail =
      polynomial(b, f,
                 {-1.294895709e-01F, 1.400475800e-01F, -1.216715574e-01F,
                  1.400116086e-01F, -1.668230593e-01F, 2.001074702e-01F,
                  -2.499971688e-01F, 3.333320916e-01F, -0.5F});
  Value result = combine(fma(b, multiply(b, tail, f), f, f), exponent);
  // The hardware's answer is exact for zero, negatives, infinity and NaN.
  Int isOrdinary = (b.wrap(b.bitcast(x, b.getI32Type())) - 1).below(0x7F7FFFFF);
  return b.select(isOrdinary, result, approximate(b, "lg2.approx", x));
}

Value tilewright::lowering::emitLog(Builder &b, Value x) {
  return emitLogarithm(b, x, [&](Value log, Value exponent) {
    return fma(b, exponent, b.f32(ln2f), log);
  });
}

Value tilewright::lowering::emitLog2(Builder &b, Value x) {
  return emitLogarithm(b, x, [&](Value log, Value exponent) {
    return fma(b, log, b.f32(log2ef), exponent);
  });
}

Value tilewright::lowering::emitTanh(Builder &b, Value x) {
  Value size = LLVM::FAbsOp::create(b, x), square = multiply(b, x, x);
  Value tail =
      polynomial(b, square,
                 {-5.905868020e-03F, 2.080538496e-02F, -5.378668383e-02F,
                  1.333195865e-01F, -3.333329856e-01F});
  Value near = fma(b, multiply(b, tail, square), size, size);
  // 1 - 2 / (e^2x + 1) cancels near zero, where the polynomial takes over.
  Value power =
      approximate(b, "ex2.approx.ftz", multiply(b, size, b.f32(2 * log2ef)));
  Value far = fma(b, approximate(b, "rcp.approx.ftz", add(b, power, b.f32(1))),
                  b.f32(-2), b.f32(1));
  return LLVM::CopySignOp::create(b, b.select(isLess(b, size, 0.6F), near, far),
                                  x);
}

Value tilewright::lowering::emitErf(Builder &b, Value x) {
  // From 4 on, the result rounds to 1.
  Value size = LLVM::MinimumOp::create(b, LLVM::FAbsOp::create(b, x), b.f32(4));
  Value near = multiply(
      b, size,
      polynomial(b, multiply(b, x, x),
                 {7.889122935e-05F, -8.020842215e-04F, 5.189535674e-03F,
                  -2.685444430e-02F, 1.128360033e-01F, -3.761262596e-01F,
                  1.128379107e+00F}));
  // log2(1 - erf(x)) on [1, 4].
  Value power = polynomial(
      b, size,
      {2.675355354e-04F, -4.239170346e-03F, 3.145160526e-02F, -1.486378908e-01F,
       -9.207800627e-01F, -1.625966430e+00F, -5.123630399e-04F});
  Value far = LLVM::FSubOp::create(b, b.f32(1),
                                   approximate(b, "ex2.approx.ftz", power));
  return LLVM::CopySignOp::create(b, b.select(isLess(b, size, 1), near, far),
                                  x);
}
