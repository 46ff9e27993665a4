//===- BlockWork.cpp - What one block does for a grid point ---------------===//

#include "tilewright/Policy/BlockWork.h"

#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Defaults.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Target/Target.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilewright;

int64_t Count::evaluate(ArrayRef<int64_t> dims) const {
  return llvm::divideCeilSigned((dim ? dims[*dim] : constant) +
                                    (groups ? dims[*groups] * padding : 0),
                                step);
}

static std::optional<Count> getCount(Value bound, int64_t step,
                                     tile::KernelOp kernel) {
  // A loop that some grid points skip is taken to run.
  if (auto select = bound.getDefiningOp<arith::SelectOp>())
    bound =
        isConstantIntValue(select.getFalseValue(), 0)  ? select.getTrueValue()
        : isConstantIntValue(select.getTrueValue(), 0) ? select.getFalseValue()
                                                       : bound;
  AffineExpr size = getHostSize(bound, kernel);
  if (!size || !llvm::isInt<32>(step))
    return std::nullopt;
  if (auto dim = dyn_cast<AffineSymbolExpr>(size))
    return Count{dim.getPosition(), 0, step};
  return Count{std::nullopt, cast<AffineConstantExpr>(size).getValue(), step};
}

/// For an index whose bounds only the kernel knows: the tiles that cover an
/// axis along which it moves a load. If it also picks among a tensor's
/// matrices, each of those has rows of its own, and so wastes half a tile.
static std::optional<Count> guessCount(Operation *loop, Value index,
                                       int64_t step) {
  Dependents moved(loop, index);
  std::optional<Count> count;
  std::optional<unsigned> groups;
  loop->walk([&](tile::LoadOp op) {
    Access load(op);
    ArrayRef<int64_t> tile = load.getType().getShape();
    ArrayRef<AffineExpr> sizes =
        load.getTensor().declaration.getShape().getValue().getResults();
    size_t leading = sizes.size() - tile.size();
    for (auto [axis, size, offset] :
         llvm::enumerate(sizes, load.getOffsets())) {
      auto dim = dyn_cast<AffineSymbolExpr>(size);
      if (!dim || !moved.contains(offset))
        continue;
      if (axis < leading)
        groups = dim.getPosition();
      else if (!count && tile[axis - leading] == step)
        count = Count{dim.getPosition(), 0, step};
    }
  });
  if (count && groups && isa<tile::GridOp>(loop))
    std::tie(count->groups, count->padding) = std::pair(groups, step / 2);
  return count;
}

static std::optional<Count> countTrips(scf::ForOp loop, tile::KernelOp kernel) {
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  if (!step || !llvm::isInt<31>(*step) ||
      !isConstantIntValue(loop.getLowerBound(), 0))
    return std::nullopt;
  if (std::optional<Count> known =
          getCount(loop.getUpperBound(), *step, kernel))
    return known;
  // A loop that ends early, as under a causal mask, goes half way on average.
  std::optional<Count> whole = guessCount(loop, loop.getInductionVar(), *step);
  return whole ? std::optional(whole->dividedBy(2)) : std::nullopt;
}

static bool hasTiles(scf::ForOp loop) {
  return loop
      .walk([](Operation *op) {
        return tile::findTileType(op) ? WalkResult::interrupt()
                                      : WalkResult::advance();
      })
      .wasInterrupted();
}

static double getBytes(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return double(tile ? tile.getNumElements() : 1) *
         tile::getElementBytes(getElementTypeOrSelf(type));
}

/// A loop in a branch beside the main loops is taken for a rare way out.
static bool isRare(Region &arm) {
  return isa<scf::IfOp>(arm.getParentOp()) &&
         isa<tile::GridOp>(arm.getParentOp()->getParentOp()) &&
         !arm.getOps<scf::ForOp>().empty();
}

/// The instructions that `op` takes for each element.
static double countInstructions(Operation *op, bool feedsDot) {
  constexpr double slow = 4, widening = 2, paired = 0.5;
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

namespace {
class Counter {
public:
  explicit Counter(tile::GridOp grid) : operands(grid) {
    for (Value index :
         llvm::reverse(grid.getBody()->getArguments().take_back(2)))
      ofIndex.emplace_back(grid, index);
  }

  /// Either arm of a branch counts half, unless it is rare.
  void add(Tally &tally, Operation *op, double weight = 1) const;

  Operands operands;

private:
  void addLoad(Tally &tally, const Access &load, double weight) const;

  /// What depends on the grid's last index, and on the one before it.
  SmallVector<Dependents, 2> ofIndex;
};
} // namespace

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

void Counter::addLoad(Tally &tally, const Access &load, double weight) const {
  Operation *op = load.getOperation();
  RankedTensorType type = load.getType();
  double bytes = weight * getBytes(type);
  tally.loaded += bytes;
  double streamed = ofIndex[0].reach(op) ? bytes : 0;
  tally.streamed += streamed;
  if (!isa<tile::LoadOp>(op))
    return;
  for (auto [common, dependents] :
       llvm::zip(llvm::reverse(tally.common), ofIndex))
    common +=
        operands.find(load.getValue()) && !dependents.reach(op) ? bytes : 0;
  constexpr int64_t lineBytes = 128;
  int64_t length = type.getDimSize(load.getContiguousAxis().value_or(0)) *
                   tile::getElementBytes(type.getElementType());
  tally.runs += type.getRank() == 2 ? streamed / double(length) : 0;
  // An operand lies in whole panels, however narrow that makes them.
  int64_t panel =
      operands.find(load.getValue())
          ? cta::SmemType::get(type.getShape(), type.getElementType(),
                               load.getContiguousAxis().value_or(0))
                .getSwizzle()
          : lineBytes;
  tally.boxes +=
      weight *
      double(type.getRank() == 1 ? 1 : llvm::divideCeilSigned(length, panel));
}

void Counter::add(Tally &tally, Operation *op, double weight) const {
  for (Region &region : op->getRegions())
    if (!isRare(region))
      for (Operation &inner : region.getOps())
        add(tally, &inner, isa<scf::IfOp>(op) ? weight / 2 : weight);
  if (auto dot = dyn_cast<tile::DotOp>(op))
    return addDot(tally, dot, weight);
  if (std::optional<Access> access = Access::of(op)) {
    // No copy engine scatters, so the threads take this much longer.
    constexpr double scattered = 2.5;
    if (access->isStore())
      tally.stored += weight * getBytes(access->getType()) *
                      (access->isIndexed() ? scattered : 1);
    else
      addLoad(tally, *access, weight);
  } else if ((tile::isElementwise(op) || isa<tile::ReduceOp>(op)) &&
             op->getNumOperands() != 0) {
    if (auto tile =
            dyn_cast<RankedTensorType>(op->getOperands().back().getType()))
      tally.elementOps +=
          weight * double(tile.getNumElements()) *
          countInstructions(op, operands.feedsDot(op->getResult(0)));
  }
}

/// Whether the producer can fetch the load with an asynchronous copy.
static bool isFetchedAhead(tile::LoadOp load, const Operands &operands) {
  Access access(load);
  if (access.findAsyncObstacle() || load.getPad())
    return false;
  if (operands.getAll().empty())
    return load->hasAttr(cta::attr::prefetch);
  const Operand *operand = operands.find(load);
  return !operand ||
         policy::canLieAlong(*operand, access.getContiguousAxis().value_or(0));
}

/// The bytes of one trip that an earlier loop has already read.
static double countRereads(ArrayRef<scf::ForOp> loops) {
  DenseSet<unsigned> earlier;
  double bytes = 0;
  for (scf::ForOp loop : loops) {
    SmallVector<unsigned> own;
    loop.walk([&](tile::LoadOp load) {
      own.push_back(Access(load).getTensor().index);
      bytes += earlier.contains(own.back()) ? getBytes(load.getType()) : 0;
    });
    earlier.insert_range(own);
  }
  return bytes;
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

std::optional<BlockWork> BlockWork::of(tile::KernelOp kernel) {
  tile::GridOp grid = *kernel.getBody()->getOps<tile::GridOp>().begin();
  BlockWork work;
  for (auto [bound, step, index] : llvm::zip(grid.getBounds(), grid.getSteps(),
                                             grid.getBody()->getArguments())) {
    std::optional<Count> count = getCount(bound, step, kernel);
    if (!count && step > 1)
      count = guessCount(grid, index, step);
    if (!count)
      return std::nullopt;
    work.grid.push_back(*count);
  }

  // Every usual loop has to be at the top of the grid's body, and equally long.
  SmallVector<scf::ForOp> loops;
  Counter counter(grid);
  bool isKnown = true, loads = false;
  grid.walk([&](scf::ForOp loop) {
    if (isRare(*loop->getParentRegion()) ||
        loop->hasAttr(cta::attr::internal) || !hasTiles(loop))
      return;
    std::optional<Count> trips = countTrips(loop, kernel);
    isKnown &= trips && loop->getParentOp() == grid &&
               (loops.empty() || *trips == work.trips);
    work.trips = trips.value_or(Count());
    loops.push_back(loop);
    loop.walk([&](tile::LoadOp load) {
      loads = true;
      isKnown &= load.getType().getRank() == 1 ||
                 isFetchedAhead(load, counter.operands);
    });
  });
  if (!isKnown || !loads)
    return std::nullopt;

  for (Operation &op : *grid.getBody())
    counter.add(llvm::is_contained(loops, &op) ? work.trip : work.rest, &op);
  grid.walk([&](tile::DotOp dot) {
    work.isSwapped |= policy::divide(dot).isSwapped;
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
  for (scf::ForOp loop : loops)
    for (Type type : loop.getResultTypes())
      work.carried += getBytes(type);
  work.loops = double(loops.size());
  work.sharers = countSharers(loops.back());
  work.reread = countRereads(loops);
  return work;
}
