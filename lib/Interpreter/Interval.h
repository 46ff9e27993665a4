//===- Interval.h - Arithmetic on tiles of ranges ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INTERPRETER_INTERVAL_H
#define TILEWRIGHT_LIB_INTERPRETER_INTERVAL_H

#include "tilewright/Interpreter/Tile.h"

namespace tilewright::interp {

/// The interpreter's tile, and the least and the most that each element may be.
/// Integers are ordered as signed. A NaN is no end of a range, unless the
/// interpreter has one, which is then both.
struct Interval {
  explicit Interval(const Tile &point)
      : plain(point), low(point), high(point) {}
  Interval(Tile plain, Tile low, Tile high)
      : plain(std::move(plain)), low(std::move(low)), high(std::move(high)) {}

  bool isPoint() const { return low.elements == high.elements; }
  void include(const Tile &other);
  /// The result of a function that keeps the order of each element.
  Interval map(llvm::function_ref<Tile(const Tile &)> function) const {
    return {function(plain), function(low), function(high)};
  }

  /// These take floats.
  Interval convert(const ElementType &type) const;
  Interval abs() const;
  /// Moves each end out by a share of its size, and lets a denormal be zero.
  Interval widen(double share) const;
  /// As `widen`, by a share of the largest finite element's size.
  Interval widenByLargest(double share) const;

  Tile plain, low, high;
};

using TileFunction = llvm::function_ref<Tile(llvm::ArrayRef<const Tile *>)>;

/// The range of a function that takes one element of each operand for each of
/// its own, and turns only where one of them is zero.
Interval overCorners(llvm::ArrayRef<Interval> operands, TileFunction function);

/// The range of `acc + lhs @ rhs`. See truncatingDot for `fast`.
Interval dot(const Interval &lhs, const Interval &rhs, const Interval &acc,
             bool fast);

} // namespace tilewright::interp

#endif // TILEWRIGHT_LIB_INTERPRETER_INTERVAL_H
