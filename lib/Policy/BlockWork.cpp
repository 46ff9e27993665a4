//===- BlockWork.cpp - What one block does for a grid point ---------------===//

#include "tilewright/Policy/BlockWork.h"

#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Analysis/Registers.h"
#include "tilewright/Policy/Defaults.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;

static bool hasTiles(scf::ForOp loop) {
  return hasOp(loop,
               [](Operation *op) { return bool(tile::findTileType(op)); });
}

static double getBytes(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return double(tile ? tile.getNumElements() : 1) *
         tile::getElementBytes(getElementTypeOrSelf(type));
}

static bool hasLoop(Region &region) {
  return llvm::any_of(region.getOps<scf::ForOp>(), hasTiles);
}

/// How often `region` runs for each time that its op does.
static double countRuns(Region &region) {
  Operation *op = region.getParentOp();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return Count::of(loop).getTypical();
  if (!isa<scf::IfOp>(op))
    return 1;
  if (!hasLoop(region))
    return 0.5;
  // A loop in a branch beside the main loops is taken for a rare way out.
  if (hasLoop(*op->getParentRegion()))
    return 0;
  return 1 / double(llvm::count_if(op->getRegions(), hasLoop));
}

/// The instructions that `op` takes for each element.
static double countInstructions(Operation *op, bool feedsDot) {
  constexpr double exact = 24, slow = 4, widening = 2, paired = 0.5;
  // Each element takes a branch, and a zero, as padding is, takes a call.
  if (auto division = dyn_cast<arith::DivFOp>(op);
      division && division.getFastmath() == arith::FastMathFlags::none)
    return exact;
  if (isa<arith::DivFOp, math::ExpOp, math::Exp2Op, math::LogOp, math::Log2Op,
          math::TanhOp, math::ErfOp>(op))
    return slow;
  if (!feedsDot)
    return 1;
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return widening;
  // Shifts and masks mostly become part of that.
  Type element = getElementTypeOrSelf(op->getResult(0));
  return element.isInteger()                   ? 0
         : tile::getElementBytes(element) == 2 ? paired
                                               : 1;
}

/// A thread that holds a whole square, as wide as its accesses, turns that for
/// nothing. Otherwise the elements move one by one.
static double countTransposing(RankedTensorType tile, int64_t threads) {
  constexpr double oneByOne = 64;
  int64_t side =
      Target::unitBytes /
      std::max<int64_t>(tile::getElementBytes(tile.getElementType()), 2);
  return tile.getNumElements() < side * side * threads
             ? oneByOne * double(tile.getNumElements())
             : 0;
}

namespace {
class Counter {
public:
  Counter(tile::GridOp grid, BlockWork &work);

  /// Adds `runs` runs of `op`.
  void add(Tally &tally, Operation *op, double runs);

  Operands operands;
  /// Each loop over tiles, and its trips in a typical work item.
  llvm::MapVector<Operation *, double> loops;
  double mainTrips = 1;
  int64_t threads;

private:
  void findLoops(Region &region, double runs);
  void addLoad(Tally &tally, const Access &load, double weight);
  void addReduction(Tally &tally, tile::ReduceOp op, double weight) const;

  BlockWork &work;
  /// What depends on the grid's last index, and on the one before it.
  SmallVector<Dependents, 2> ofIndex;
  /// The loops, or the grid, whose stall or whose rings' turn is counted.
  DenseSet<Operation *> stalling, turning;
  /// The loop that first reads each tensor.
  DenseMap<unsigned, Operation *> readers;
};
} // namespace

Counter::Counter(tile::GridOp grid, BlockWork &work)
    : operands(grid),
      threads(cta::getSchedule(grid).warpgroups * threadsPerGroup), work(work) {
  for (Value index : llvm::reverse(grid.getBody()->getArguments().take_back(2)))
    ofIndex.emplace_back(grid, index);
  findLoops(grid.getRegion(), 1);
}

void Counter::findLoops(Region &region, double runs) {
  for (Operation &op : region.getOps()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (loop && !hasTiles(loop))
      continue;
    for (Region &inner : op.getRegions())
      if (double times = runs * countRuns(inner); times > 0) {
        if (loop)
          loops[loop] = times;
        findLoops(inner, times);
      }
  }
}

static void addDot(Tally &tally, tile::DotOp dot, double weight) {
  Division division = policy::divide(dot);
  bool hasWgmma = Target::of(dot).hasWgmma;
  bool isHeld = cta::getHeldSide(dot).has_value();
  auto columns = double(division.getColumns());
  double instructions =
      weight * getBytes(dot.getLhs().getType()) *
      double(division.getRows() * division.across) /
      double(division.shape[0] * Target::mmaDepthBytes * Target::mmaRows);
  tally.mmaStarts += instructions;
  tally.heldStarts += isHeld ? instructions : 0;
  // What Hopper's mma.sync makes of the rate of its wgmma.
  constexpr double syncRate = 0.6;
  double passes = !needsFullF32(dot) ? 1 : hasWgmma ? 3 / syncRate : 3;
  tally.mmaClocks += passes * instructions * columns / 2;
  // With mma.sync, each warp reads the right operand for itself, but only once
  // for all its rows.
  double reads = hasWgmma
                     ? 1
                     : double(division.down * warpsPerGroup * Target::mmaRows) /
                           double(division.getRows());
  tally.sharedLines += instructions * (Target::mmaRows + reads * columns) / 4;
}

static constexpr int64_t lineBytes = 128;

/// The bytes of `access` that lie together.
static int64_t getRunBytes(const Access &access) {
  RankedTensorType type = access.getType();
  std::optional<unsigned> axis = access.getContiguousAxis();
  return (axis ? type.getDimSize(*axis) : 1) *
         tile::getElementBytes(type.getElementType());
}

static cta::SmemType getBufferType(const Access &load) {
  return load.getBufferType(load.getContiguousAxis().value_or(0));
}

static double countLines(const Access &access) {
  return getBytes(access.getType()) /
         double(std::min(getRunBytes(access), lineBytes));
}

namespace {
enum class Path : uint8_t { Direct, Ring, ByThreads };
} // namespace

/// A guess at what cta-route-loads will choose.
static Path guessPath(const Access &load, const Operands &operands) {
  Operation *op = load.getOperation();
  if (auto gather = dyn_cast<tile::GatherOp>(op))
    return operands.feedsDot(gather) && !gather.getPad() ? Path::Ring
                                                         : Path::Direct;
  auto plain = dyn_cast<tile::LoadOp>(op);
  if (!plain || plain.getPad() ||
      (operands.getAll().empty() && !op->hasAttr(cta::attr::prefetch)))
    return Path::Direct;
  const Operand *operand = operands.find(plain);
  if (!operand)
    return load.findAsyncObstacle() ? Path::Direct : Path::Ring;
  return !load.findAsyncObstacle() &&
                 policy::canLieAlong(*operand,
                                     load.getContiguousAxis().value_or(0))
             ? Path::Ring
             : Path::ByThreads;
}

void Counter::addLoad(Tally &tally, const Access &load, double weight) {
  Operation *op = load.getOperation();
  RankedTensorType type = load.getType();
  double bytes = weight * getBytes(type);
  tally.loaded += bytes;
  double streamed = ofIndex[0].reach(op) ? bytes : 0;
  tally.streamed += streamed;
  Operation *loop = op->getParentOfType<LoopLikeOpInterface>();
  Path path = guessPath(load, operands);
  if (path != Path::Direct) {
    // A buffer has whole groups of lines, as a dot's operands do anyway.
    tally.ringed +=
        work.hasDot ? bytes : weight * double(getBufferType(load).getBytes());
    tally.turns += turning.insert(loop).second ? weight : 0;
    work.gathers |= load.isIndexed();
  } else if (type.getRank() > int(work.hasDot) &&
             isa<ShapedType>(load.getValue().getType()) &&
             stalling.insert(loop).second) {
    // Loads that stand together wait together, and a dot hides a vector's.
    tally.stalls += weight;
  }
  if (!isa<tile::LoadOp>(op))
    return;
  if (&tally == &work.trip &&
      readers.try_emplace(load.getTensor().index, loop).first->second != loop)
    work.reread += bytes;
  for (auto [common, dependents] :
       llvm::zip(llvm::reverse(tally.common), ofIndex))
    common +=
        operands.find(load.getValue()) && !dependents.reach(op) ? bytes : 0;
  int64_t length = getRunBytes(load);
  tally.runs += type.getRank() == 2 ? streamed / double(length) : 0;
  if (path == Path::ByThreads)
    tally.copied += weight * countLines(load);
  if (path != Path::Ring)
    return;
  // An operand lies in whole panels, however narrow that makes them.
  int64_t panel = operands.find(load.getValue())
                      ? getBufferType(load).getSwizzle()
                      : lineBytes;
  tally.boxes +=
      weight *
      double(type.getRank() == 1 ? 1 : llvm::divideCeilSigned(length, panel));
}

/// With no dot, threads lie along the last axis, with 16 bytes each.
void Counter::addReduction(Tally &tally, tile::ReduceOp op,
                           double weight) const {
  if (work.hasDot) {
    auto result = dyn_cast<RankedTensorType>(op.getType());
    if (work.isSwapped && result)
      tally.exchanged += weight * double(result.getNumElements());
    return;
  }
  auto tile = cast<RankedTensorType>(op->getOperand(0).getType());
  int64_t along = std::clamp<int64_t>(tile.getShape().back() / 8, 1, threads);
  int64_t rows = tile.getNumElements() / tile.getShape().back();
  tally.reductions += weight;
  tally.exchanged +=
      weight * double(std::max<int64_t>(rows * along / threads, 1));
}

void Counter::add(Tally &tally, Operation *op, double runs) {
  double weight = &tally == &work.trip ? runs / mainTrips : runs;
  if (isa<scf::ForOp>(op)) {
    if (auto *loop = loops.find(op); loop != loops.end()) {
      work.trip.passes += loop->second / mainTrips;
      for (Operation &inner : op->getRegion(0).getOps())
        add(work.trip, &inner, loop->second);
    }
    return;
  }
  for (Region &region : op->getRegions())
    if (double times = runs * countRuns(region); times > 0)
      for (Operation &inner : region.getOps())
        add(tally, &inner, times);
  if (auto dot = dyn_cast<tile::DotOp>(op))
    return addDot(tally, dot, weight);
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    addReduction(tally, reduce, weight);
  if (auto transpose = dyn_cast<tile::TransposeOp>(op);
      transpose && !work.hasDot)
    tally.elementOps += weight * countTransposing(transpose.getType(), threads);
  if (std::optional<Access> access = Access::of(op)) {
    tally.lines += weight * countLines(*access);
    if (!access->isStore())
      return addLoad(tally, *access, weight);
    double bytes = weight * getBytes(access->getType());
    tally.stored += bytes;
    if (!work.hasDot && access->getType().getRank() == 2)
      tally.runs += bytes / double(getRunBytes(*access));
    tally.scattered += access->isIndexed() ? bytes : 0;
  } else if ((tile::isElementwise(op) || isa<tile::ReduceOp>(op)) &&
             op->getNumOperands() != 0) {
    if (auto tile =
            dyn_cast<RankedTensorType>(op->getOperands().back().getType()))
      tally.elementOps +=
          weight *
          double(std::max(tile.getNumElements(), work.hasDot ? 0 : threads)) *
          countInstructions(op, operands.feedsDot(op->getResult(0)));
  }
}

/// A guess at what cta-share-epilogue will find after the last loop.
static int64_t countSharers(scf::ForOp loop) {
  for (Operation *op = loop; (op = op->getNextNode());)
    if (contains<tile::ReduceOp, tile::TransposeOp, tile::ReshapeOp,
                 tile::DotOp>(op))
      return 1;
  int64_t extent = 0;
  loop.walk(
      [&](tile::DotOp dot) { extent = policy::divide(dot).getColumns(); });
  return std::clamp<int64_t>(extent / policy::leastSharedChunk, 1,
                             cta::CombineOp::mostOwners);
}

BlockWork BlockWork::of(tile::KernelOp kernel) {
  tile::GridOp grid = kernel.getGrid();
  BlockWork work;
  work.grid = Count::of(grid);
  grid.walk([&](tile::DotOp dot) {
    work.hasDot = true;
    work.isSwapped |= policy::divide(dot).isSwapped;
  });

  Counter counter(grid, work);
  std::pair<bool, double> most;
  for (auto [loop, trips] : counter.loops) {
    Count count = Count::of(cast<scf::ForOp>(loop));
    if (std::pair rank(count.dim.has_value(), trips); rank > most)
      std::tie(most, work.trips) = std::pair(rank, count);
  }
  counter.mainTrips = work.trips.getTypical();
  work.rest.passes = 1;
  for (Operation &op : *grid.getBody())
    counter.add(work.rest, &op, 1);
  if (!work.hasDot)
    work.registers = Registers(grid, counter.threads).countMost();
  else if (work.trip.copied > 0)
    work.registers = Registers(grid, counter.threads).countAtDots();
  grid.walk([&](tile::DotOp dot) {
    if (!isa<scf::ForOp>(dot->getParentOp()))
      return;
    if (Target::of(dot).hasWgmma) {
      work.usesResults |= !llvm::all_of(
          dot->getUsers(), llvm::IsaPred<scf::YieldOp, tile::DotOp>);
      work.waitsEachTrip |= work.usesResults || cta::getHeldSide(dot);
    }
    for (const Operand &operand : Operand::of(dot))
      work.meetsEachTrip |= counter.operands.isComputed(operand) &&
                            cta::getHeldSide(dot) != operand.side;
  });
  for (auto loop : grid.getBody()->getOps<scf::ForOp>()) {
    if (!counter.loops.contains(loop) || loop->hasAttr(cta::attr::internal))
      continue;
    for (Type type : loop.getResultTypes())
      work.carried.push_back(int64_t(getBytes(type)));
    work.sharers = countSharers(loop);
  }
  return work;
}
