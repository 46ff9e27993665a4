//===- Layout.cpp - Which thread holds each element of a tile -------------===//

#include "tilewright/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace llvm;
using namespace tilewright;

Layout::Layout(ArrayRef<Digits> given) {
  for (const Digits &digits : given) {
    Digits &kept = axes.emplace_back();
    for (Digit digit : digits) {
      if (digit.size == 1)
        continue;
      if (!kept.empty() && kept.back().owner == digit.owner &&
          kept.back().stride * kept.back().size == digit.stride)
        kept.back().size *= digit.size;
      else
        kept.push_back(digit);
    }
  }
}

Layout Layout::coalesced(ArrayRef<int64_t> shape, unsigned fastAxis,
                         int64_t run, int64_t warps, int64_t crossRun) {
  int64_t fast = shape[fastAxis];
  int64_t slow = shape.size() == 2 ? shape[1 - fastAxis] : 1;
  run = std::gcd(run, fast);
  crossRun = std::gcd(crossRun, slow);
  bool hasPatches = crossRun > 1;
  // Shorter runs are better than idle threads.
  while (run * crossRun > 1 && fast * slow < run * crossRun * warps * warpSize)
    (crossRun >= run ? crossRun : run) /= 2;
  slow /= crossRun;

  // Lanes split a row evenly if that still fills 32-byte sectors; otherwise
  // they cover it with padding.
  int64_t runs = fast / run;
  int64_t fastLanes = std::gcd(runs, warpSize);
  if (fastLanes < 4 || slow * fastLanes < warpSize)
    fastLanes = std::min<int64_t>(PowerOf2Ceil(runs), warpSize);
  // The other axis has sectors to fill too.
  if (hasPatches)
    fastLanes = std::min<int64_t>(fastLanes, 8);
  if (shape.size() == 1)
    fastLanes = warpSize;
  int64_t slowLanes = warpSize / fastLanes;
  int64_t slowWarps = warps;
  while (slowWarps > divideCeilSigned(slow, slowLanes) || warps % slowWarps)
    --slowWarps;
  int64_t fastWarps = warps / slowWarps;

  SmallVector<Digits, 2> axes(shape.size());
  axes[fastAxis] = {
      {Digit::Register, run},
      {Digit::Lane, fastLanes, 1},
      {Digit::Warp, fastWarps, 1},
      {Digit::Register, divideCeilSigned(runs, fastLanes * fastWarps)}};
  if (shape.size() == 2)
    axes[1 - fastAxis] = {
        {Digit::Register, crossRun},
        {Digit::Lane, slowLanes, fastLanes},
        {Digit::Warp, slowWarps, fastWarps},
        {Digit::Register, divideCeilSigned(slow, slowLanes * slowWarps)}};
  return Layout(axes);
}

int64_t Layout::getCapacity(unsigned axis) const {
  int64_t capacity = 1;
  for (Digit digit : axes[axis])
    capacity *= digit.size;
  return capacity;
}

int64_t Layout::getRun(unsigned axis) const {
  ArrayRef<Digit> digits = axes[axis];
  return !digits.empty() && digits[0].owner == Digit::Register ? digits[0].size
                                                               : 1;
}

int64_t Layout::count(Digit::Owner owner) const {
  int64_t product = 1;
  for (const Digits &digits : axes)
    for (Digit digit : digits)
      product *= digit.owner == owner ? digit.size : 1;
  return product;
}

SmallVector<Position> Layout::getRegisterPositions() const {
  SmallVector<Position> positions(count(Digit::Register), Position(getRank()));
  for (auto [number, position] : enumerate(positions)) {
    auto rest = int64_t(number);
    for (unsigned axis : reverse(seq(getRank()))) {
      int64_t weight = 1;
      for (Digit digit : axes[axis]) {
        if (digit.owner == Digit::Register) {
          position[axis] += rest % digit.size * weight;
          rest /= digit.size;
        }
        weight *= digit.size;
      }
    }
  }
  return positions;
}

int64_t Layout::getRegisterAt(ArrayRef<int64_t> position) const {
  int64_t number = 0, scale = 1;
  for (unsigned axis : reverse(seq(getRank()))) {
    int64_t rest = position[axis];
    for (Digit digit : axes[axis]) {
      if (digit.owner == Digit::Register) {
        number += rest % digit.size * scale;
        scale *= digit.size;
      }
      rest /= digit.size;
    }
  }
  return number;
}

Layout Layout::dropAxis(unsigned axis) const {
  Layout result = *this;
  result.axes.erase(result.axes.begin() + axis);
  return result;
}

Layout Layout::transpose() const { return Layout({axes[1], axes[0]}); }

Layout Layout::repeat(unsigned axis, int64_t count) const {
  SmallVector<Digits, 2> longer = axes;
  longer[axis].push_back({Digit::Register, count});
  return Layout(longer);
}

std::optional<Layout> Layout::reshape(ArrayRef<int64_t> from,
                                      ArrayRef<int64_t> to) const {
  // A row-major position's digits are the column's, and then the row's.
  Digits all = axes.back();
  if (from.size() == 2) {
    if (getCapacity(1) != from[1])
      return std::nullopt;
    append_range(all, axes[0]);
  }
  Layout flat({all});
  if (to.size() == 1)
    return flat;

  Digits rows, columns;
  int64_t rest = to[1];
  for (Digit digit : flat.axes[0]) {
    int64_t low = std::min(digit.size, rest);
    if (digit.size % low != 0 || rest % low != 0)
      return std::nullopt;
    columns.push_back({digit.owner, low, digit.stride});
    rows.push_back({digit.owner, digit.size / low, digit.stride * low});
    rest /= low;
  }
  return Layout({rows, columns});
}

std::optional<Layout> Layout::slice(ArrayRef<int64_t> shape,
                                    ArrayRef<int64_t> offsets,
                                    ArrayRef<int64_t> sizes,
                                    ArrayRef<int64_t> steps) const {
  SmallVector<Digits, 2> result = axes;
  for (auto [axis, digits] : enumerate(result)) {
    if (sizes[axis] == shape[axis])
      continue;
    // A step picks within the lowest digit, and a range within the highest, so
    // both have to be registers.
    int64_t step = steps[axis];
    if (getRun(axis) % step != 0)
      return std::nullopt;
    digits.front().size /= step;
    int64_t offset = offsets[axis] / step, capacity = getCapacity(axis) / step;
    if (offset == 0 && sizes[axis] == capacity)
      continue;
    int64_t weight = capacity / digits.back().size;
    if (digits.back().owner != Digit::Register || offset % weight != 0)
      return std::nullopt;
    digits.back().size = divideCeilSigned(sizes[axis], weight);
  }
  return Layout(result);
}

hash_code tilewright::hash_value(const Layout &layout) {
  hash_code hash(layout.getRank());
  for (unsigned axis : seq(layout.getRank()))
    for (Digit digit : layout.getDigits(axis))
      hash = hash_combine(hash, axis, digit.owner, digit.size, digit.stride);
  return hash;
}
