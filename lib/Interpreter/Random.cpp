//===- Random.cpp - The meaning of tile.random ----------------------------===//

#include "Elementwise.h"

#include <array>
#include <cmath>

using namespace tilewright;

/// Philox 4x32-10, from Salmon and others, "Parallel random numbers: as easy as
/// 1, 2, 3" (2011). The upper two words of its counter are zero.
static std::array<uint32_t, 4> philox(uint64_t seed, uint64_t counter) {
  using llvm::Hi_32, llvm::Lo_32;
  std::array<uint32_t, 4> words = {Lo_32(counter), Hi_32(counter), 0, 0};
  uint32_t key0 = Lo_32(seed), key1 = Hi_32(seed);
  for (int round = 0; round < 10; ++round) {
    uint64_t first = uint64_t(words[0]) * 0xD2511F53;
    uint64_t second = uint64_t(words[2]) * 0xCD9E8D57;
    words = {Hi_32(second) ^ words[1] ^ key0, Lo_32(second),
             Hi_32(first) ^ words[3] ^ key1, Lo_32(first)};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return words;
}

Bits interp::drawRandom(tile::Distribution kind, uint64_t seed,
                        uint64_t counter) {
  std::array<uint32_t, 4> words = philox(seed, counter);
  if (kind == tile::Distribution::Bits)
    return llvm::Make_64(words[1], words[0]);
  if (kind == tile::Distribution::Uniform)
    return llvm::bit_cast<uint32_t>(float(words[0] >> 8) * 0x1p-24F);
  double u = float(words[0] | 1) * 0x1p-32;
  double v = float(int32_t(words[1] | 1)) * 0x1p-32;
  return llvm::bit_cast<uint32_t>(
      float(std::sqrt(-2 * std::log(u)) * std::sin(llvm::numbers::pi * v)));
}
