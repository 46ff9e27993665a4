//===- ScheduleGrid.cpp - Turn the grid into a loop over tiles ------------===//
// Expects: a planned kernel.
// Ensures: a cta.tile_loop numbers the clusters' work in raster order, and the
// kernel says how much work there is if the host can know.
//
// The last two axes are walked in bands `swizzle` clusters tall, column by
// column, so that the tiles in flight share their operands in L2. Every other
// band runs backwards, and so starts on the columns that are still there.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Offsets.h"
#include "tilewright/Policy/Defaults.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_SCHEDULEGRIDPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct ScheduleGridPass
    : tilewright::impl::ScheduleGridPassBase<ScheduleGridPass> {
  void runOnOperation() override;
};
} // namespace

static constexpr int64_t queueSlotBytes = 16;

/// Records the count of work items, and returns whether the host can know it.
static bool recordWork(tile::KernelOp kernel, tile::GridOp grid,
                       ArrayRef<int64_t> cluster) {
  SmallVector<AffineExpr> counts;
  for (auto [bound, step, blocks] :
       llvm::zip(grid.getBounds(), grid.getSteps(), cluster)) {
    AffineExpr size = getHostSize(bound, kernel);
    if (!size)
      return false;
    counts.push_back(size.ceilDiv(step * blocks));
  }
  kernel->setAttr(cta::attr::work, AffineMapAttr::get(AffineMap::get(
                                       0, kernel.getDims().size(), counts,
                                       kernel.getContext())));
  return true;
}

namespace {
/// Unsigned arithmetic on counts of tiles.
struct Counter : ImplicitLocOpBuilder {
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Value constant(int64_t value, Type type) {
    return arith::ConstantOp::create(*this, getIntegerAttr(type, value));
  }
  template <typename Op>
  Value apply(Value a, Value b) {
    return createOrFold<Op>(a, b);
  }
  template <typename Op>
  Value apply(Value a, int64_t b) {
    return apply<Op>(a, constant(b, a.getType()));
  }
  template <typename T>
  std::pair<Value, Value> divide(Value a, T b) {
    return {apply<arith::DivUIOp>(a, b), apply<arith::RemUIOp>(a, b)};
  }
  Value divideUp(Value a, int64_t b) {
    return apply<arith::DivUIOp>(apply<arith::AddIOp>(a, b - 1), b);
  }
  Value convert(Value a, Type type) {
    return a.getType() == type ? a
                               : arith::IndexCastUIOp::create(*this, type, a);
  }
};
} // namespace

/// The position of work item `item` in a grid of `counts` clusters.
static SmallVector<Value> rasterize(Counter &c, Value item,
                                    ArrayRef<Value> counts, int64_t swizzle) {
  using namespace arith;
  if (counts.size() == 1)
    return {item};
  SmallVector<Value> position;
  Value rows = counts.end()[-2], columns = counts.back();
  if (counts.size() == 3)
    std::tie(position.emplace_back(), item) =
        c.divide(item, c.apply<MulIOp>(rows, columns));

  Value fullHeight = c.apply<MinUIOp>(rows, swizzle);
  auto [band, within] = c.divide(item, c.apply<MulIOp>(columns, fullHeight));
  Value top = c.apply<MulIOp>(band, fullHeight);
  auto [column, row] = c.divide(
      within, c.apply<MinUIOp>(c.apply<SubIOp>(rows, top), fullHeight));
  Value forwards =
      CmpIOp::create(c, CmpIPredicate::eq, c.apply<AndIOp>(band, 1),
                     c.constant(0, band.getType()));
  Value mirrored = c.apply<SubIOp>(c.apply<SubIOp>(columns, 1), column);
  position.push_back(c.apply<AddIOp>(top, row));
  position.push_back(SelectOp::create(c, forwards, column, mirrored));
  return position;
}

namespace {
/// With `tail`, the blocks of a cluster each take a tile of their own, for
/// `whole` work items. Each later item is one tile, which they share.
struct Tail {
  Tail(Counter &c, Value tiles, int64_t blocks);

  Value whole, items;
};
} // namespace

/// Sharing pays if the last wave then takes fewer rounds than there are blocks.
Tail::Tail(Counter &c, Value tiles, int64_t blocks) {
  using namespace arith;
  Value clusters = c.convert(cta::ClustersOp::create(c), tiles.getType());
  auto [waves, rest] = c.divide(tiles, c.apply<MulIOp>(clusters, blocks));
  Value shares = CmpIOp::create(c, CmpIPredicate::ule, rest,
                                c.apply<MulIOp>(clusters, blocks - 1));
  whole = SelectOp::create(c, shares, c.apply<MulIOp>(waves, clusters),
                           c.divideUp(tiles, blocks));
  items = SelectOp::create(c, shares, c.apply<AddIOp>(whole, rest), whole);
}

/// A cluster at the grid's edge has spare blocks. If there are multicasts to
/// join, they repeat the last tile with no effects. Otherwise they sit out.
static void guardSpareBlocks(tile::GridOp grid, Value isReal) {
  if (llvm::any_of(collect<cta::FillOp>(grid), [](cta::FillOp load) {
        return !load.getMulticast().empty();
      })) {
    grid.walk([&](Operation *op) {
      if (tile::isObservable(op) || isa<cta::TmaStoreOp>(op))
        runOnlyIf(isReal, op);
    });
  } else if (!grid.getBody()->empty()) {
    runRestOnlyIf(isReal, &grid.getBody()->front());
  }
}

void ScheduleGridPass::runOnOperation() {
  using namespace arith;
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findPlannedGrid(kernel);
  if (!grid)
    return signalPassFailure();
  size_t rank = grid.getSteps().size();
  tile::Schedule schedule = cta::getSchedule(kernel);
  bool hostKnowsWork = recordWork(kernel, grid, schedule.cluster);
  if (!hostKnowsWork && schedule.persistent == false) {
    grid.emitError(
        "a grid whose bounds the kernel computes must be persistent, "
        "since the launch cannot know how many blocks to start");
    return signalPassFailure();
  }
  policy::chooseOrder(grid, hostKnowsWork, schedule);
  cta::setSchedule(kernel, schedule);

  // Division is much cheaper in 32 bits, and the runtime checks that the work
  // that it knows of fits in them.
  Counter c(grid.getLoc(), grid);
  Type index = c.getIndexType(),
       narrow = hostKnowsWork ? c.getI32Type() : index;
  SmallVector<Value> tiles, counts;
  Value total = c.constant(1, narrow);
  for (auto [bound, step, blocks] :
       llvm::zip(grid.getBounds(), grid.getSteps(), schedule.cluster)) {
    Value size =
        getHostSize(bound, kernel) ? bound : c.apply<MaxSIOp>(bound, 0);
    tiles.push_back(c.divideUp(size, step));
    counts.push_back(c.convert(c.divideUp(tiles.back(), blocks), narrow));
    total = c.apply<MulIOp>(total, counts.back());
  }

  Value queue;
  if (schedule.dynamic == true)
    queue = cta::RingOp::create(
        c, queueSlotBytes, /*operands=*/false,
        /*multicast=*/schedule.getClusterSize() > 1,
        /*held=*/1,
        c.getI64IntegerAttr(policy::chooseQueueDepth(grid, schedule)),
        IntegerAttr(), IntegerAttr());
  std::optional<Tail> tail;
  if (schedule.tail == true)
    tail.emplace(c, total, schedule.getClusterSize());
  auto loop = cta::TileLoopOp::create(
      c, c.convert(tail ? tail->items : total, index), queue);
  Block *body = c.createBlock(&loop.getRegion(), {}, index, grid.getLoc());
  Value item = c.convert(body->getArgument(0), narrow),
        rest = cta::RankOp::create(c), isReal;
  if (tail) {
    int64_t blocks = schedule.getClusterSize();
    Value isOwn = CmpIOp::create(c, CmpIPredicate::ult, item, tail->whole);
    Value own =
        c.apply<AddIOp>(c.apply<MulIOp>(item, blocks), c.convert(rest, narrow));
    item = SelectOp::create(
        c, isOwn, own,
        c.apply<AddIOp>(c.apply<MulIOp>(tail->whole, blocks - 1), item));
    isReal = CmpIOp::create(c, CmpIPredicate::ult, item, total);
    item = c.apply<MinUIOp>(item, c.apply<SubIOp>(total, 1));
    Value sharers = SelectOp::create(c, isOwn, c.constant(1, index),
                                     c.constant(blocks, index));
    for (cta::SharersOp op : collect<cta::SharersOp>(grid))
      IRRewriter(op).replaceOp(op, sharers);
  }
  SmallVector<Value> position = rasterize(c, item, counts, schedule.swizzle);
  for (size_t axis : llvm::reverse(llvm::seq(rank))) {
    Value number = c.convert(position[axis], index);
    if (int64_t blocks = schedule.cluster[axis]; blocks > 1) {
      auto [above, own] = c.divide(rest, blocks);
      rest = above;
      number = c.apply<AddIOp>(c.apply<MulIOp>(number, blocks), own);
      Value inside = CmpIOp::create(c, CmpIPredicate::ult, number, tiles[axis]);
      isReal = isReal ? c.apply<AndIOp>(isReal, inside) : inside;
      number = c.apply<MinUIOp>(number, c.apply<SubIOp>(tiles[axis], 1));
    }
    grid.getBody()->getArgument(axis).replaceAllUsesWith(
        c.apply<MulIOp>(number, grid.getSteps()[axis]));
  }
  if (isReal)
    guardSpareBlocks(grid, isReal);
  body->getOperations().splice(body->end(), grid.getBody()->getOperations());
  grid.erase();
}
