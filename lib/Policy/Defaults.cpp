//===- Defaults.cpp - What a schedule leaves open -------------------------===//

#include "tilewright/Policy/Defaults.h"

#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Dependents.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Policy/RegisterBudget.h"
#include "tilewright/Policy/SharedMemory.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilewright;

/// Two buffers of this size still leave room for four stages of operands.
static constexpr int64_t maxTeamScratchBytes = 32 << 10;
/// Without a dot, a thread takes up to this much of a tile, times the block's
/// warpgroups: large blocks are few on an SM, and cannot hide their barriers.
static constexpr int64_t idealElementsPerThread = 32;
/// 128 bytes of 16-bit elements: one swizzled line of a TMA box.
static constexpr int64_t defaultChunk = 64;
/// 16 tiles of 128 rows by the 8 of 256 columns that then run beside them form
/// a square, which reads the fewest bytes.
static constexpr int64_t defaultBandTiles = 16;

/// Whether `op` may take a large tile through shared memory, where each team
/// would need a buffer of its own.
static bool needsLargeScratch(Operation *op) {
  if (!isa<tile::TransposeOp, tile::ReshapeOp, tile::SliceOp>(op))
    return false;
  auto type = cast<RankedTensorType>(op->getOperand(0).getType());
  if (type.getRank() != 2 || tile::getTileBytes(type) <= maxTeamScratchBytes)
    return false;
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    return !policy::divide(type.getShape(), 1)
                .getLayout()
                .slice(type.getShape(), slice.getOffsets(),
                       slice.getType().getShape(), slice.getSteps());
  return !isa<tile::TransposeOp>(op) ||
         !op->getOperand(0).getDefiningOp<tile::LoadOp>();
}

/// Whether `op` ends a long formula on a tile so large that registers are
/// short.
static bool isHeavy(Operation *op) {
  RankedTensorType type = tile::findTileType(op);
  return op->hasAttr(cta::attr::heavy) && type &&
         type.getNumElements() >
             policy::getRoomyAccumulator(Target::of(op)) / 2 * threadsPerGroup;
}

bool policy::onlyMultipliesLoads(tile::GridOp grid) {
  return !hasOp(grid, [](Operation *op) {
    auto dot = dyn_cast<tile::DotOp>(op);
    return needsLargeScratch(op) || isHeavy(op) ||
           (dot && (!Operand(dot, 0).getLoad() || !Operand(dot, 1).getLoad() ||
                    needsFullF32(dot)));
  });
}

/// Two teams hide each other's epilogues. That pays whenever one warpgroup can
/// hold the accumulators, and has nothing to do between or within its dots.
static bool choosePingpong(tile::GridOp grid, ArrayRef<tile::DotOp> dots,
                           const tile::Schedule &schedule,
                           const Target &target) {
  return !dots.empty() && !schedule.warpgroups && schedule.split <= 1 &&
         schedule.occupancy <= 1 && schedule.persistent.value_or(true) &&
         policy::onlyMultipliesLoads(grid) &&
         Registers(grid, threadsPerGroup, /*withScalars=*/false)
                 .countAtDots() <= policy::getRoomyAccumulator(target);
}

static int64_t chooseWarpgroups(tile::GridOp grid, ArrayRef<tile::DotOp> dots,
                                const tile::Schedule &schedule) {
  if (schedule.getTeams() > 1)
    return 1;
  if (!dots.empty() && schedule.occupancy > 1)
    return 1;
  if (!dots.empty())
    return policy::chooseWarpgroupsForDots(grid, schedule);
  int64_t warpgroups = 1;
  grid.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      while (tile::isTile(type) && warpgroups < 4 &&
             cast<ShapedType>(type).getNumElements() >
                 warpgroups * warpgroups * threadsPerGroup *
                     idealElementsPerThread)
        warpgroups *= 2;
  });
  return warpgroups;
}

static bool isWorthARing(const Access &load) {
  return !load.findAsyncObstacle() &&
         load.getBufferType(load.getContiguousAxis().value_or(0)).getBytes() <=
             policy::maxPrefetchBytes;
}

/// A loop that carries a value waits for memory on each trip. One that carries
/// none has other blocks to hide that, unless it reads again what an earlier
/// loop did. A kernel that counts on its blocks, on their threads or on the
/// order of their accesses is left alone, and a view would need a workspace.
SmallVector<tile::LoadOp> policy::choosePrefetches(tile::GridOp grid) {
  constexpr int64_t leastBytes = 4 << 10;
  const Target &target = Target::of(grid);
  int64_t largest = 0, total = 0;
  if (!target.hasTma || tile::Schedule::of(grid.getScheduleAttr()).occupancy ||
      hasOp(grid, [&](Operation *op) {
        if (RankedTensorType type = tile::findTileType(op))
          largest = std::max(largest, tile::getTileBytes(type));
        return isa<tile::DotOp>(op) ||
               (tile::isObservable(op) &&
                (isa<tile::PtxOp>(op) || !op->use_empty()));
      }))
    return {};
  SmallVector<tile::LoadOp> chosen;
  for (auto loop : grid.getBody()->getOps<scf::ForOp>()) {
    // One that only takes what a first tile leaves over will often be empty.
    if (getConstantIntValue(loop.getLowerBound()).value_or(0) != 0)
      continue;
    Dependents varying(loop, loop.getInductionVar());
    SmallVector<tile::LoadOp> loads;
    int64_t bytes = 0;
    for (auto load : loop.getOps<tile::LoadOp>())
      if (varying.reach(load) && !load.getPad() && isWorthARing(load) &&
          !Access(load).getAddress().getDefiningOp<tile::ViewOp>()) {
        loads.push_back(load);
        bytes += tile::getTileBytes(load.getType());
      }
    if (bytes >= leastBytes && (loop.getNumResults() != 0 || !chosen.empty())) {
      chosen.append(loads);
      total += bytes;
    }
  }
  // The largest tile may need a buffer too.
  return 2 * total + largest <= target.sharedBytes * 3 / 4
             ? chosen
             : SmallVector<tile::LoadOp>();
}

bool policy::hasPrefetch(tile::GridOp grid) {
  return hasOp(grid, [](Operation *op) {
    return isa<tile::LoadOp>(op) && op->hasAttr(cta::attr::prefetch);
  });
}

tile::Schedule policy::chooseWarps(tile::GridOp grid) {
  SmallVector<tile::DotOp> dots;
  grid.walk([&](tile::DotOp dot) { dots.push_back(dot); });
  auto schedule = tile::Schedule::of(grid.getScheduleAttr());
  if (!schedule.pingpong)
    schedule.pingpong = choosePingpong(grid, dots, schedule, Target::of(grid));
  // A block with no producer has nothing to overlap between its tiles.
  if (!dots.empty() || hasPrefetch(grid) || schedule.dynamic == true)
    schedule.persistent = schedule.persistent.value_or(true);
  schedule.dynamic = schedule.dynamic.value_or(false);
  if (!schedule.warpgroups)
    schedule.warpgroups = chooseWarpgroups(grid, dots, schedule);
  if (!dots.empty() && !schedule.occupancy)
    schedule.occupancy = 1;
  // L2 keeps up with tiles of the usual sizes, and blocks that share loads wait
  // for each other, so a cluster has to be asked for.
  schedule.cluster.resize(grid.getSteps().size(), 1);
  return schedule;
}

/// The result of a swapped dot is cut along its rows.
static int64_t getChunkedExtent(RankedTensorType tile) {
  std::optional<Division> division = cta::findDivision(tile);
  return tile.getDimSize(division && division->isSwapped ? 0 : 1);
}

/// Narrower chunks are for the blocks of a split to share, and for when
/// registers are short: beside a very large accumulator, for a long formula,
/// when each element of a direct access needs an address, or when a reduction
/// shares its chunks with several stores.
int64_t policy::chooseChunk(tile::GridOp grid, ArrayRef<EpilogueRoot> roots) {
  constexpr int64_t unit = Target::mmaColumnUnit;
  bool isDirect = llvm::any_of(Access::collect(grid), [](const Access &access) {
    return cta::hasLayout(access.getType()) &&
           access.getType().getShape().back() >= unit &&
           access.findAddressObstacle();
  });
  bool isLong = hasOp(grid, isHeavy);
  int64_t sharers =
      std::min(cta::getSchedule(grid).split, cta::CombineOp::mostOwners);
  int64_t chunk = defaultChunk, roomy = getRoomyAccumulator(Target::of(grid));
  for (const EpilogueRoot &root : roots) {
    const Layout &layout = cta::getLayout(root.tile);
    bool isLarge = layout.count(Digit::Register) > roomy;
    int64_t columns =
        defaultChunk >> (int(isDirect) + int(isLarge) + int(isLong));
    // A reduction keeps its chunks at full height.
    if (root.reduces && (isDirect || isLarge || root.neighbours > 2))
      columns /=
          std::max<int64_t>(layout.dropAxis(1).count(Digit::Register) / 2, 1);
    while (!root.reduces && columns > leastSharedChunk &&
           llvm::divideCeilSigned(getChunkedExtent(root.tile), columns) <
               sharers)
      columns /= 2;
    chunk = std::min(chunk, std::max<int64_t>(columns / unit, 1) * unit);
  }
  return chunk;
}

/// Whether the grid's axis before the last is a batch, whose grid points have
/// no operands in common. Bands would then only keep apart those that do.
static bool sharesOnlyAlongLastAxis(tile::GridOp grid) {
  Value batch = grid.getBody()->getArguments().take_back(2)[0];
  bool fills = false, shares = false;
  grid.walk([&](cta::FillOp fill) {
    fills = true;
    shares |= !llvm::is_contained(fill->getOperands(), batch);
  });
  return fills && !shares && grid.getSteps().take_back(2)[0] == 1;
}

void policy::chooseOrder(tile::GridOp grid, bool hostKnowsWork,
                         tile::Schedule &schedule) {
  // Blocks that start as others end share the memory's bandwidth best. But each
  // needs room in the workspace for the descriptors that it makes.
  bool makesDescriptors = false;
  grid.walk([&](cta::TmaStoreOp store) {
    makesDescriptors |=
        isa_and_present<tile::ViewOp>(store.getTensor().getDefiningOp());
  });
  schedule.persistent =
      schedule.persistent.value_or(!hostKnowsWork || makesDescriptors);
  if (size_t rank = grid.getSteps().size(); !schedule.swizzle && rank > 1)
    schedule.swizzle = sharesOnlyAlongLastAxis(grid)
                           ? 1
                           : llvm::divideCeilSigned(defaultBandTiles,
                                                    schedule.cluster[rank - 2]);
}

/// The later a block claims a tile, the more even the load. A loop of dots is
/// long enough to hide one claim, but each of two teams needs its own.
int64_t policy::chooseQueueDepth(tile::GridOp grid,
                                 const tile::Schedule &schedule) {
  bool isLong = false;
  grid.walk(
      [&](cta::MmaOp mma) { isLong |= isa<scf::ForOp>(mma->getParentOp()); });
  return isLong && schedule.getTeams() == 1 ? 1 : 2;
}

/// TMA takes four times as long to pad a line as to fetch one. That sets the
/// pace where every trip of a loop of dots meets the same edge. A producer that
/// also searches for its tile has no registers to avoid it.
bool policy::avoidsPadding(cta::FillOp fill, cta::TmaBox box) {
  auto kernel = fill->getParentOfType<tile::KernelOp>();
  unsigned lines = 1 - fill.getBuffer().getType().getContiguous();
  return box.lines > fewPaddedLines && kernel->hasAttr(cta::attr::work) &&
         fill->getParentOfType<scf::ForOp>().isDefinedOutsideOfLoop(
             fill.getOffsets().take_back(2)[lines]) &&
         contains<cta::MmaOp>(kernel);
}
