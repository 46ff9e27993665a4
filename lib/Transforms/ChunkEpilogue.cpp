//===- ChunkEpilogue.cpp - Cut the work on an accumulator into chunks -----===//
// Expects: tiles have layouts.
// Ensures: in a kernel with a dot, each store and each reduction beside it,
// with the elementwise ops, loads and branches that feed them, is done one
// chunk at a time.
//
// An accumulator takes most of a thread's registers, so nothing else of its
// size can be live beside it. Chunks also bound the buffers of loads and
// stores.
//===----------------------------------------------------------------------===//

#include "DeadCode.h"
#include "Reductions.h"
#include "Rewrite.h"
#include "WindowBuilder.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Policy/Defaults.h"
#include "tilewright/Target/Target.h"
#include "tilewright/Transforms/Passes.h"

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

namespace {
/// Stores and row reductions that can all be done, in chunks, where the last of
/// them stands.
struct Run {
  SmallVector<Operation *> roots;
  /// The users of those reductions that stand among the roots.
  SmallVector<Operation *> dependents;
};
} // namespace

static TypedValue<RankedTensorType> getInput(Operation *root) {
  std::optional<Access> store = Access::of(root);
  return cast<TypedValue<RankedTensorType>>(store ? store->getValue()
                                                  : root->getOperand(0));
}

static int64_t getWidth(Operation *root) {
  return getInput(root).getType().getDimSize(1);
}

/// What the warps cover of `axis` at once, if they go over it several times.
static std::optional<int64_t> getPass(const Layout &layout, unsigned axis) {
  ArrayRef<Digit> digits = layout.getDigits(axis);
  if (digits.empty() || digits.back().owner != Digit::Register ||
      llvm::none_of(digits, [](Digit d) { return d.owner == Digit::Warp; }))
    return std::nullopt;
  return layout.getCapacity(axis) / digits.back().size;
}

/// Cuts a tile into windows `columns` wide; with `cutRows`, each is as tall as
/// one pass of the warps. A tall result of a swapped dot is cut the other way.
/// Returns none if the layout does not allow it.
static SmallVector<Window> cut(TypedValue<RankedTensorType> tile,
                               int64_t columns, bool cutRows) {
  const Layout &layout = cta::getLayout(tile.getType());
  int64_t height = tile.getType().getDimSize(0), rows = height;
  int64_t width = tile.getType().getDimSize(1);
  if (std::optional<Division> division = cta::findDivision(tile.getType());
      cutRows && division && division->isSwapped && height > columns)
    rows = std::exchange(columns, getPass(layout, 1).value_or(width));
  else if (cutRows)
    rows = getPass(layout, 0).value_or(height);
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

/// Whether `load` may be repeated among the chunks of `roots`. If a store
/// overwrites it, that store has to be still to come, or `isInStep`.
static bool canDelay(const Access &load, ArrayRef<Operation *> roots,
                     ArrayRef<Access> accesses,
                     function_ref<bool(size_t root)> isInStep) {
  return llvm::all_of(accesses, [&](const Access &store) {
    if (store.conflictsWith(load))
      return false;
    if (!load.conflictsWith(store))
      return true;
    if (const auto *root = llvm::find(roots, store.getOperation());
        root != roots.end())
      return load.hasSamePlace(store) && isInStep(root - roots.begin());
    Operation *peer =
        roots.back()->getBlock()->findAncestorOpInBlock(*store.getOperation());
    return peer && roots.back()->isBeforeInBlock(peer);
  });
}

/// Reduces one window within each thread, and combines that with the result so
/// far. The threads meet once, after the last window.
static Value reduceWindow(tile::ReduceOp whole, Value window, Value sofar,
                          Operation *before) {
  ImplicitLocOpBuilder b(whole.getLoc(), before);
  auto part = cast<tile::ReduceOp>(b.clone(*whole));
  part.getSourceMutable().set(window);
  Value next = reduceInThreads(part);
  if (!next)
    next = part;
  return sofar ? createReductionStep(b, whole.getKind(), sofar, next) : next;
}

/// Where warps share rows, each has a line of the result. Null unless that has
/// the rows of `window` to itself.
static RankedTensorType getPartialType(cta::WarpReduceOp whole,
                                       const Window &window) {
  return getWindowType(whole,
                       {{0, window.offsets[0]},
                        {whole.getType().getDimSize(0), window.sizes[0]}});
}

/// Reduces one window within each warp. `byRow` has the result so far for each
/// first row.
static void reduceWindow(cta::WarpReduceOp whole, const Window &window,
                         Value tile, std::map<int64_t, Value> &byRow,
                         Operation *before) {
  ImplicitLocOpBuilder b(whole.getLoc(), before);
  Operation *part = b.clone(*whole);
  part->setOperand(0, tile);
  Value next = part->getResult(0), &sofar = byRow[window.offsets[0]];
  next.setType(getPartialType(whole, window));
  sofar = sofar ? createReductionStep(b, whole.getKind(), sofar, next) : next;
}

/// The roots go through their chunks together, so that they share the work that
/// they have in common. One twice as wide as the narrowest, as beside a gated
/// activation, takes chunks twice as wide.
static void chunkRun(tile::GridOp grid, Run &run, int64_t columns) {
  int64_t narrowest =
      *llvm::min_element(llvm::map_to_vector(run.roots, getWidth));
  bool cutRows = llvm::none_of(run.roots, llvm::IsaPred<tile::ReduceOp>);
  SmallVector<Operation *> roots;
  SmallVector<SmallVector<Window>> windows;
  size_t count = 0;
  for (Operation *root : run.roots) {
    int64_t scale = getWidth(root) >= 2 * narrowest ? 2 : 1;
    SmallVector<Window> parts = cut(getInput(root), columns * scale, cutRows);
    auto shared = dyn_cast<cta::WarpReduceOp>(root);
    if (parts.size() < 2 ||
        (shared && !llvm::all_of(parts, [&](const Window &part) {
           return bool(getPartialType(shared, part));
         })))
      continue;
    count = std::max(count, parts.size());
    roots.push_back(root);
    windows.push_back(std::move(parts));
  }
  if (roots.empty())
    return;

  Operation *last = roots.back();
  for (Operation *op : llvm::reverse(run.dependents))
    if (op->isBeforeInBlock(last))
      op->moveAfter(last);
  SmallVector<Access, 8> accesses = Access::collect(grid);
  size_t i = 0;
  auto mayRepeat = [&](Operation *op, const Window *window) {
    if (!isa<tile::AccessOpInterface>(op))
      return true;
    // One that is not found is in a copy of a branch that has been checked.
    const Access *load = llvm::find_if(
        accesses, [&](const Access &a) { return a.getOperation() == op; });
    return load == accesses.end() ||
           canDelay(*load, roots, accesses, [&](size_t root) {
             return window && i < windows[root].size() &&
                    windows[root][i] == *window;
           });
  };
  WindowBuilder builder(last, mayRepeat);
  SmallVector<std::map<int64_t, Value>, 2> results(roots.size());
  for (; i < count; ++i) {
    // All of a chunk's loads come before any of its stores.
    for (auto [root, parts] : llvm::zip(roots, windows))
      for (Value operand : root->getOperands())
        if (i < parts.size() && tile::isTile(operand.getType()))
          builder.get(operand, parts[i]);
    for (auto [root, parts, result] : llvm::zip(roots, windows, results)) {
      if (i >= parts.size())
        continue;
      if (auto reduce = dyn_cast<tile::ReduceOp>(root))
        result[0] = reduceWindow(reduce, builder.get(getInput(root), parts[i]),
                                 result[0], last);
      else if (auto shared = dyn_cast<cta::WarpReduceOp>(root))
        reduceWindow(shared, parts[i], builder.get(getInput(root), parts[i]),
                     result, last);
      else
        builder.store(root, parts[i]);
    }
  }
  for (auto [root, byRow] : llvm::zip(roots, results)) {
    Value result = byRow.empty() ? Value() : byRow[0];
    OpBuilder atEnd(last);
    if (byRow.size() > 1)
      result = tile::ConcatOp::create(
          atEnd, root->getLoc(), root->getResult(0).getType(),
          llvm::to_vector(llvm::make_second_range(byRow)), 1);
    if (result && result.getType() != root->getResult(0).getType()) {
      Operation *rest = atEnd.clone(*root);
      finishFrom(cast<tile::ReduceOp>(rest), result);
      result = rest->getResult(0);
    }
    if (result)
      root->getResult(0).replaceAllUsesWith(result);
    root->erase();
  }
}

/// Whether `op` only writes a tile, and no other access has to come after it,
/// or before it as a store.
static bool isFreeStore(Operation *op, ArrayRef<Access> accesses) {
  std::optional<Access> store = Access::of(op);
  return store && store->isStore() && op->use_empty() &&
         tile::findTileType(op) &&
         llvm::none_of(accesses, [&](const Access &other) {
           return store->conflictsWith(other) ||
                  (other.isStore() && other.conflictsWith(*store));
         });
}

/// Adds the runs of a stretch of code that no dot or loop interrupts. Without a
/// store it has none: its tiles are needed whole, by a dot or the next
/// iteration.
static void findRuns(ArrayRef<Operation *> stretch, ArrayRef<Access> accesses,
                     std::vector<Run> &runs) {
  auto isRoot = [&](Operation *op) {
    auto reduce = dyn_cast<tile::ReduceOp>(op);
    auto shared = dyn_cast<cta::WarpReduceOp>(op);
    return (reduce   ? reduce.getAxis() == tile::Axis::Rows
            : shared ? shared.getAxis() == 1
                     : isFreeStore(op, accesses)) &&
           getInput(op).getType().getRank() == 2 &&
           getWidth(op) >= Target::mmaColumnUnit;
  };
  if (llvm::none_of(stretch, [&](Operation *op) {
        return tile::isObservable(op) && isRoot(op);
      }))
    return;
  Run run;
  // The ops of the stretch that take a result of the run.
  DenseSet<Operation *> users;
  auto addTo = [&](SmallVector<Operation *> &list, Operation *op) {
    list.push_back(op);
    for (Operation *user : op->getUsers())
      users.insert(op->getBlock()->findAncestorOpInBlock(*user));
  };
  auto endRun = [&] {
    if (!run.roots.empty())
      runs.push_back(std::exchange(run, {}));
    users.clear();
  };
  for (Operation *op : stretch) {
    // Inline PTX may be a fence, which atomics must not cross.
    if (llvm::any_of(collect<tile::PtxOp>(op), tile::isObservable)) {
      endRun();
    } else if (users.contains(op)) {
      if (!isRoot(op) && (isMemoryEffectFree(op) || isa<cta::ConvertOp>(op) ||
                          isFreeStore(op, accesses)))
        addTo(run.dependents, op);
      else
        endRun();
    }
    if (isRoot(op))
      addTo(run.roots, op);
  }
  endRun();
}

void ChunkEpiloguePass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  if (!contains<tile::DotOp>(grid))
    return;
  tile::Schedule schedule = cta::getSchedule(kernel);
  if (schedule.chunk % Target::mmaColumnUnit != 0) {
    grid.emitError() << "'chunk' must be a multiple of "
                     << Target::mmaColumnUnit << " columns, not "
                     << schedule.chunk;
    return signalPassFailure();
  }

  SmallVector<Access, 8> accesses = Access::collect(grid);
  std::vector<Run> runs;
  grid.walk([&](Block *block) {
    SmallVector<Operation *> stretch;
    for (Operation &op : *block) {
      stretch.push_back(&op);
      if (contains<tile::DotOp, scf::ForOp>(&op) || &op == &block->back())
        findRuns(std::exchange(stretch, {}), accesses, runs);
    }
  });
  if (schedule.chunk && runs.empty()) {
    grid.emitError("'chunk' needs an epilogue to cut: a write of a matrix that "
                   "no later access has to wait for");
    return signalPassFailure();
  }
  SmallVector<policy::EpilogueRoot> roots;
  for (const Run &run : runs)
    for (Operation *root : run.roots)
      roots.push_back({getInput(root).getType(), isa<tile::ReduceOp>(root),
                       run.roots.size()});
  if (!schedule.chunk)
    schedule.chunk = policy::chooseChunk(grid, roots);
  cta::setSchedule(kernel, schedule);
  for (Run &run : runs)
    chunkRun(grid, run, schedule.chunk);
  eraseDeadCode(kernel);
}
