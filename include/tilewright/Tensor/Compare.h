//===- Compare.h - How near two results have to be --------------*- C++ -*-===//

#ifndef TILEWRIGHT_TENSOR_COMPARE_H
#define TILEWRIGHT_TENSOR_COMPARE_H

#include "tilewright/Tensor/HostTensor.h"

namespace tilewright {

/// Integers are read as signed.
double toNumber(const ElementType &type, Bits bits);

double getLargestFinite(const HostTensor &tensor);

/// The distance from `value` to the next number of `type` away from zero.
double getStep(const ElementType &type, double value);

/// How far sums of `depth` terms may differ, as a share of the largest.
double getSumError(int64_t depth);

/// What fp8 sums may lose, as a share, on a GPU that groups the products in
/// another way than the interpreter's truncated sums do.
constexpr double fp8Margin = 0x1p-13;

/// Integers and infinities must be equal, and NaN must meet NaN. Other floats
/// may differ by a step and `slack`.
bool agree(const ElementType &type, Bits got, Bits wanted, double slack);

} // namespace tilewright

#endif // TILEWRIGHT_TENSOR_COMPARE_H
