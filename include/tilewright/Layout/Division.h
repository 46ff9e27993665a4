//===- Division.h - How warpgroups share a dot ------------------*- C++ -*-===//
//
// A warpgroup multiplies 64 rows at a time, by any multiple of 8 columns. The
// warpgroups of a team stand in a grid over the result, or over its transpose,
// for which the tensor cores take the operands swapped. With two of them:
//
//   128 x 256    down = 2           each has 64 rows
//    64 x 512    across = 2         each has 256 columns
//    16 x 128    swapped, down = 2  each has 64 columns, as its rows
//    20 x  12    across = 2         each computes 64 x 8, mostly of padding
//
// Padding costs no copy. The tensor cores read on past the end of an operand,
// and what comes of that lands in the padding of the result's layout.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LAYOUT_DIVISION_H
#define TILEWRIGHT_LAYOUT_DIVISION_H

#include "tilewright/Layout/Layout.h"

namespace tilewright {

struct Division {
  /// The result's size, as the dot has it.
  Position shape;
  bool isSwapped = false;
  /// The warpgroups along the tensor cores' rows, and along their columns.
  int64_t down = 1, across = 1;

  /// Every way to divide a result, with those by its own rows first.
  static llvm::SmallVector<Division, 6> list(llvm::ArrayRef<int64_t> shape,
                                             int64_t warpgroups);
  /// The one that gives a result this layout, if any does.
  static std::optional<Division> of(llvm::ArrayRef<int64_t> shape,
                                    const Layout &layout);

  int64_t getWarpgroups() const { return down * across; }
  /// The tensor cores' rows in all, and each warpgroup's columns, with padding.
  int64_t getRows() const;
  int64_t getColumns() const;
  /// What they compute of one `axis` of the result, with padding.
  int64_t getExtent(unsigned axis) const {
    return axis == unsigned(isSwapped) ? getRows() : across * getColumns();
  }
  bool hasPadding() const {
    return getExtent(0) != shape[0] || getExtent(1) != shape[1];
  }
  /// Whether each warpgroup has whole lines of the result, and no padding.
  bool isByRows() const { return across == 1 && !hasPadding(); }

  Layout getLayout() const;

  /// The dot's operand, 0 or 1, that the tensor cores take as their left one.
  /// Only that can be in registers.
  unsigned getLeftSide() const { return isSwapped; }
  /// The layout that it needs there, given its size along K.
  Layout getLeftLayout(int64_t depth) const;

  /// Whether each warpgroup's share of an operand starts on a whole 128 bytes
  /// of 16-bit elements, and ends within it. Otherwise its buffer has to be
  /// contiguous along K.
  bool hasEvenShares(unsigned side) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_LAYOUT_DIVISION_H
