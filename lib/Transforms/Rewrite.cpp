//===- Rewrite.cpp - Edits that several passes make -----------------------===//

#include "Rewrite.h"

using namespace mlir;
using namespace tilewright;

tile::GridOp tilewright::findGrid(tile::KernelOp kernel) {
  tile::GridOp grid = kernel.getGrid();
  if (grid && !hasOp(kernel, [](Operation *op) {
        return isa<tile::BlockPtrOp, tile::DescriptorOp>(op) ||
               tile::hasShorthand(op);
      }))
    return grid;
  kernel.emitError("this pass runs between tile-expand and cta-schedule-grid");
  return {};
}

tile::GridOp tilewright::findPlannedGrid(tile::KernelOp kernel) {
  tile::GridOp grid = findGrid(kernel);
  tile::Schedule schedule = cta::getSchedule(kernel);
  if (!grid || (schedule.warpgroups != 0 && !schedule.cluster.empty()))
    return grid;
  kernel.emitError("this pass runs after tile-plan");
  return {};
}

tile::GridOp tilewright::findGridWithLayouts(tile::KernelOp kernel) {
  WalkResult walk = kernel.walk([](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      if (tile::isTile(type) && !cta::hasLayout(type))
        return op->emitError("this pass runs after cta-assign-layouts");
    return success();
  });
  return walk.wasInterrupted() ? tile::GridOp() : findPlannedGrid(kernel);
}

Operation *tilewright::rebuild(Operation *op, ValueRange operands,
                               TypeRange types) {
  OperationState state(op->getLoc(), op->getName(), operands, types,
                       op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  return OpBuilder(op).create(state);
}

Operation *tilewright::appendResults(Operation *op, TypeRange types,
                                     ValueRange inits) {
  SmallVector<Value> operands(op->getOperands());
  SmallVector<Type> resultTypes(op->getResultTypes());
  llvm::append_range(operands, inits);
  llvm::append_range(resultTypes, types);
  Operation *longer = rebuild(op, operands, resultTypes);
  op->replaceAllUsesWith(longer->getResults().drop_back(types.size()));
  op->erase();
  return longer;
}

scf::IfOp tilewright::runOnlyIf(Value condition, Operation *op) {
  OpBuilder builder(op);
  auto branch = scf::IfOp::create(builder, op->getLoc(), condition, false);
  op->moveBefore(branch.thenYield());
  return branch;
}

scf::IfOp tilewright::runRestOnlyIf(Value condition, Operation *first) {
  scf::IfOp branch = runOnlyIf(condition, first);
  while (Operation *op = branch->getNextNode())
    op->moveBefore(branch.thenYield());
  return branch;
}

SmallVector<Operation *>
tilewright::findSlice(ValueRange values,
                      function_ref<bool(Operation *)> inScope) {
  SetVector<Operation *> ops;
  for (SmallVector<Value> work = values; !work.empty();)
    if (Operation *op = work.pop_back_val().getDefiningOp();
        op && inScope(op) && ops.insert(op))
      llvm::append_range(work, op->getOperands());
  SmallVector<Operation *> sorted = ops.takeVector();
  llvm::sort(sorted, std::mem_fn(&Operation::isBeforeInBlock));
  return sorted;
}

void tilewright::wrapUses(Value value, function_ref<Value()> wrap) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  Value wrapped = wrap();
  for (OpOperand *use : uses)
    use->set(wrapped);
}

void tilewright::setLayout(Value tile, const Layout &layout) {
  RankedTensorType type = cta::withLayout(tile.getType(), layout);
  tile.setType(type);
  if (auto constant = tile.getDefiningOp<arith::ConstantOp>())
    constant.setValueAttr(
        cast<SplatElementsAttr>(constant.getValue()).resizeSplat(type));
}

Value tilewright::createBuffer(Value tile, Location location,
                               ArrayRef<int64_t> shape, unsigned contiguous) {
  auto kernel = tile.getParentRegion()->getParentOfType<tile::KernelOp>();
  auto top = OpBuilder::atBlockBegin(kernel.getBody());
  return cta::AllocOp::create(
      top, location,
      cta::SmemType::get(shape, getElementTypeOrSelf(tile), contiguous),
      IntegerAttr(), IntegerAttr());
}

Value tilewright::convertLayout(OpBuilder &builder, Location location,
                                Value value, Type type,
                                ArrayRef<int64_t> offsets,
                                ArrayRef<int64_t> steps) {
  auto from = cast<RankedTensorType>(value.getType());
  SmallVector<int64_t> shape(from.getShape());
  if (offsets.empty() && from.getShape() != cast<ShapedType>(type).getShape())
    shape = {from.getNumElements()};
  return cta::ConvertOp::create(
      builder, location, type, value,
      createBuffer(value, location, shape, shape.size() - 1), offsets, steps);
}
