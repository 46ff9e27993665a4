//===- Layout.h - Which thread holds each element of a tile -----*- C++ -*-===//
//
// A layout writes a position along each axis as mixed-radix digits, and gives
// each digit to the register, the lane or the warp. This is the accumulator of
// a 64x24 wgmma, least significant digit first:
//
//   rows:     [lane 8*4, reg 2, warp 4*1]
//   columns:  [reg 2, lane 4*1, reg 3]
//
// `lane 8*4` is a digit of size 8 that is worth 4 in the lane's number. Row 27
// is 3 + 8 * (1 + 2 * 1), and column 13 is 1 + 2 * (2 + 4 * 1). So element
// (27, 13) is in warp 1, in lane 3*4 + 2*1 = 14, and in the register with the
// row digit 1 and the column digits 1 and 1.
//
// A position is thus the sum of a part that depends only on the thread and a
// part that depends only on the register, and the second is a constant in the
// generated code. Registers are numbered in row-major order of that constant.
//
// Threads that differ only in digits that no axis uses hold copies. That is
// what dropping an axis leaves: the rows above, alone, are the layout of a
// vector that broadcasts by rows without moving. The digits may also reach past
// a tile's size; positions out there are padding, and never touch memory.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LAYOUT_LAYOUT_H
#define TILEWRIGHT_LAYOUT_LAYOUT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace tilewright {

constexpr int64_t warpSize = 32;
constexpr int64_t warpsPerGroup = 4;
constexpr int64_t threadsPerGroup = warpsPerGroup * warpSize;

/// One number for each axis of a tile.
using Position = llvm::SmallVector<int64_t, 2>;

struct Digit {
  enum Owner : uint8_t { Register, Lane, Warp };
  Owner owner;
  int64_t size;
  /// What one step of this digit adds to the lane's or the warp's number.
  int64_t stride = 0;

  bool operator==(const Digit &other) const {
    return owner == other.owner && size == other.size && stride == other.stride;
  }
};

class Layout {
public:
  using Digits = llvm::SmallVector<Digit, 4>;

  /// Drops digits of size 1 and merges neighbours, so that equal layouts
  /// compare equal.
  explicit Layout(llvm::ArrayRef<Digits> axes = {});

  /// Neighbouring lanes take neighbouring runs of up to `run` elements along
  /// `fastAxis`, which is what global memory serves best. With a `crossRun`,
  /// a thread holds patches that long along the other axis, and so can load
  /// along one axis and store along the other with nothing moved in between.
  static Layout coalesced(llvm::ArrayRef<int64_t> shape, unsigned fastAxis,
                          int64_t run, int64_t warps, int64_t crossRun = 1);

  unsigned getRank() const { return axes.size(); }
  llvm::ArrayRef<Digit> getDigits(unsigned axis) const { return axes[axis]; }

  /// The positions that the digits of `axis` reach, padding included.
  int64_t getCapacity(unsigned axis) const;
  /// How many neighbours along `axis` are in one thread.
  int64_t getRun(unsigned axis) const;
  /// The product of the sizes of all digits that `owner` has.
  int64_t count(Digit::Owner owner) const;

  /// Whether some of the threads of `warps` hold the same elements as others.
  bool hasCopies(int64_t warps) const {
    return count(Digit::Lane) * count(Digit::Warp) != warpSize * warps;
  }

  /// Each register's part of the position.
  llvm::SmallVector<Position> getRegisterPositions() const;
  /// The register whose part of the position is `position`.
  int64_t getRegisterAt(llvm::ArrayRef<int64_t> position) const;

  Layout dropAxis(unsigned axis) const;
  Layout transpose() const;
  /// The layout of `count` tiles with no padding, end to end along `axis`.
  Layout repeat(unsigned axis, int64_t count) const;

  /// The layout of the same elements in another shape, if they can all stay in
  /// their threads.
  std::optional<Layout> reshape(llvm::ArrayRef<int64_t> from,
                                llvm::ArrayRef<int64_t> to) const;

  /// The layout of every `steps`-th element from `offsets` on, if taking them
  /// moves nothing between threads.
  std::optional<Layout> slice(llvm::ArrayRef<int64_t> shape,
                              llvm::ArrayRef<int64_t> offsets,
                              llvm::ArrayRef<int64_t> sizes,
                              llvm::ArrayRef<int64_t> steps) const;

  bool operator==(const Layout &other) const { return axes == other.axes; }
  bool operator!=(const Layout &other) const { return !(*this == other); }

private:
  llvm::SmallVector<Digits, 2> axes;
};

// LLVM's hashing finds this by name.
// NOLINTNEXTLINE(readability-identifier-naming)
llvm::hash_code hash_value(const Layout &layout);

} // namespace tilewright

#endif // TILEWRIGHT_LAYOUT_LAYOUT_H
