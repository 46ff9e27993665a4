//===- Dot.cpp - Products of tiles ----------------------------------------===//

#include "tilewright/Interpreter/Dot.h"

#include <cmath>

using namespace llvm;
using namespace tilewright;
using namespace tilewright::interp;

/// Keeps the first `bits` of the 23 in the fraction.
static float truncateFraction(float value, unsigned bits) {
  return bit_cast<float>(bit_cast<uint32_t>(value) & ~0u << (23 - bits));
}

/// `Sum` is the 32-bit type of the accumulator, and `widen` gives an element of
/// either operand in a type whose products convert to it.
template <typename Sum, typename Widen>
static Tile multiply(const Tile &lhs, const Tile &rhs, const Tile &acc,
                     Widen widen) {
  using Factor = decltype(widen(*lhs.type, Bits()));
  int64_t depth = lhs.getColumns(), width = acc.getColumns();
  std::vector<Factor> right(rhs.elements.size());
  transform(rhs.elements, right.begin(),
            [&](Bits bits) { return widen(*rhs.type, bits); });

  Tile result = acc;
  std::vector<Sum> sums(width);
  for (int64_t i = 0; i < acc.getRows(); ++i) {
    Bits *row = &result.elements[i * width];
    for (int64_t j = 0; j < width; ++j)
      sums[j] = bit_cast<Sum>(uint32_t(row[j]));
    for (int64_t k = 0; k < depth; ++k) {
      Factor left = widen(*lhs.type, lhs.elements[i * depth + k]);
      for (int64_t j = 0; j < width; ++j)
        sums[j] += Sum(Factor(left * right[k * width + j]));
    }
    for (int64_t j = 0; j < width; ++j)
      row[j] = bit_cast<uint32_t>(sums[j]);
  }
  return result;
}

Tile interp::dot(const Tile &lhs, const Tile &rhs, const Tile &acc) {
  if (lhs.type->isFloat())
    return multiply<float>(lhs, rhs, acc, std::mem_fn(&ElementType::toFloat));
  // A product of two i8 fits 16 bits, which every CPU multiplies in vectors.
  return multiply<uint32_t>(lhs, rhs, acc, [](const ElementType &, Bits bits) {
    return int16_t(int8_t(bits));
  });
}

Tile interp::toTf32(Tile tile, bool rounds) {
  constexpr Bits step = 1 << 13;
  if (tile.type->isFloat() && tile.type->width == 32)
    for (Bits &bits : tile.elements)
      if (!std::isnan(tile.type->toFloat(bits)))
        bits = (bits + (rounds ? step / 2 - 1 + bits / step % 2 : 0)) & -step;
  return tile;
}

namespace {
/// An operand of `truncatingDot`, with zero in place of what is not finite.
struct Factors {
  explicit Factors(const Tile &tile) {
    float smallestNormal =
        std::ldexp(1.0f, APFloat::semanticsMinExponent(*tile.type->semantics));
    for (Bits bits : tile.elements) {
      float value = tile.type->toFloat(bits);
      value = std::isfinite(value) ? value : 0;
      values.push_back(value);
      powers.push_back(value == 0 ? 0
                                  : std::max(getPower(value), smallestNormal));
    }
  }

  /// Two to the power of the exponent.
  static float getPower(float value) {
    return std::abs(truncateFraction(value, 0));
  }

  std::vector<float> values, powers;
};
} // namespace

/// Adds to one row of `sums` the products of `count` elements of `left`, from
/// `leftStart`, and as many rows of `right`, from `rightRow`.
static void addTruncated(MutableArrayRef<float> sums, const Factors &left,
                         int64_t leftStart, const Factors &right,
                         int64_t rightRow, int64_t count) {
  constexpr unsigned fraction = 13;
  // Far below any product, and large enough that each scale is finite.
  constexpr float leastPower = 0x1p-100f;
  size_t width = sums.size();
  std::vector<float> scales(width);
  std::vector<int32_t> totals(width);
  for (size_t j = 0; j < width; ++j)
    scales[j] = std::max(Factors::getPower(sums[j]), leastPower);
  for (int64_t k = 0; k < count; ++k) {
    float power = left.powers[leftStart + k];
    const float *row = &right.powers[(rightRow + k) * width];
    for (size_t j = 0; j < width; ++j)
      scales[j] = std::max(scales[j], power * row[j]);
  }
  for (size_t j = 0; j < width; ++j) {
    scales[j] = float(1 << fraction) / scales[j];
    totals[j] = int32_t(sums[j] * scales[j]);
  }
  for (int64_t k = 0; k < count; ++k) {
    float value = left.values[leftStart + k];
    const float *row = &right.values[(rightRow + k) * width];
    for (size_t j = 0; j < width; ++j)
      totals[j] += int32_t(value * row[j] * scales[j]);
  }
  for (size_t j = 0; j < width; ++j)
    sums[j] = truncateFraction(float(totals[j]) / scales[j], fraction);
}

Tile interp::truncatingDot(const Tile &lhs, const Tile &rhs, const Tile &acc,
                           bool fast) {
  constexpr int64_t productsAtOnce = 32;
  const ElementType &f32 = *acc.type;
  int64_t depth = lhs.getColumns(), width = acc.getColumns();
  Factors left(lhs), right(rhs);
  // Infinities and NaNs are left as the plain product has them.
  Tile result = dot(lhs, rhs, acc);
  std::vector<float> sums(width);
  for (int64_t i = 0; i < acc.getRows(); ++i) {
    for (int64_t j = 0; j < width; ++j) {
      float start = f32.toFloat(acc.elements[i * width + j]);
      sums[j] = fast && std::isfinite(start) ? start : 0;
    }
    for (int64_t k = 0; k < depth; k += productsAtOnce)
      addTruncated(sums, left, i * depth + k, right, k,
                   std::min(productsAtOnce, depth - k));
    for (int64_t j = 0; j < width; ++j) {
      Bits &element = result.elements[i * width + j];
      float rest = fast ? 0 : f32.toFloat(acc.elements[i * width + j]);
      if (std::isfinite(f32.toFloat(element)))
        element = f32.fromFloat(sums[j] + rest);
    }
  }
  return result;
}
