//===- IssueMma.cpp - Turn dots into asynchronous MMAs --------------------===//
// Expects: buffered loads are read from their slots, and each ring has one
// cta.wait.
// Ensures: each dot is one or more cta.mma, with a cta.mma_wait before the
// first use of its result. Each slot is released once, when nothing can still
// be reading it. Warpgroups take turns where that pays.
//===----------------------------------------------------------------------===//

#include "DeadCode.h"
#include "MmaOrder.h"
#include "Rewrite.h"
#include "Slots.h"
#include "WindowBuilder.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Policy/Overlap.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_ISSUEMMAPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct IssueMmaPass : tilewright::impl::IssueMmaPassBase<IssueMmaPass> {
  void runOnOperation() override;
};
} // namespace

namespace {
/// An operand as an MMA takes it: a tile, or the block of a buffer at `corner`.
struct Placed {
  Value value;
  Position corner = {0, 0};
};
} // namespace

/// Where in a slot the source of `operand` lies, if it can be taken from there.
static std::optional<Placed> findInSlot(const Operand &operand) {
  auto read = operand.source.getDefiningOp<cta::ReadOp>();
  auto buffer =
      read ? read.getBuffer().getDefiningOp<cta::BufferOp>() : cta::BufferOp();
  if (!buffer ||
      !policy::canLieAlong(operand, buffer.getType().getContiguous()))
    return std::nullopt;
  // One instruction's depth cannot span two panels.
  if (buffer.getType().getContiguous() == operand.getDepthAxis() &&
      buffer.getType().getSwizzle() < Target::mmaDepthBytes)
    return std::nullopt;
  if (read.getOffsets().empty())
    return Placed{buffer};
  if (read.getSteps() != ArrayRef<int64_t>{1, 1} ||
      !cta::isCorner(buffer.getType(), read.getOffsets()))
    return std::nullopt;
  return Placed{buffer, Position(read.getOffsets())};
}

/// A buffer to which threads write the source of `operand`.
static Value writeToBuffer(const Operand &operand) {
  TypedValue<RankedTensorType> tile = operand.source;
  const Layout &layout = cta::getLayout(tile.getType());
  unsigned depth = operand.getDepthAxis(), other = 1 - depth;
  bool across = policy::canLieAlong(operand, other) &&
                layout.getRun(other) > layout.getRun(depth);
  unsigned contiguous = across ? other : depth;
  for (Operation *user : tile.getUsers())
    if (auto write = dyn_cast<cta::WriteOp>(user);
        write && write.getOffsets().empty() &&
        write.getBuffer().getType().getContiguous() == contiguous)
      return write.getBuffer();
  // A tile from outside a loop is written once, out there.
  OpBuilder builder(tile.getContext());
  builder.setInsertionPointAfterValue(tile);
  // An MMA that takes it from registers can run meanwhile.
  for (Operation *user : tile.getUsers())
    if (isa<cta::MmaOp>(user) && user->getBlock() == tile.getParentBlock() &&
        precedes(user, operand.dot))
      builder.setInsertionPointAfter(user);
  Location location = operand.dot->getLoc();
  Value buffer =
      createBuffer(tile, location, tile.getType().getShape(), contiguous);
  // Slower warps may still be reading what the buffer held last time.
  cta::BarrierOp::create(builder, location);
  cta::WriteOp::create(builder, location, tile, buffer);
  cta::FenceOp::create(builder, location);
  cta::BarrierOp::create(builder, location);
  return buffer;
}

static Placed placeInBuffer(const Operand &operand) {
  std::optional<Placed> found = findInSlot(operand);
  Placed placed = found ? *found : Placed{writeToBuffer(operand)};
  if (!operand.isTransposed)
    return placed;
  OpBuilder builder(operand.dot);
  return {
      cta::TransposeOp::create(builder, placed.value.getLoc(), placed.value),
      {placed.corner[1], placed.corner[0]}};
}

static Placed place(const Operand &operand) {
  if (operand.canStayInRegisters() && !findInSlot(operand))
    return {operand.dot->getOperand(operand.side)};
  return placeInBuffer(operand);
}

static cta::Precision choosePrecision(tile::DotOp dot) {
  if (needsFullF32(dot))
    return cta::Precision::Split;
  auto isReady = [](const Operand &operand) {
    std::optional<Placed> found = findInSlot(operand);
    return !operand.source.getType().getElementType().isF32() ||
           (found && found->value.getDefiningOp<cta::BufferOp>().getRounded());
  };
  return llvm::all_of(Operand::of(dot), isReady) ? cta::Precision::AsIs
                                                 : cta::Precision::Round;
}

/// Starts one window of the product, over all of K unless a `depth` is given.
/// Until the waits are placed, a cast keeps the types right.
static Value startMma(OpBuilder &builder, tile::DotOp dot, Placed lhs,
                      Placed rhs, const Window &window, Value acc,
                      int64_t depth = 0) {
  Type type = getWindowType(dot, window);
  auto mma = cta::MmaOp::create(
      builder, dot.getLoc(), cta::PendingType::get(type), lhs.value, rhs.value,
      acc, ArrayRef<int64_t>(), ArrayRef<int64_t>(), IntegerAttr());
  mma.setPrecision(choosePrecision(dot));
  lhs.corner[0] += window.offsets[0];
  rhs.corner[1] += window.offsets[1];
  if (lhs.corner != Position(2))
    mma.setLhsCorner(lhs.corner);
  if (rhs.corner != Position(2))
    mma.setRhsCorner(rhs.corner);
  depth = depth ? depth : dot.getLhs().getType().getDimSize(1);
  for (unsigned side : {0, 1})
    if (auto buffer = dyn_cast<cta::SmemType>(mma.getOperand(side).getType());
        buffer && buffer.getShape()[1 - side] != depth)
      mma.setDepth(depth);
  return UnrealizedConversionCastOp::create(builder, dot.getLoc(), type,
                                            mma.getResult())
      .getResult(0);
}

/// If the left operand of `dot` lies in a slot from outside its loop, and is
/// worth `spare` registers, reads it once before the loop. Otherwise null.
static Value readBeforeLoop(tile::DotOp dot, const tile::Schedule &schedule,
                            const Registers &registers, int64_t &spare) {
  Operand left(dot, 0);
  auto read = left.source.getDefiningOp<cta::ReadOp>();
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  std::optional<Layout> layout = left.getRegisterLayout();
  // A right operand that threads compute needs the registers more.
  if (!read || !loop || !layout || left.isTransposed ||
      !Operand(dot, 1).source.getDefiningOp<cta::ReadOp>() ||
      !policy::keepsLeftInRegisters(dot) ||
      !loop.isDefinedOutsideOfLoop(read.getBuffer()))
    return {};
  Type type = cta::withLayout(read.getType(), *layout);
  if (registers.count(type) > spare ||
      !policy::fitsAtLaunch(policy::divide(dot).getColumns(), schedule,
                            Target::of(dot)))
    return {};
  spare -= registers.count(type);
  OpBuilder builder(loop);
  return cta::ReadOp::create(builder, read.getLoc(), type, read.getBuffer(),
                             read.getOffsets(), read.getSteps());
}

/// `left` is the left operand if it has been read already, or null.
static void issueWhole(tile::DotOp dot, Value left) {
  Placed lhs = left ? Placed{left} : place(Operand(dot, 0));
  Placed rhs = place(Operand(dot, 1));
  IRRewriter builder(dot);
  Window whole = {{0, 0}, Position(dot.getType().getShape())};
  builder.replaceOp(dot,
                    startMma(builder, dot, lhs, rhs, whole,
                             startsFromZero(dot) ? Value() : dot.getAcc()));
}

static bool canTakeSteps(tile::DotOp dot, int64_t steps) {
  Operand held(dot, *cta::getHeldSide(dot));
  Window window = {{0, 0}, Position(held.source.getType().getShape())};
  window.sizes[held.getDepthAxis()] /= steps;
  return held.canStayInRegisters() && getWindowType(held.source, window);
}

static bool isArithmetic(Operation *op, const Window *) {
  return !isa<tile::AccessOpInterface>(op) && op->getNumRegions() == 0;
}

/// Each step takes its part of K, and computes its own part of the operand that
/// is held in registers.
static void issueInSteps(tile::DotOp dot, int64_t steps) {
  Operand held(dot, *cta::getHeldSide(dot));
  Placed whole = placeInBuffer(Operand(dot, 1 - held.side));
  WindowBuilder windows(dot, isArithmetic);
  IRRewriter builder(dot);
  Value sum = startsFromZero(dot) ? Value() : dot.getAcc();
  Window window = {{0, 0}, Position(held.source.getType().getShape())};
  int64_t depth = window.sizes[held.getDepthAxis()] /= steps;
  for (int64_t k = 0; k < steps * depth; k += depth) {
    window.offsets[held.getDepthAxis()] = k;
    std::array<Placed, 2> placed = {whole, whole};
    placed[1 - held.side].corner[held.side] += k;
    placed[held.side] = {windows.get(held.source, window)};
    if (held.isTransposed) {
      Value &part = placed[held.side].value;
      Type type = cta::withLayout(
          held.source.getType().clone({window.sizes[1], window.sizes[0]}),
          cta::getLayout(part.getType()).transpose());
      part = tile::TransposeOp::create(builder, dot.getLoc(), type, part);
    }
    sum = startMma(builder, dot, placed[0], placed[1],
                   {{0, 0}, Position(dot.getType().getShape())}, sum, depth);
  }
  builder.replaceOp(dot, sum);
}

/// Each part of the product is added to its part of the sum before the next one
/// starts.
static void issueInParts(tile::DotOp dot, const Position &part) {
  Value sum = policy::findScaledSum(dot);
  Placed lhs = placeInBuffer(Operand(dot, 0));
  Placed rhs = placeInBuffer(Operand(dot, 1));
  WindowBuilder windows(sum.getDefiningOp(), isArithmetic);
  OpBuilder builder(sum.getDefiningOp());
  auto join = [&](ArrayRef<Value> parts, unsigned axis,
                  const Window &window) -> Value {
    return parts.size() == 1
               ? parts[0]
               : tile::ConcatOp::create(builder, dot.getLoc(),
                                        getWindowType(sum, window), parts,
                                        axis);
  };
  Position whole(dot.getType().getShape());
  SmallVector<Value> bands;
  for (int64_t row = 0; row < whole[0]; row += part[0]) {
    SmallVector<Value> parts;
    for (int64_t column = 0; column < whole[1]; column += part[1]) {
      Window window = {{row, column}, part};
      windows.provide(dot, window,
                      startMma(builder, dot, lhs, rhs, window, Value()));
      parts.push_back(windows.get(sum, window));
    }
    bands.push_back(join(parts, 1, {{row, 0}, {part[0], whole[1]}}));
  }
  sum.replaceAllUsesWith(join(bands, 0, {{0, 0}, whole}));
}

/// Each run of MMAs that ends within its trip is one turn.
static void addTurns(scf::ForOp loop, const Completions &completions) {
  for (Operation *op = &loop.getBody()->front(); op; op = op->getNextNode()) {
    if (!isa<cta::MmaOp>(op) || completions.lookup(op).afterLoop)
      continue;
    OpBuilder builder(op);
    cta::TakeCoresOp::create(builder, op->getLoc());
    for (Operation *next = op; next && cta::fitsInTurn(next);
         next = next->getNextNode())
      if (isa<cta::MmaOp>(next))
        op = next;
    builder.setInsertionPointAfter(op);
    cta::PassCoresOp::create(builder, op->getLoc());
  }
}

static bool hasPlannedLayout(tile::DotOp dot, const tile::Schedule &schedule) {
  std::optional<Division> division = cta::findDivision(dot.getType());
  return division && division->getWarpgroups() == schedule.warpgroups;
}

static LogicalResult issueDots(tile::GridOp grid,
                               const tile::Schedule &schedule) {
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(grid);
  if (dots.empty())
    return success();
  for (tile::DotOp dot : dots)
    if (!hasPlannedLayout(dot, schedule))
      return dot.emitError(
          "the dot lacks the layout that the schedule gives it");
  Registers registers(grid, schedule.warpgroups * threadsPerGroup);
  auto parts = llvm::map_to_vector(dots, [&](tile::DotOp dot) {
    return policy::choosePart(dot, registers, schedule);
  });
  int64_t spare = policy::getTileRegisters(schedule, Target::of(grid)) -
                  registers.countMost();
  for (auto [dot, part] : llvm::zip(dots, parts))
    if (ArrayRef(part) != dot.getType().getShape() &&
        policy::findScaledSum(dot))
      issueInParts(dot, part);
    else if (int64_t steps = policy::countSteps(dot, schedule);
             steps > 1 && canTakeSteps(dot, steps))
      issueInSteps(dot, steps);
    else
      issueWhole(dot, readBeforeLoop(dot, schedule, registers, spare));
  return success();
}

void IssueMmaPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  if (contains<cta::ReleaseOp, cta::MmaOp>(grid)) {
    kernel.emitError("this pass runs once");
    return signalPassFailure();
  }
  tile::Schedule schedule = cta::getSchedule(kernel);
  if (failed(issueDots(grid, schedule)))
    return signalPassFailure();
  eraseDeadCode(kernel);
  for (auto cast : collect<UnrealizedConversionCastOp>(grid))
    IRRewriter(cast).replaceOp(cast, cast.getInputs());

  startMmasEarly(grid, schedule);
  Completions completions = placeWaits(grid, schedule);
  releaseSlots(grid, completions, schedule);
  grid.walk([&](scf::ForOp loop) {
    if (policy::takesTurns(loop, schedule))
      addTurns(loop, completions);
  });
}
