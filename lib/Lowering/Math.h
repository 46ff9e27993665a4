//===- Math.h - Elementary functions, inline --------------------*- C++ -*-===//
//
// Each takes and gives an f32, and handles denormals, infinities and NaN.
// docs/arithmetic.md states their error bounds. Upstream's lowering would need
// libdevice, and its own polynomials mishandle denormals.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_LOWERING_MATH_H
#define TILEWRIGHT_LIB_LOWERING_MATH_H

#include "Builder.h"

namespace tilewright::lowering {

Value emitExp(Builder &b, Value x);
Value emitExp2(Builder &b, Value x);
Value emitLog(Builder &b, Value x);
Value emitLog2(Builder &b, Value x);
Value emitRsqrt(Builder &b, Value x);
Value emitTanh(Builder &b, Value x);
Value emitErf(Builder &b, Value x);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_MATH_H
