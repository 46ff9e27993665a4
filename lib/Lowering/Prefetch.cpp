//===- Prefetch.cpp - Warming L2 while the previous kernel ends -----------===//
//
// Memory idles between two kernels. A block that has started early may not read
// yet, but it may ask L2 for its first tiles: L2 is coherent, so it still sees
// whatever the previous kernel writes there afterwards.
//
// This follows the block's first work item as far as the launch's arguments
// decide its course. Whatever depends on a load, or on a carried value, is left
// out.
//
//===----------------------------------------------------------------------===//

#include "GlobalAccess.h"
#include "tilewright/Analysis/Access.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// The gap between two kernels is short. Asking for four times as much delays
/// the loads themselves by more than it gains.
static constexpr int64_t bytesPerBlock = 32 << 10, mostTrips = 16;
/// A line of L2.
static constexpr int64_t unitBytes = 128;

namespace {
/// A load of a tile that is contiguous along `axis`.
struct Load {
  Value tensor;
  ValueRange offsets;
  RankedTensorType tile;
  unsigned axis;

  static std::optional<Load> of(Operation *op);
  int64_t getElementBytes() const {
    return tile::getElementBytes(tile.getElementType());
  }
  int64_t getBytes() const { return tile::getTileBytes(tile); }
};

class Prefetcher {
public:
  Prefetcher(Emitter &e, Int thread, int64_t threads)
      : e(e), thread(thread), threads(threads) {
    known.insert_range(e.kernel.getBody()->getArguments());
  }

  void follow(Block &block);

private:
  bool knows(ValueRange values) const {
    return llvm::all_of(values, [&](Value v) { return known.contains(v); });
  }
  void follow(Operation *op);
  /// Follows the body of `loop` with `counter` as its first argument.
  void enter(Operation *loop, Int counter);
  void followLoop(scf::ForOp loop);
  void prefetch(Load load);

  Emitter &e;
  Int thread;
  int64_t threads, budget = bytesPerBlock;
  DenseSet<Value> known;
};
} // namespace

std::optional<Load> Load::of(Operation *op) {
  if (auto tma = dyn_cast<cta::FillOp>(op);
      tma && tma.getPath() == cta::Path::Tma) {
    cta::SmemType buffer = tma.getBuffer().getType();
    return Load{tma.getTensor(), tma.getOffsets(), buffer.getTile(),
                buffer.getContiguous()};
  }
  if (auto load = dyn_cast<tile::LoadOp>(op))
    if (Access access(load); std::optional axis = access.getContiguousAxis())
      return Load{access.getAddress(), access.getOffsets(), access.getType(),
                  *axis};
  return std::nullopt;
}

static int64_t countLoadedBytes(Operation *root) {
  int64_t bytes = 0;
  root->walk([&](Operation *op) {
    if (std::optional<Load> load = Load::of(op))
      bytes += load->getBytes();
  });
  return bytes;
}

void Prefetcher::prefetch(Load load) {
  GlobalTile tile(e, load.tensor, load.offsets, load.tile, /*useFacts=*/true);
  int64_t length = load.tile.getDimSize(load.axis);
  int64_t unit = unitBytes / load.getElementBytes();
  int64_t perLine = llvm::divideCeilSigned(length, unit);
  Int units = e.i32(load.tile.getNumElements() / length * perLine);
  e.loop(thread, units, e.i32(threads), [&](Int number) {
    Int address = tile.origin, inside = e.truth(true);
    for (auto [i, axis] : llvm::enumerate(tile.axes)) {
      Int at = i == load.axis ? number % perLine * unit : number / perLine;
      address = address + at.toWidth(64) * axis.stride;
      inside = at.atLeast(axis.low) & at.less(axis.high) & inside;
    }
    e.update("@$0 prefetch.global.L2 [$1];", {}, {inside, address});
  });
  budget -= load.getBytes();
}

void Prefetcher::enter(Operation *loop, Int counter) {
  Block &body = loop->getRegion(0).front();
  e.bind(body.getArgument(0), counter);
  known.insert(body.getArgument(0));
  follow(body);
}

/// Takes as many trips as use up the budget.
void Prefetcher::followLoop(scf::ForOp loop) {
  if (loop->hasAttr(cta::attr::backwards) ||
      !knows({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()}))
    return;
  auto wide = [&](Value value) { return e.lookupInt(value).signExtendTo64(); };
  Int from = wide(loop.getLowerBound()), step = wide(loop.getStep());
  unsigned bits = e.lookupInt(loop.getStep()).getType().getIntOrFloatBitWidth();
  int64_t before = budget;
  int64_t trips = std::min(
      llvm::divideCeilSigned(budget, countLoadedBytes(loop)), mostTrips);
  e.loop(e.i64(0), e.i64(trips), e.i64(1), [&](Int trip) {
    // A counter that has wrapped round is no trip of the loop's.
    Int counter = trip * step + from;
    e.when(counter.atLeast(from) & counter.less(wide(loop.getUpperBound())),
           [&] { enter(loop, counter.toWidth(bits)); });
  });
  budget = before - (before - budget) * trips;
}

void Prefetcher::follow(Operation *op) {
  if (std::optional<Load> load = Load::of(op)) {
    if (knows(load->tensor) && knows(load->offsets))
      prefetch(*load);
    return;
  }
  if (op->getNumRegions() != 0 && countLoadedBytes(op) == 0)
    return;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](cta::RoleOp role) { follow(*role.getBody()); })
      .Case([&](scf::ForOp loop) { followLoop(loop); })
      .Case([&](cta::TileLoopOp loop) {
        if (knows(loop.getCount()))
          e.when(e.getCluster().less(e.lookupInt(loop.getCount())),
                 [&] { enter(loop, e.getCluster()); });
      })
      .Case([&](scf::IfOp branch) {
        if (knows(branch.getCondition()))
          e.when(
              e.lookupInt(branch.getCondition()),
              [&] { follow(*branch.thenBlock()); },
              [&] {
                if (branch.elseBlock())
                  follow(*branch.elseBlock());
              });
      })
      .Default([&](Operation *) {
        if ((tile::isElementwise(op) ||
             isa<arith::ConstantOp, cta::RankOp, cta::ClustersOp, tile::ViewOp,
                 tile::DimOp>(op)) &&
            !tile::findTileType(op) && knows(op->getOperands())) {
          emitOp(e, op);
          known.insert_range(op->getResults());
        }
      });
}

void Prefetcher::follow(Block &block) {
  for (Operation &op : block)
    if (budget > 0)
      follow(&op);
}

void lowering::prefetchFirstLoads(Emitter &e) {
  // Producers must not be late, and consumers have nothing to do yet.
  cta::RoleOp consumers = cta::getConsumers(e.kernel);
  int64_t first = consumers.getFirstAttr().getInt();
  int64_t warps = consumers.getWarpsAttr().getInt();
  // The blocks of later waves find no gap.
  Int firstWave = e.wrap(NVVM::SmDimOp::create(e, e.getI32Type())) *
                  (e.target.threadsPerSm / cta::countThreads(e.kernel));
  Int block = e.wrap(NVVM::BlockIdXOp::create(e, e.getI32Type()));
  e.when(block.below(firstWave) & e.warpInBlock.atLeast(first), [&] {
    Prefetcher(e, (e.warpInBlock - first) * warpSize + e.lane, warps * warpSize)
        .follow(*e.kernel.getBody());
  });
}
