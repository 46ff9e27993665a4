//===- LeadingAxes.cpp - Tiles with leading axes of size 1 ----------------===//
//
// A tile covers its tensor's last axes, so `tensor<1x128x64xf16>` is the same
// elements as `tensor<128x64xf16>`. The extra axes go as soon as the text is
// parsed, so the ops here are not yet verified, and may lack any part.
//
//===----------------------------------------------------------------------===//

#include "tilewright/IR/Tile.h"

using namespace mlir;
using namespace tilewright;

/// Two axes always stay: `tensor<1x64xf16>` is a matrix with one row.
static size_t countExtraAxes(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() <= 2)
    return 0;
  ArrayRef<int64_t> extra = tensor.getShape().drop_back(2);
  return llvm::all_of(extra, [](int64_t size) { return size == 1; })
             ? extra.size()
             : 0;
}

static RankedTensorType dropExtraAxes(RankedTensorType type) {
  return type.clone(type.getShape().drop_front(countExtraAxes(type)));
}

/// Offsets that are not 0 along those axes stay, for the verifier to refuse.
static void dropExtraOffsets(tile::SliceOp slice, size_t extra) {
  DenseI64ArrayAttr offsets = slice.getProperties().offsets,
                    steps = slice.getProperties().steps;
  if (!offsets || !steps || size_t(offsets.size()) != extra + 2 ||
      steps.size() != offsets.size() ||
      llvm::any_of(offsets.asArrayRef().drop_back(2),
                   [](int64_t offset) { return offset != 0; }))
    return;
  slice.setOffsets(offsets.asArrayRef().take_back(2));
  slice.setSteps(steps.asArrayRef().take_back(2));
}

/// One of the dropped axes becomes negative, for the verifier to refuse.
static void renumberAxis(tile::ConcatOp concat) {
  IntegerAttr axis = concat.getProperties().axis;
  if (!axis || !axis.getType().isSignlessInteger(64) ||
      concat->getNumOperands() == 0)
    return;
  concat.setAxis(concat.getAxis() -
                 countExtraAxes(concat->getOperand(0).getType()));
}

void tile::dropLeadingAxes(Region &region) {
  SmallVector<Operation *> reshapes;
  region.walk([&](Operation *op) {
    if (auto concat = dyn_cast<ConcatOp>(op))
      renumberAxis(concat);
    if (op->getNumOperands() != 1 || op->getNumResults() != 1)
      return;
    size_t extra = countExtraAxes(op->getOperand(0).getType());
    if (auto slice = dyn_cast<SliceOp>(op); slice && extra)
      dropExtraOffsets(slice, extra);
    if (isa<ReshapeOp>(op) &&
        (extra || countExtraAxes(op->getResult(0).getType())))
      reshapes.push_back(op);
  });

  AttrTypeReplacer replacer;
  replacer.addReplacement([](RankedTensorType type) -> Type {
    return countExtraAxes(type) ? dropExtraAxes(type) : type;
  });
  replacer.addReplacement([](DenseIntOrFPElementsAttr constant) -> Attribute {
    if (!countExtraAxes(constant.getType()))
      return constant;
    return constant.reshape(
        dropExtraAxes(cast<RankedTensorType>(constant.getType())));
  });
  for (Operation &op : region.getOps())
    replacer.recursivelyReplaceElementsIn(&op, /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);

  // One that stood between a load and a dot would hide the load. An editor may
  // still point at the op, so it is left for tile-expand to erase.
  for (Operation *op : reshapes)
    if (Value from = op->getOperand(0), to = op->getResult(0);
        from != to && from.getType() == to.getType())
      to.replaceAllUsesWith(from);
}
