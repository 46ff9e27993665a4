//===- ExpandRandom.cpp - Philox 4x32-10, and its distributions -----------===//

#include "Expansions.h"

using namespace mlir;
using namespace tilewright;

/// The high and low words of an i64.
static std::pair<Formula, Formula> split(Formula wide) {
  return {(wide >> 32).lowWord(), wide.lowWord()};
}

static std::pair<Formula, Formula> splitCounters(Formula counters) {
  if (counters.getElement().isInteger(32))
    return {counters.like(0), counters};
  if (counters.getElement().isIndex())
    counters = counters.convert<arith::IndexCastOp>(
        counters.getBuilder().getI64Type());
  return split(counters);
}

/// The first two words of the output. What only the others need is dead code.
static std::pair<Formula, Formula> philox(Formula seed, Formula counters) {
  auto [key1, key0] = split(seed);
  auto [word1, word0] = splitCounters(counters);
  Formula word2 = word0.like(0), word3 = word2;
  for (int round = 0; round < 10; ++round) {
    auto [high0, low0] = split(word0.toWide() * 0xD2511F53);
    auto [high2, low2] = split(word2.toWide() * 0xCD9E8D57);
    word0 = key0.spread(counters) ^ word1 ^ high2;
    word2 = key1.spread(counters) ^ word3 ^ high0;
    word1 = low2;
    word3 = low0;
    key0 = key0 + int32_t(0x9E3779B9);
    key1 = key1 + int32_t(0xBB67AE85);
  }
  return {word0, word1};
}

Formula tilewright::createRandom(tile::Distribution kind, Formula seed,
                                 Formula counters, Type element) {
  auto [first, second] = philox(seed, counters);
  if (element.isInteger(64))
    return second.toWide() << 32 | first.toWide();
  if (kind == tile::Distribution::Bits)
    return first;
  if (kind == tile::Distribution::Uniform)
    return (first >> 8).toFloat() * 0x1p-24;

  // Box and Muller's transform. Half a turn gives the sine all its values, and
  // needs no reduction.
  Type f32 = seed.getBuilder().getF32Type();
  Formula u = (first | 1).convert<arith::UIToFPOp>(f32) * 0x1p-32;
  Formula v = (second | 1).toFloat() * 0x1p-32;
  Formula radius = (u.apply<math::LogOp>() * -2).apply<math::SqrtOp>();
  // sin(pi v) / v, on [-1/2, 1/2].
  Formula ratio =
      (v * v).polynomial({7.983576506e-02F, -5.994373560e-01F, 2.550269842e+00F,
                          -5.167720795e+00F, 3.141592741e+00F});
  return ratio * v * radius;
}
