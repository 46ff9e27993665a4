//===- ExpandScans.cpp - Folds and scans, from reductions -----------------===//
//
// A line is a row, a column or a whole vector. Each level combines neighbours,
// and leaves lines of half the length, so the work is linear. Reshapes and
// broadcasts move nothing, and each reduction takes one digit of the layout.
//
//===----------------------------------------------------------------------===//

#include "Expansions.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;
using tile::Axis, tile::AxisAttr, tile::Reduction;
using IntegerIs = arith::CmpIPredicate;

/// A vector takes its layout from the first matrix that is made of it. This one
/// gives each thread runs of four, and so half the shuffles that pairs would.
Formula tilewright::asMatrix(Formula x) {
  int64_t length = x.getShape().back();
  if (x.getShape().size() == 2)
    return x;
  return length % 4 == 0 ? x.reshape({length / 4, 4}) : x.reshape({1, length});
}

Formula tilewright::getPlaces(Formula x, int64_t length) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Formula all(b, tile::IotaOp::create(
                     b, RankedTensorType::get(x.getSize(), b.getI32Type())));
  return all.reshape(x.getShape()).apply<arith::RemUIOp>(double(length));
}

static Formulas mapEach(ArrayRef<Formula> tiles,
                        function_ref<Formula(Formula)> function) {
  return llvm::map_to_vector<2>(tiles, function);
}

static Formulas choose(Formula condition, ArrayRef<Formula> ifTrue,
                       ArrayRef<Formula> ifFalse) {
  Formulas chosen;
  for (auto [a, b] : llvm::zip(ifTrue, ifFalse))
    chosen.push_back(a.onlyIf(condition, b));
  return chosen;
}

static Formula isMember(Formula pairs, int member) {
  return pairs.getPositions(pairs.byRows()).is(IntegerIs::eq, member);
}

/// The first or the second of each two elements, as vectors.
static Formulas takeMembers(ArrayRef<Formula> tiles, int member) {
  return mapEach(tiles, [&](Formula x) {
    Formula pairs = x.reshape({x.getSize() / 2, 2});
    // Adding -0 changes nothing, not even a zero.
    return pairs.onlyIf(isMember(pairs, member), -0.0)
        .reduce(Reduction::Sum, x.byRows());
  });
}

static Formulas resizeLines(ArrayRef<Formula> tiles, int64_t from, int64_t to) {
  return mapEach(tiles, [&](Formula x) {
    return x.reshape({x.getSize() / from, from}).resize(to);
  });
}

bool tilewright::goesDown(AxisAttr axis) {
  return axis && axis.getValue() == Axis::Columns;
}

/// With the lines in row-major order.
static Formulas lineUp(ArrayRef<Formula> tiles, AxisAttr axis) {
  return mapEach(tiles, [&](Formula x) {
    return goesDown(axis) ? x.transpose() : asMatrix(x);
  });
}

int64_t tilewright::getLength(Formula x, AxisAttr axis) {
  return goesDown(axis) ? x.getShape().front() : x.getShape().back();
}

Formulas tilewright::createFold(ArrayRef<Formula> sources, AxisAttr axis,
                                Combiner combine) {
  Formulas tiles = lineUp(sources, axis);
  // Of each line's `length` elements, the first `count` are not padding.
  int64_t length = getLength(sources[0], axis), count = length;
  for (; length > 1; length /= 2, count = llvm::divideCeilSigned(count, 2)) {
    if (length % 2 != 0) {
      length = int64_t(llvm::PowerOf2Ceil(length));
      tiles = resizeLines(tiles, count, length);
    }
    Formulas firsts = takeMembers(tiles, 0);
    tiles = combine(firsts, takeMembers(tiles, 1));
    if (count % 2 != 0)
      tiles = choose(getPlaces(tiles[0], length / 2)
                         .is(IntegerIs::slt, double(count >> 1)),
                     tiles, firsts);
  }
  return mapEach(tiles, [&](Formula x) {
    x = x.reshape(x.getSize());
    return axis ? x : x.reduce(Reduction::Max);
  });
}

/// Combines each element of `tiles` with `before`, unless it starts its line.
static Formulas append(ArrayRef<Formula> before, ArrayRef<Formula> tiles,
                       int64_t length, Combiner combine) {
  if (length == 1)
    return Formulas(tiles);
  Formulas both = combine(before, tiles);
  return choose(getPlaces(tiles[0], length).is(IntegerIs::eq, 0), tiles, both);
}

/// Blelloch's scan: what stands for all that comes before each element. At the
/// start of a line, that means nothing.
static Formulas scanEarlier(ArrayRef<Formula> tiles, int64_t length,
                            Combiner combine) {
  if (length == 1)
    return Formulas(tiles);
  Formulas earlier;
  if (length % 2 != 0) {
    auto longer = int64_t(llvm::PowerOf2Ceil(length));
    earlier = resizeLines(
        scanEarlier(resizeLines(tiles, length, longer), longer, combine),
        longer, length);
  } else {
    Formulas firsts = takeMembers(tiles, 0);
    Formulas before = scanEarlier(combine(firsts, takeMembers(tiles, 1)),
                                  length / 2, combine);
    Formulas between = append(before, firsts, length / 2, combine);
    Formula pairs = tiles[0].reshape({tiles[0].getSize() / 2, 2});
    auto spread = [&](Formula x) { return x.spread(pairs, x.byRows()); };
    Formulas ofFirsts = mapEach(before, spread);
    Formulas ofSeconds = mapEach(between, spread);
    earlier = choose(isMember(pairs, 0), ofFirsts, ofSeconds);
  }
  return mapEach(earlier,
                 [&](Formula x) { return x.reshape(tiles[0].getShape()); });
}

Formulas tilewright::createScan(ArrayRef<Formula> sources, AxisAttr axis,
                                Combiner combine) {
  Formulas tiles = lineUp(sources, axis);
  int64_t length = getLength(sources[0], axis);
  tiles = append(scanEarlier(tiles, length, combine), tiles, length, combine);
  return mapEach(tiles, [&](Formula x) {
    return goesDown(axis) ? x.transpose() : x.reshape(sources[0].getShape());
  });
}

SmallVector<Value> tilewright::applyToTiles(Block &block, Formula like,
                                            IRMapping &tiles) {
  ImplicitLocOpBuilder &b = like.getBuilder();
  auto getOperands = [&](Operation *op) {
    return llvm::map_to_vector(op->getOperands(), [&](Value scalar) -> Value {
      if (TypedAttr number; matchPattern(scalar, m_Constant(&number)))
        return like.fill(number);
      return tiles.contains(scalar) ? tiles.lookup(scalar)
                                    : Formula(b, scalar).spread(like);
    });
  };
  for (Operation &op : block.without_terminator()) {
    if (isa<arith::ConstantOp>(op) || op.getNumResults() == 0)
      continue;
    SmallVector<Value> operands = getOperands(&op);
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      SmallVector<Value> yes = applyToTiles(*branch.thenBlock(), like, tiles);
      SmallVector<Value> no = applyToTiles(*branch.elseBlock(), like, tiles);
      for (auto [i, result] : llvm::enumerate(branch.getResults()))
        tiles.map(result, Formula(b, yes[i]).onlyIf(operands[0], no[i]));
      continue;
    }
    Operation *copy = b.clone(op);
    copy->setOperands(operands);
    Value result = copy->getResult(0);
    result.setType(tile::withElement(like.getType(), result.getType()));
    tiles.map(op.getResult(0), result);
  }
  return getOperands(block.getTerminator());
}
