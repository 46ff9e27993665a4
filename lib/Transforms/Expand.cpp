//===- Expand.cpp - Reduce a kernel to the core ops -----------------------===//
// Expects: a kernel as a user writes it.
// Ensures: it ends with one grid, which holds all but the code for its bounds.
// Every address is an argument or a view, and a value for each offset. Named
// ops, while loops and choices that the parameters make are gone. Ops may have
// the notes in `cta::attr::fromExpand`: prefetch, prologue, internal and heavy.
//===----------------------------------------------------------------------===//

#include "DeadCode.h"
#include "NamedOps.h"
#include "Rewrite.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

namespace tilewright {
#define GEN_PASS_DEF_EXPANDPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct ExpandPass : tilewright::impl::ExpandPassBase<ExpandPass> {
  void runOnOperation() override;
};
} // namespace

/// Folds conditions on constants, and takes the branches that they choose.
/// Upstream's canonicalizer would also change results; see Protection.h.
static void foldConditions(tile::KernelOp kernel, IRRewriter &rewriter) {
  kernel.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    SmallVector<Value> folded;
    if (isa<arith::CmpIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) &&
        succeeded(rewriter.tryFold(op, folded)) && !folded.empty())
      return rewriter.replaceOp(op, folded);

    APInt condition;
    if (!isa<scf::IfOp, arith::SelectOp>(op) ||
        !matchPattern(op->getOperand(0), m_ConstantInt(&condition)))
      return;
    if (isa<arith::SelectOp>(op))
      return rewriter.replaceOp(op, op->getOperand(condition.isZero() ? 2 : 1));
    Region &taken = op->getRegion(condition.isZero());
    if (taken.empty())
      return rewriter.eraseOp(op);
    Operation *yield = taken.front().getTerminator();
    rewriter.inlineBlockBefore(&taken.front(), op);
    rewriter.replaceOp(op, yield->getOperands());
    rewriter.eraseOp(yield);
  });
}

/// Copies the code that decides whether `loop` goes on. Returns the decision,
/// and then the values that it passes on.
static SmallVector<Value> cloneCondition(OpBuilder &builder, scf::WhileOp loop,
                                         ValueRange arguments) {
  IRMapping mapping;
  mapping.map(loop.getBeforeArguments(), arguments);
  for (Operation &op : loop.getBeforeBody()->without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(
      loop.getConditionOp()->getOperands(),
      [&](Value v) { return mapping.lookupOrDefault(v); });
}

/// A while loop becomes an endless `for` that carries its condition, around a
/// branch on that. Passes then know one kind of loop, and only the lowering has
/// to know that this one can stop early.
static void rewriteWhile(scf::WhileOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  SmallVector<Value> inits = cloneCondition(b, loop, loop.getInits());
  Value start = arith::ConstantIndexOp::create(b, 0);
  Value end = arith::ConstantIndexOp::create(b, INT64_MAX);
  auto endless = scf::ForOp::create(
      b, start, end, arith::ConstantIndexOp::create(b, 1), inits);
  ValueRange carried = endless.getRegionIterArgs();
  b.setInsertionPointToEnd(endless.getBody());
  auto guard = scf::IfOp::create(b, carried.getTypes(), carried[0],
                                 /*withElseRegion=*/true);
  scf::YieldOp::create(b, guard.getResults());
  b.setInsertionPointToEnd(guard.elseBlock());
  scf::YieldOp::create(b, carried);

  Operation *yield = loop.getYieldOp();
  IRRewriter(b).mergeBlocks(loop.getAfterBody(), guard.thenBlock(),
                            carried.drop_front());
  b.setInsertionPoint(yield);
  yield->setOperands(cloneCondition(b, loop, yield->getOperands()));
  loop.replaceAllUsesWith(endless.getResults().drop_front());
  loop.erase();
}

namespace {
/// Gives every access through a block pointer its tensor and offsets. A loop or
/// a branch that carries a pointer gets the offsets as further results; the
/// pointers are then dead.
class PointerFlattener {
public:
  void run(Block &block);

private:
  void flattenCarried(Operation *op);
  SmallVector<Value> getOffsets(ValueRange values);
  void bind(ValueRange values, ValueRange indices);

  DenseMap<Value, SmallVector<Value>> offsets;
};
} // namespace

static bool isPointer(Value value) {
  return isa<tile::PtrType>(value.getType());
}

static unsigned getTensorRank(Value pointer) {
  return tile::TensorArgument::of(pointer).declaration.getRank();
}

/// The offsets of all pointers among `values`, end to end.
SmallVector<Value> PointerFlattener::getOffsets(ValueRange values) {
  SmallVector<Value> all;
  for (Value pointer : llvm::make_filter_range(values, isPointer))
    llvm::append_range(all, offsets[pointer]);
  return all;
}

/// The reverse of getOffsets.
void PointerFlattener::bind(ValueRange values, ValueRange indices) {
  for (Value pointer : llvm::make_filter_range(values, isPointer)) {
    offsets[pointer] = indices.take_front(getTensorRank(pointer));
    indices = indices.drop_front(getTensorRank(pointer));
  }
}

void PointerFlattener::flattenCarried(Operation *op) {
  size_t count = 0;
  for (Value pointer : llvm::make_filter_range(op->getResults(), isPointer))
    count += getTensorRank(pointer);
  SmallVector<Type> types(count, IndexType::get(op->getContext()));
  if (count != 0)
    op = appendResults(op, types, getOffsets(op->getOperands()));

  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    Block *body = loop.getBody();
    body->addArguments(types, SmallVector<Location>(count, op->getLoc()));
    bind(body->getArguments(), body->getArguments().take_back(count));
  }
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      run(block);
      if (count == 0)
        continue;
      Operation *yield = block.getTerminator();
      yield->insertOperands(yield->getNumOperands(),
                            getOffsets(yield->getOperands()));
    }
  bind(op->getResults(), op->getResults().take_back(count));
}

template <typename Op>
static void useOffsets(Op access, ValueRange pointerOffsets) {
  if (!isPointer(access.getAddress()))
    return;
  access.getAddressMutable().set(tile::getTensorOf(access.getAddress()));
  access.getOffsetsMutable().append(pointerOffsets);
}

void PointerFlattener::run(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto pointer = dyn_cast<tile::BlockPtrOp>(op)) {
      offsets[pointer] = pointer.getOffsets();
    } else if (auto advance = dyn_cast<tile::AdvanceOp>(op)) {
      OpBuilder builder(advance);
      SmallVector<Value> moved = offsets[advance.getPointer()];
      OperandRange distances = advance.getDistances();
      for (auto [offset, distance] : llvm::zip(
               MutableArrayRef(moved).take_back(distances.size()), distances))
        offset =
            builder.createOrFold<arith::AddIOp>(op.getLoc(), offset, distance);
      offsets[advance] = moved;
    } else if (auto load = dyn_cast<tile::LoadOp>(op)) {
      useOffsets(load, getOffsets(load.getAddress()));
    } else if (auto store = dyn_cast<tile::StoreOp>(op)) {
      useOffsets(store, getOffsets(store.getAddress()));
    } else if (op.getNumRegions() != 0) {
      flattenCarried(&op);
    }
  }
}

/// A descriptor means the same as its tensor, and only asks for a prefetch.
static void dropDescriptor(tile::DescriptorOp descriptor) {
  for (Operation *user : descriptor->getUsers())
    if (isa<tile::LoadOp>(user))
      user->setAttr(cta::attr::prefetch, UnitAttr::get(user->getContext()));
  descriptor.replaceAllUsesWith(descriptor.getTensor());
  descriptor.erase();
}

/// A loop whose step turns out not to be positive runs no times.
static void guardStep(scf::ForOp loop) {
  if (loop.getConstantStep())
    return;
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  Value step = loop.getStep();
  Value advances = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::sgt, step,
      arith::ConstantOp::create(builder, builder.getZeroAttr(step.getType())));
  loop.setUpperBound(arith::SelectOp::create(
      builder, advances, loop.getUpperBound(), loop.getLowerBound()));
}

static tile::GridOp getOrCreateGrid(tile::KernelOp kernel) {
  if (tile::GridOp grid = kernel.getGrid())
    return grid;
  auto builder = OpBuilder::atBlockEnd(kernel.getBody());
  Value one = arith::ConstantIndexOp::create(builder, kernel.getLoc(), 1);
  auto grid =
      tile::GridOp::create(builder, kernel.getLoc(), one, ArrayRef<int64_t>{1},
                           DictionaryAttr(), AffineMapAttr());
  grid.getRegion().emplaceBlock().addArgument(one.getType(), kernel.getLoc());
  return grid;
}

/// Moves into the grid all that only its body uses. Such code reads only
/// tensors that nothing writes, so repeating it changes nothing.
static void sinkIntoGrid(tile::GridOp grid) {
  for (Operation *op = grid->getPrevNode(); op;) {
    Operation *previous = op->getPrevNode();
    if (llvm::all_of(op->getUsers(),
                     [&](Operation *u) { return grid->isProperAncestor(u); }))
      op->moveBefore(grid.getBody(), grid.getBody()->begin());
    op = previous;
  }
}

void ExpandPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  IRRewriter rewriter(kernel.getContext());
  if (contains<func::CallOp, tile::ProtectedOp>(kernel)) {
    kernel.emitError("this pass runs after tile-inline");
    return signalPassFailure();
  }
  tile::expandOffsets(kernel);
  foldConditions(kernel, rewriter);
  kernel.walk(rewriteWhile);
  expandNamedOps(kernel);
  PointerFlattener().run(*kernel.getBody());
  kernel.walk(dropDescriptor);
  kernel.walk(guardStep);
  tile::GridOp grid = getOrCreateGrid(kernel);
  eraseDeadCode(kernel);
  if (tile::Schedule::of(grid.getScheduleAttr()).split > 1)
    for (scf::ForOp loop : kernel.getBody()->getOps<scf::ForOp>())
      loop->setAttr(cta::attr::prologue, rewriter.getUnitAttr());
  sinkIntoGrid(grid);
  DominanceInfo dominance(kernel);
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
  // CSE drops a grid that has no effects.
  getOrCreateGrid(kernel);
}
