//===- Expansions.h - Named ops that take an algorithm ----------*- C++ -*-===//
//
// Each function builds its result from core ops. Except in packing, floats are
// f32, and integers have 32 bits or more.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_EXPANSIONS_H
#define TILEWRIGHT_LIB_TRANSFORMS_EXPANSIONS_H

#include "Formula.h"

namespace tilewright {

// ExpandMath.cpp

/// `largest` bounds the magnitude of every finite `x`.
Formula createSine(Formula x, bool isCosine, float largest);
Formula createLog1p(Formula x);
Formula createExpm1(Formula x);
Formula createPower(Formula x, Formula y);

// ExpandPacking.cpp

Formula createInterleave(llvm::ArrayRef<Formula> parts);
Formula createBitcast(Formula x, mlir::Type element);
Formula createUnpack(tile::Narrow format, Formula x, mlir::Type element);

// ExpandRandom.cpp

Formula createRandom(tile::Distribution kind, Formula seed, Formula counters);

// ExpandLines.cpp

Formula createArg(tile::Extreme kind, Formula x, tile::AxisAttr axis);
/// Gives the values and their positions, in `shape`.
std::pair<Formula, Formula> createTop(Formula x, llvm::ArrayRef<int64_t> shape,
                                      tile::AxisAttr axis);
Formula createCumsum(Formula x, tile::AxisAttr axis);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_EXPANSIONS_H
