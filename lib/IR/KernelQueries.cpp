//===- KernelQueries.cpp - What a kernel does with its arguments ----------===//

#include "tilewright/IR/Tile.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

static FactsAttr getExpectedFacts(ArgumentAttr argument) {
  return FactsAttr::get(argument.getContext(), argument.getExpectedAxis(), true,
                        true);
}

FactsAttr KernelOp::getFactsOf(unsigned index) {
  ArgumentAttr argument = getArgument(index);
  if (DictionaryAttr facts = getFactsAttr())
    if (auto given = facts.getAs<FactsAttr>(argument.getName()))
      return given;
  return getExpectedFacts(argument);
}

bool KernelOp::hasExpectedFacts() {
  return llvm::all_of(llvm::seq(getNumArguments()), [&](unsigned index) {
    return getFactsOf(index) == getExpectedFacts(getArgument(index));
  });
}

GridOp KernelOp::getGrid() {
  auto grids = getBody()->getOps<GridOp>();
  return grids.empty() ? GridOp() : *grids.begin();
}

/// Verifiers call this, so uses may form a cycle and ops may lack parts.
static Value trace(Value address, bool throughViews) {
  for (SmallPtrSet<Value, 8> seen; address && seen.insert(address).second;) {
    auto argument = dyn_cast<BlockArgument>(address);
    Operation *owner =
        argument ? argument.getOwner()->getParentOp() : address.getDefiningOp();
    if (isa<KernelOp, AbsentOp>(owner) || (isa<ViewOp>(owner) && !throughViews))
      return address;
    if (isa<DescriptorOp, BlockPtrOp, AdvanceOp, ViewOp>(owner) &&
        owner->getNumOperands() != 0) {
      address = owner->getOperand(0);
      continue;
    }
    // A branch passes on what it yields, and a loop what it starts from. The
    // body and the results of a while loop get what its condition passes on.
    bool isBefore = argument && isa<scf::WhileOp>(owner) &&
                    argument.getParentRegion()->getRegionNumber() == 0;
    ValueRange sources;
    if (isa<scf::ForOp>(owner) || isBefore)
      sources = owner->getOperands();
    else if (isa<scf::IfOp, scf::WhileOp>(owner) &&
             owner->getNumRegions() != 0 && !owner->getRegion(0).empty() &&
             !owner->getRegion(0).front().empty())
      sources = owner->getRegion(0).front().back().getOperands();
    size_t fromEnd = argument ? argument.getOwner()->getNumArguments() -
                                    argument.getArgNumber()
                              : owner->getNumResults() -
                                    cast<OpResult>(address).getResultNumber();
    address =
        fromEnd <= sources.size() ? sources[sources.size() - fromEnd] : Value();
  }
  return {};
}

Value tile::getTensorOf(Value address) {
  return trace(address, /*throughViews=*/false);
}

TensorArgument TensorArgument::of(Value address) {
  Value tensor = trace(address, /*throughViews=*/true);
  if (!tensor)
    return {};
  auto kernel = dyn_cast<KernelOp>(tensor.getParentBlock()->getParentOp());
  if (!kernel)
    return {};
  if (auto absent = tensor.getDefiningOp<AbsentOp>())
    return {kernel, kernel.getNumArguments(), absent.getDeclarationAttr()};
  unsigned index = cast<BlockArgument>(tensor).getArgNumber();
  if (index >= kernel.getNumArguments())
    return {};
  return {kernel, index, kernel.getArgument(index)};
}

bool tile::neverRuns(Operation *op) {
  for (Region *region = op->getParentRegion(); region;
       region = region->getParentRegion())
    if (auto branch = dyn_cast_if_present<scf::IfOp>(region->getParentOp()))
      if (std::optional<int64_t> value =
              getConstantIntValue(branch.getCondition());
          value && (*value == 0) == (region == &branch.getThenRegion()))
        return true;
  return false;
}

template <typename Effect>
static bool isAccessed(KernelOp kernel, unsigned index) {
  bool found = false;
  kernel.walk([&](MemoryEffectOpInterface op) {
    for (Value operand : op->getOperands())
      if (isa<RefType, PtrType>(operand.getType()) &&
          op.getEffectOnValue<Effect>(operand) && !neverRuns(op))
        found |= TensorArgument::of(operand).index == index;
  });
  return found;
}

bool tile::isRead(KernelOp kernel, unsigned index) {
  return isAccessed<MemoryEffects::Read>(kernel, index);
}

bool tile::isWritten(KernelOp kernel, unsigned index) {
  return isAccessed<MemoryEffects::Write>(kernel, index);
}
