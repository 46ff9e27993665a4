//===- Reduce.h - The meaning of reductions ---------------------*- C++ -*-===//

#ifndef TILEWRIGHT_INTERPRETER_REDUCE_H
#define TILEWRIGHT_INTERPRETER_REDUCE_H

#include "tilewright/IR/Tile.h"
#include "tilewright/Interpreter/Tile.h"

namespace tilewright::interp {

/// A value for each row or each column; with no `axis`, a scalar from a vector.
/// Floats are combined in f32, in order, and rounded once.
Tile reduce(tile::Reduction kind, const Tile &source,
            std::optional<tile::Axis> axis);

/// For each row of an f32 tile, the sum of its first `columns` squares.
Tile sumSquares(const Tile &source, int64_t columns);

/// The first position of the extreme, or of a NaN, in the shape of `reduce`.
Tile findExtreme(tile::Extreme kind, const Tile &source,
                 std::optional<tile::Axis> axis);

/// The first `count` elements of each row or column once it is sorted, and
/// their positions.
std::pair<Tile, Tile> sort(const Tile &source, bool descends, int64_t count,
                           std::optional<tile::Axis> axis);

/// The running sums of each row or column. Floats are added in f32, in order.
Tile accumulate(const Tile &source, std::optional<tile::Axis> axis);

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_REDUCE_H
