//===- DeadCode.cpp - Erase what nothing needs ----------------------------===//

#include "DeadCode.h"

#include "Rewrite.h"

using namespace mlir;
using namespace tilewright;

namespace {
class Liveness {
public:
  void mark(Operation *op);
  void propagate();
  bool isLive(Operation *op) const { return ops.contains(op); }
  bool isLive(Value value) const { return values.contains(value); }

private:
  DenseSet<Operation *> ops;
  llvm::SetVector<Value> values;
};
} // namespace

void Liveness::mark(Operation *op) {
  for (; op && ops.insert(op).second; op = op->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    values.insert_range(op->getOperands().take_front(
        loop ? loop.getNumControlOperands() : op->getNumOperands()));
  }
}

void Liveness::propagate() {
  for (size_t i = 0; i < values.size(); ++i) {
    if (auto argument = dyn_cast<BlockArgument>(values[i])) {
      auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
      if (loop && argument != loop.getInductionVar())
        values.insert(loop.getTiedLoopResult(argument));
      continue;
    }
    auto result = cast<OpResult>(values[i]);
    Operation *op = result.getOwner();
    mark(op);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      values.insert(loop.getTiedLoopInit(result)->get());
    for (Region &region : op->getRegions())
      values.insert(
          region.front().getTerminator()->getOperand(result.getResultNumber()));
  }
}

/// Drops the results in `dead` from a loop or a branch.
static void dropResults(Operation *op, const BitVector &dead) {
  auto loop = dyn_cast<scf::ForOp>(op);
  for (Region &region : op->getRegions())
    region.front().getTerminator()->eraseOperands(dead);
  SmallVector<Value> operands(
      op->getOperands().drop_back(loop ? dead.size() : 0));
  SmallVector<Value> kept;
  for (OpResult result : op->getResults()) {
    if (dead[result.getResultNumber()])
      continue;
    kept.push_back(result);
    if (loop)
      operands.push_back(loop.getTiedLoopInit(result)->get());
  }
  if (loop)
    loop.getBody()->eraseArguments([&](BlockArgument argument) {
      return argument.getArgNumber() > 0 && dead[argument.getArgNumber() - 1];
    });
  Operation *shorter = rebuild(op, operands, TypeRange(kept));
  for (auto [from, to] : llvm::zip(kept, shorter->getResults()))
    from.replaceAllUsesWith(to);
  op->erase();
}

void tilewright::keepOnly(Operation *root,
                          function_ref<bool(Operation *)> isNeeded) {
  Liveness liveness;
  liveness.mark(root);
  root->walk([&](Operation *op) {
    if (isNeeded(op))
      liveness.mark(op);
  });
  liveness.propagate();

  SmallVector<Operation *> deadOps;
  SmallVector<std::pair<Operation *, BitVector>> carriers;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!liveness.isLive(op) && !isa<scf::YieldOp>(op)) {
      deadOps.push_back(op);
      return WalkResult::skip();
    }
    BitVector dead;
    for (Value result : op->getResults())
      dead.push_back(!liveness.isLive(result));
    if (op->getNumRegions() != 0 && dead.any())
      carriers.emplace_back(op, dead);
    return WalkResult::advance();
  });

  // Dead values use each other in cycles, so all uses go before any value does.
  for (Operation *op : deadOps)
    op->dropAllReferences();
  for (auto &[op, dead] : carriers)
    for (unsigned i : dead.set_bits()) {
      op->getResult(i).dropAllUses();
      if (auto loop = dyn_cast<scf::ForOp>(op))
        loop.getRegionIterArg(i).dropAllUses();
    }
  for (auto &[op, dead] : carriers)
    dropResults(op, dead);
  for (Operation *op : deadOps)
    op->erase();
}

bool tilewright::hasEffect(Operation *op) {
  return op->getNumRegions() == 0 && !isa<scf::YieldOp>(op) &&
         !wouldOpBeTriviallyDead(op);
}

void tilewright::eraseDeadCode(Operation *root) {
  keepOnly(root, [](Operation *op) {
    return isa<tile::GridOp>(op) || hasEffect(op);
  });
}
