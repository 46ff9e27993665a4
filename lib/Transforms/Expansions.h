//===- Expansions.h - Named ops that take an algorithm ----------*- C++ -*-===//
//
// Each function builds its result from core ops. Except in dots and packing,
// floats are f32, and integers have 32 bits or more.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_EXPANSIONS_H
#define TILEWRIGHT_LIB_TRANSFORMS_EXPANSIONS_H

#include "Formula.h"

namespace tilewright {

inline mlir::Value createZero(mlir::ImplicitLocOpBuilder &b, mlir::Type type) {
  return arith::ConstantOp::create(b, b.getZeroAttr(type));
}

// ExpandDots.cpp

/// The same product, in whole instructions.
mlir::Value createDot(mlir::ImplicitLocOpBuilder &b, tile::DotOp op);
/// A loop of such dots, up to `depth` along K.
mlir::Value createMatmul(mlir::ImplicitLocOpBuilder &b, tile::MatmulOp op,
                         mlir::Value depth);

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

// ExpandQuantize.cpp

/// `x` and `top` are the tile and the absmax of `op`. What depends on `top`
/// alone goes to its builder.
Formula createQuantized(tile::QuantizeOp op, Formula x, Formula top);

// ExpandRandom.cpp

Formula createRandom(tile::Distribution kind, Formula seed, Formula counters,
                     mlir::Type element);

// ExpandRanks.cpp

/// Values, and their positions.
using Ranked = std::pair<Formula, Formula>;

Formula createArg(tile::Extreme kind, Formula x, tile::AxisAttr axis);
/// These give the first `count` of each line. Unless they are needed, the
/// positions may be anything.
Ranked createSort(bool descends, Formula x, int64_t count, tile::AxisAttr axis,
                  bool needsPositions);
Ranked createTop(Formula x, int64_t count, tile::AxisAttr axis,
                 bool needsPositions);

// ExpandScans.cpp

using Formulas = llvm::SmallVector<Formula, 2>;
/// Takes the earlier elements, and then the later.
using Combiner = llvm::function_ref<Formulas(llvm::ArrayRef<Formula>,
                                             llvm::ArrayRef<Formula>)>;

/// Whether the lines are a matrix's columns.
bool goesDown(tile::AxisAttr axis);
int64_t getLength(Formula x, tile::AxisAttr axis);
/// The same elements, in the same order.
Formula asMatrix(Formula x);
/// Each element's position in its line, where `x` holds lines of `length` in
/// row-major order.
Formula getPlaces(Formula x, int64_t length);
Formulas createFold(llvm::ArrayRef<Formula> sources, tile::AxisAttr axis,
                    Combiner combine);
Formulas createScan(llvm::ArrayRef<Formula> sources, tile::AxisAttr axis,
                    Combiner combine);
/// Copies a block of ops on scalars as ops on tiles in the shape of `like`, and
/// gives what it yields. Both arms of a branch run.
llvm::SmallVector<mlir::Value> applyToTiles(mlir::Block &block, Formula like,
                                            mlir::IRMapping &tiles);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_EXPANSIONS_H
