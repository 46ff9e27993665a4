//===- Rewrite.cpp - Edits that several passes make -----------------------===//

#include "Rewrite.h"

using namespace mlir;
using namespace tilewright;

tile::GridOp tilewright::findGrid(tile::KernelOp kernel) {
  auto grids = kernel.getBody()->getOps<tile::GridOp>();
  if (!grids.empty() && !contains<tile::BlockPtrOp, tile::DescriptorOp>(kernel))
    return *grids.begin();
  kernel.emitError("this pass runs between tile-expand and cta-schedule-grid");
  return {};
}

tile::GridOp tilewright::findGridWithLayouts(tile::KernelOp kernel) {
  WalkResult walk = kernel.walk([](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      if (tile::isTile(type) && !cta::hasLayout(type))
        return op->emitError("this pass runs after cta-assign-layouts");
    return success();
  });
  return walk.wasInterrupted() ? tile::GridOp() : findGrid(kernel);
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

void tilewright::wrapUses(Value value, function_ref<Value()> wrap) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
  Value wrapped = wrap();
  for (OpOperand *use : uses)
    use->set(wrapped);
}

Value tilewright::writeToShared(OpBuilder &builder, Location location,
                                Value value, cta::SmemType type, bool forMma) {
  auto kernel = value.getParentRegion()->getParentOfType<tile::KernelOp>();
  auto top = OpBuilder::atBlockBegin(kernel.getBody());
  Value buffer =
      cta::AllocOp::create(top, location, type, IntegerAttr(), IntegerAttr());
  // Slower warps may still be reading what the buffer held last time.
  cta::BarrierOp::create(builder, location);
  cta::WriteOp::create(builder, location, value, buffer);
  if (forMma)
    cta::FenceOp::create(builder, location);
  cta::BarrierOp::create(builder, location);
  return buffer;
}

Value tilewright::convertLayout(OpBuilder &builder, Location location,
                                Value value, Type type) {
  auto from = cast<RankedTensorType>(value.getType());
  SmallVector<int64_t> shape(from.getShape());
  if (from.getShape() != cast<ShapedType>(type).getShape())
    shape = {from.getNumElements()};
  auto buffer =
      cta::SmemType::get(shape, from.getElementType(), shape.size() - 1);
  return cta::ReadOp::create(
      builder, location, type,
      writeToShared(builder, location, value, buffer, /*forMma=*/false));
}
