//===- Compare.cpp - How near two results have to be ----------------------===//

#include "tilewright/Tensor/Compare.h"

#include <cfloat>
#include <cmath>

using namespace llvm;
using namespace tilewright;

double tilewright::toNumber(const ElementType &type, Bits bits) {
  return type.isFloat() ? type.toFloat(bits)
                        : double(SignExtend64(bits, type.width));
}

double tilewright::getLargestFinite(const HostTensor &tensor) {
  float largest = 0;
  for (int64_t i = 0; i < tensor.getNumElements(); ++i)
    if (float value = tensor.getType().toFloat(tensor.get(i));
        std::isfinite(value))
      largest = std::max(largest, std::abs(value));
  return largest;
}

double tilewright::getStep(const ElementType &type, double value) {
  int exponent = std::max<int>(std::ilogb(value),
                               APFloat::semanticsMinExponent(*type.semantics));
  int precision = APFloat::semanticsPrecision(*type.semantics);
  return std::ldexp(1.0, exponent + 1 - precision);
}

bool tilewright::agree(const ElementType &type, Bits got, Bits wanted,
                       double slack) {
  if (got == wanted || !type.isFloat())
    return got == wanted;
  double a = type.toFloat(got), b = type.toFloat(wanted);
  if (!std::isfinite(a) || !std::isfinite(b))
    return std::isnan(a) && std::isnan(b);
  return std::abs(a - b) <= getStep(type, b) + slack;
}

double tilewright::getSumError(int64_t depth) {
  return FLT_EPSILON * (8 + double(depth) / 16);
}
