//===- Dot.h - Products of tiles --------------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_INTERPRETER_DOT_H
#define TILEWRIGHT_INTERPRETER_DOT_H

#include "tilewright/Interpreter/Tile.h"

namespace tilewright::interp {

/// `acc + lhs @ rhs`. Floats are added in f32, in order along the inner axis.
Tile dot(const Tile &lhs, const Tile &rhs, const Tile &acc);

/// Rounds f32 elements to nearest even, or else cuts them short. Other types
/// stay as they are.
Tile toTf32(Tile tile, bool rounds);

/// As `dot`, for fp8, but losing the bits that Hopper's tensor cores lose. They
/// take 32 products and the sum so far, line them up under the largest
/// exponent, and keep 13 bits after the point. `acc` is part of that sum if
/// `fast`, and otherwise is added afterwards.
Tile truncatingDot(const Tile &lhs, const Tile &rhs, const Tile &acc,
                   bool fast);

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_DOT_H
