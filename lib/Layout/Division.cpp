//===- Division.cpp - How warpgroups share a dot --------------------------===//

#include "tilewright/Layout/Division.h"
#include "tilewright/Target/Target.h"

#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace tilewright;

SmallVector<Division, 6> Division::list(ArrayRef<int64_t> shape,
                                        int64_t warpgroups) {
  SmallVector<Division, 6> all;
  for (bool isSwapped : {false, true})
    for (int64_t across = 1; across <= warpgroups; ++across)
      if (warpgroups % across == 0)
        all.push_back(
            {Position(shape), isSwapped, warpgroups / across, across});
  return all;
}

std::optional<Division> Division::of(ArrayRef<int64_t> shape,
                                     const Layout &layout) {
  constexpr int64_t mostWarps = 32;
  if (int64_t warps = layout.count(Digit::Warp);
      shape.size() == 2 && warps <= mostWarps)
    for (const Division &division : list(shape, warps / warpsPerGroup))
      if (division.getLayout() == layout)
        return division;
  return std::nullopt;
}

int64_t Division::getRows() const {
  return int64_t(alignTo(shape[isSwapped], down * Target::mmaRows));
}

int64_t Division::getColumns() const {
  return int64_t(alignTo(shape[!isSwapped], across * Target::mmaColumnUnit)) /
         across;
}

/// `parts` warpgroups have `columns` each, side by side.
static Layout layOut(const Division &division, int64_t columns, int64_t parts) {
  int64_t warps = division.down * warpsPerGroup;
  Layout layout(
      {{{Digit::Lane, 8, 4},
        {Digit::Register, 2},
        {Digit::Warp, warps, 1},
        {Digit::Register, division.getRows() / (16 * warps)}},
       {{Digit::Register, 2},
        {Digit::Lane, 4, 1},
        {Digit::Register, divideCeilSigned(columns, Target::mmaColumnUnit)},
        {Digit::Warp, parts, warps}}});
  return division.isSwapped ? layout.transpose() : layout;
}

Layout Division::getLayout() const {
  return layOut(*this, getColumns(), across);
}

Layout Division::getLeftLayout(int64_t depth) const {
  return layOut(*this, depth, 1);
}

bool Division::hasEvenShares(unsigned side) const {
  return getExtent(side) == shape[side] &&
         (side == getLeftSide() || across == 1 || getColumns() % 64 == 0);
}
