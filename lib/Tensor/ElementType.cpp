//===- ElementType.cpp - The types that tensors hold ----------------------===//

#include "tilewright/Tensor/ElementType.h"

#include <charconv>
#include <cmath>
#include <mutex>

using namespace llvm;
using namespace tilewright;

// In the order of tw_dtype, which starts at 1. A file's code reads as the first
// type that has it, so i64 precedes index.
static const ElementType types[] = {
    {"i1", 1, nullptr, "b1", "BOOL"},
    {"i8", 8, nullptr, "i1", "I8"},
    {"i16", 16, nullptr, "i2", "I16"},
    {"i32", 32, nullptr, "i4", "I32"},
    {"i64", 64, nullptr, "i8", "I64"},
    {"index", 64, nullptr, "i8", "I64"},
    {"f8E4M3FN", 8, &APFloat::Float8E4M3FN(), "", "F8_E4M3"},
    {"f8E5M2", 8, &APFloat::Float8E5M2(), "", "F8_E5M2"},
    {"f16", 16, &APFloat::IEEEhalf(), "f2", "F16"},
    {"bf16", 16, &APFloat::BFloat(), "", "BF16"},
    {"f32", 32, &APFloat::IEEEsingle(), "f4", "F32"},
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
