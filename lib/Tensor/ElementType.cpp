//===- ElementType.cpp - The types that tensors hold ----------------------===//

#include "tilewright/Tensor/ElementType.h"

#include <charconv>
#include <cmath>
#include <mutex>

using namespace llvm;
using namespace tilewright;

static const ElementType types[] = {
#define DTYPE(tag, name, bits, exponent, mantissa, llvm, dlpack, array, npy,   \
              safetensors)                                                     \
  {name, bits, (exponent) ? &APFloat::llvm() : nullptr, npy, safetensors},
#include "runtime/src/dtypes.def"
};

ArrayRef<ElementType> ElementType::all() { return types; }

const ElementType *ElementType::named(StringRef name) {
  for (const ElementType &type : types)
    if (type.name == name)
      return &type;
  return nullptr;
}

float ElementType::toFloat(Bits bits) const {
  if (width == 32)
    return bit_cast<float>(uint32_t(bits));
  // A dot widens each operand many times, and APFloat is too slow for that.
  static struct {
    std::once_flag filled;
    std::vector<float> values;
  } tables[std::size(types)];
  auto &table = tables[this - types];
  std::call_once(table.filled, [&] {
    for (Bits each = 0; each >> width == 0; ++each)
      table.values.push_back(
          APFloat(*semantics, toInteger(each)).convertToFloat());
  });
  return table.values[bits];
}

Bits ElementType::fromFloat(float value) const {
  if (width == 32)
    return bit_cast<uint32_t>(value);
  if (isFp8() && !std::isnan(value)) {
    float largest = toFloat(
        APFloat::getLargest(*semantics).bitcastToAPInt().getZExtValue());
    value = std::clamp(value, -largest, largest);
  }
  APFloat rounded(value);
  bool inexact = false;
  rounded.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
  return rounded.bitcastToAPInt().getZExtValue();
}

std::string ElementType::format(Bits bits) const {
  if (width == 1)
    return bits ? "true" : "false";
  if (!isFloat())
    return std::to_string(toInteger(bits).getSExtValue());
  char text[32];
  return {text, std::to_chars(text, std::end(text), toFloat(bits)).ptr};
}
