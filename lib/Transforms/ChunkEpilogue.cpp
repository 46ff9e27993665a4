//===- ChunkEpilogue.cpp - Cut the work on an accumulator into chunks -----===//
// Expects: tiles have layouts.
// Ensures: in a kernel with a dot, each store, with the elementwise ops, loads
// and branches that feed it, is done one chunk at a time.
//
// An accumulator takes most of a thread's registers, so nothing else of its
// size can be live beside it. Chunks also bound the buffers of loads and
// stores.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Transforms/Passes.h"

#include <map>

namespace tilewright {
#define GEN_PASS_DEF_CHUNKEPILOGUEPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct ChunkEpiloguePass
    : tilewright::impl::ChunkEpiloguePassBase<ChunkEpiloguePass> {
  void runOnOperation() override;
};
} // namespace

/// 128 bytes of 16-bit elements: one swizzled line of a TMA box.
static constexpr int64_t defaultChunk = 64;

namespace {
struct Window {
  Position offsets, sizes;
};

/// Computes windows of tiles, by repeating the ops that made them on windows of
/// their operands. Anything that cannot be repeated is sliced instead.
class WindowBuilder {
public:
  WindowBuilder(Operation *before, DenseSet<Operation *> pinned)
      : builder(before), loop(before->getParentOfType<scf::ForOp>()),
        pinned(std::move(pinned)) {}

  Value get(Value tile, const Window &window);
  void store(tile::StoreOp whole, Value part, const Window &window);

private:
  Value repeat(Operation *op, unsigned result, const Window &window, Type type);
  Value repeatSlice(tile::SliceOp slice, const Window &window, Type type);
  Value repeatBranch(scf::IfOp branch, unsigned result, const Window &window,
                     Type type);
  void shift(MutableOperandRange offsets, const Window &window, Operation *op);

  OpBuilder builder;
  scf::ForOp loop;
  DenseSet<Operation *> pinned;
  std::map<std::tuple<void *, Position, Position>, Value> built;
};
} // namespace

/// The type of a window of `tile`, or null if it would move between threads.
static RankedTensorType getWindowType(Value tile, const Window &window) {
  auto type = cast<RankedTensorType>(tile.getType());
  std::optional<Layout> layout =
      cta::getLayout(type).slice(type.getShape(), window.offsets, window.sizes,
                                 Position(type.getRank(), 1));
  return layout ? cta::withLayout(type.clone(window.sizes), *layout)
                : RankedTensorType();
}

static bool isRepeatable(Operation *op) {
  return tile::isElementwise(op) ||
         isa<arith::ConstantOp, tile::BroadcastOp, tile::SliceOp, tile::LoadOp,
             scf::IfOp, scf::YieldOp>(op);
}

void WindowBuilder::shift(MutableOperandRange offsets, const Window &window,
                          Operation *op) {
  OpBuilder before(op);
  for (auto [offset, by] :
       llvm::zip(llvm::reverse(offsets), llvm::reverse(window.offsets)))
    if (by != 0)
      offset.set(arith::AddIOp::create(
          before, op->getLoc(), offset.get(),
          arith::ConstantIndexOp::create(before, op->getLoc(), by)));
}

Value WindowBuilder::repeatSlice(tile::SliceOp slice, const Window &window,
                                 Type type) {
  Window source;
  Position phases;
  for (auto [axis, start, step] :
       llvm::enumerate(slice.getOffsets(), slice.getSteps())) {
    phases.push_back(start % step);
    source.offsets.push_back(start - start % step +
                             window.offsets[axis] * step);
    source.sizes.push_back(std::min(
        window.sizes[axis] * step,
        slice.getSource().getType().getDimSize(axis) - source.offsets.back()));
  }
  if (!getWindowType(slice.getSource(), source))
    return {};
  Value part = get(slice.getSource(), source);
  if (part.getType() == type)
    return part;
  return tile::SliceOp::create(builder, slice.getLoc(), type, part, phases,
                               slice.getSteps());
}

/// Copies the branch whole, and adds a result for the window. What the window
/// does not need is left for dead code elimination.
Value WindowBuilder::repeatBranch(scf::IfOp branch, unsigned result,
                                  const Window &window, Type type) {
  Operation *copy = appendResults(builder.clone(*branch), type, {});
  for (Region &region : copy->getRegions()) {
    OpBuilder::InsertionGuard guard(builder);
    auto outside = built;
    Operation *yield = region.front().getTerminator();
    builder.setInsertionPoint(yield);
    yield->insertOperands(yield->getNumOperands(),
                          get(yield->getOperand(result), window));
    built = std::move(outside);
  }
  return copy->getResults().back();
}

Value WindowBuilder::repeat(Operation *op, unsigned result,
                            const Window &window, Type type) {
  WalkResult blocked = op->walk([&](Operation *inner) {
    return isRepeatable(inner) && !pinned.contains(inner)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  // Work from outside a loop stays there.
  if (blocked.wasInterrupted() || op->getParentOfType<scf::ForOp>() != loop)
    return {};
  if (auto slice = dyn_cast<tile::SliceOp>(op))
    return repeatSlice(slice, window, type);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return repeatBranch(branch, result, window, type);

  Window ofOperands = window;
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op))
    if (std::optional<tile::Axis> axis = broadcast.getAxis())
      ofOperands = {{window.offsets[unsigned(*axis)]},
                    {window.sizes[unsigned(*axis)]}};
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(
        tile::isTile(operand.getType()) ? get(operand, ofOperands) : operand);
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  if (auto constant = dyn_cast<arith::ConstantOp>(copy))
    constant.setValueAttr(cast<SplatElementsAttr>(constant.getValue())
                              .resizeSplat(cast<ShapedType>(type)));
  if (auto load = dyn_cast<tile::LoadOp>(copy))
    shift(load.getOffsetsMutable(), window, load);
  return copy->getResult(0);
}

Value WindowBuilder::get(Value tile, const Window &window) {
  RankedTensorType type = getWindowType(tile, window);
  if (type == tile.getType())
    return tile;
  auto key =
      std::tuple(tile.getAsOpaquePointer(), window.offsets, window.sizes);
  if (auto found = built.find(key); found != built.end())
    return found->second;
  Value part;
  if (auto result = dyn_cast<OpResult>(tile))
    part = repeat(result.getOwner(), result.getResultNumber(), window, type);
  if (!part)
    part = tile::SliceOp::create(builder, tile.getLoc(), type, tile,
                                 window.offsets, Position(type.getRank(), 1));
  return built[key] = part;
}

void WindowBuilder::store(tile::StoreOp whole, Value part,
                          const Window &window) {
  auto copy = cast<tile::StoreOp>(builder.clone(*whole));
  copy.getValueMutable().set(part);
  shift(copy.getOffsetsMutable(), window, copy);
}

/// Cuts a tile into windows `columns` wide, each as tall as one pass of the
/// warps. Returns none if the layout does not allow it.
static SmallVector<Window> cut(Value tile, int64_t columns) {
  auto type = cast<RankedTensorType>(tile.getType());
  const Layout &layout = cta::getLayout(type);
  int64_t height = type.getDimSize(0), width = type.getDimSize(1),
          rows = height;
  if (ArrayRef<Digit> digits = layout.getDigits(0);
      !digits.empty() && digits.back().owner == Digit::Register)
    rows = layout.getCapacity(0) / digits.back().size;
  SmallVector<Window> windows;
  for (int64_t column = 0; column < width; column += columns)
    for (int64_t row = 0; row < height; row += rows) {
      windows.push_back(
          {{row, column},
           {std::min(rows, height - row), std::min(columns, width - column)}});
      if (!getWindowType(tile, windows.back()))
        return {};
    }
  return windows;
}

/// The loads that cannot be repeated among the chunks of `stores`. A load that
/// a store overwrites can, if each chunk reads just the window that it writes.
static DenseSet<Operation *> findPinned(tile::GridOp grid,
                                        ArrayRef<tile::StoreOp> stores,
                                        bool windowsMove) {
  DenseSet<Operation *> pinned;
  SmallVector<Access, 8> accesses = Access::collect(grid);
  for (Access load : accesses)
    for (Access store : accesses) {
      if (load.isStore() || !store.isStore())
        continue;
      bool inStep = !windowsMove && load.hasSamePlace(store) &&
                    llvm::is_contained(stores, store.getOperation());
      if (store.conflictsWith(load) || (load.conflictsWith(store) && !inStep))
        pinned.insert(load.getOperation());
    }
  return pinned;
}

/// Chunks `stores` together, so that they share the work that they have in
/// common. A store twice as wide as the narrowest takes chunks twice as wide.
static void chunkStores(tile::GridOp grid, ArrayRef<tile::StoreOp> stores,
                        int64_t columns, bool windowsMove) {
  auto getWidth = [](tile::StoreOp s) {
    return s.getValue().getType().getDimSize(1);
  };
  int64_t narrowest = *llvm::min_element(llvm::map_to_vector(stores, getWidth));
  SmallVector<tile::StoreOp> chunked;
  SmallVector<SmallVector<Window>> windows;
  size_t count = 0;
  for (tile::StoreOp store : stores) {
    SmallVector<Window> parts =
        cut(store.getValue(), columns * (getWidth(store) / narrowest));
    if (parts.size() < 2)
      continue;
    count = std::max(count, parts.size());
    chunked.push_back(store);
    windows.push_back(std::move(parts));
  }
  if (chunked.empty())
    return;

  WindowBuilder builder(chunked.back(), findPinned(grid, chunked, windowsMove));
  for (size_t i : llvm::seq(count)) {
    // All of a chunk's loads come before any of its stores.
    for (auto [store, parts] : llvm::zip(chunked, windows))
      if (i < parts.size())
        builder.get(store.getValue(), parts[i]);
    for (auto [store, parts] : llvm::zip(chunked, windows))
      if (i < parts.size())
        builder.store(store, builder.get(store.getValue(), parts[i]), parts[i]);
  }
  for (tile::StoreOp store : chunked)
    store.erase();
}

/// The stores that may move, in runs that no dot or loop interrupts.
static SmallVector<SmallVector<tile::StoreOp>> findRuns(tile::GridOp grid) {
  SmallVector<Access, 8> accesses = Access::collect(grid);
  auto isFree = [&](Access store) {
    return store.getType().getRank() == 2 &&
           llvm::none_of(accesses, [&](Access other) {
             return store.conflictsWith(other) ||
                    (other.isStore() && other.conflictsWith(store));
           });
  };
  SmallVector<SmallVector<tile::StoreOp>> runs(1);
  auto endRun = [&] {
    if (!runs.back().empty())
      runs.emplace_back();
  };
  grid.walk([&](Block *block) {
    for (Operation &op : *block) {
      if (auto store = dyn_cast<tile::StoreOp>(op); store && isFree(store))
        runs.back().push_back(store);
      else if (contains<tile::DotOp, scf::ForOp>(&op))
        endRun();
    }
    endRun();
  });
  runs.pop_back();
  return runs;
}

void ChunkEpiloguePass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  if (!contains<tile::DotOp>(grid))
    return;
  tile::Schedule schedule = cta::getSchedule(kernel);
  if (schedule.chunk % 8 != 0) {
    grid.emitError() << "'chunk' must be a multiple of 8 columns, not "
                     << schedule.chunk;
    return signalPassFailure();
  }
  schedule.chunk = schedule.chunk ? schedule.chunk : defaultChunk;
  cta::setSchedule(kernel, schedule);

  bool windowsMove = contains<tile::SliceOp>(grid);
  for (ArrayRef<tile::StoreOp> stores : findRuns(grid))
    chunkStores(grid, stores, schedule.chunk, windowsMove);
  eraseDeadCode(kernel);
}
