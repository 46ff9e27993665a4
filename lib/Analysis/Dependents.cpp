//===- Dependents.cpp - What some values may change -----------------------===//

#include "tilewright/Analysis/Dependents.h"

#include "tilewright/Analysis/Offsets.h"

using namespace mlir;
using namespace tilewright;

/// The values that decide whether, or how often, the regions of `op` run.
static ValueRange getControls(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return op->getOperands().take_front(loop.getNumControlOperands());
  return isa<scf::IfOp>(op) ? ValueRange(op->getOperands()) : ValueRange();
}

Dependents::Dependents(Operation *root, function_ref<bool(Value)> isSeed) {
  DenseMap<Value, SmallVector<Value, 2>> users;
  auto add = [&](Value value, Operation *owner) {
    if (isSeed(value))
      values.insert(value);
    SmallVector<Value> sources = owner->getOperands();
    if (owner->getNumRegions() != 0) {
      sources = getIncoming(value);
      llvm::append_range(sources, getControls(owner));
    }
    for (Value source : sources)
      users[source].push_back(value);
  };
  root->walk([&](Operation *op) {
    for (Value result : op->getResults())
      add(result, op);
    for (Region &region : op->getRegions())
      for (Value argument : region.getArguments())
        add(argument, op);
  });
  for (size_t i = 0; i < values.size(); ++i)
    values.insert_range(users.lookup(values[i]));
}

bool Dependents::control(Operation *op) const {
  while ((op = op->getParentOp()))
    if (llvm::any_of(getControls(op), [&](Value v) { return contains(v); }))
      return true;
  return false;
}

bool Dependents::reach(Operation *op) const {
  return control(op) ||
         llvm::any_of(op->getOperands(), [&](Value v) { return contains(v); });
}
