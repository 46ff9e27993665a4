//===- TensorMap.cpp - TMA descriptors, from host or device ---------------===//

#include "TensorMap.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

TensorMap::TensorMap(Emitter &e, Value address, ValueRange offsets,
                     cta::SmemType buffer, int64_t length, int64_t lines,
                     Signature::Elements elements)
    : e(e), address(address),
      swizzle(buffer.getSwizzle() > 16 ? buffer.getSwizzle() : 0),
      elements(elements) {
  auto tensor = tile::TensorArgument::of(address);
  auto rank = int64_t(offsets.size());
  axes = {tensor.getFacts().getContiguous()};
  for (int64_t axis : llvm::reverse(llvm::seq(rank)))
    if (axis != axes[0])
      axes.push_back(axis);
  box.assign(rank, 1);
  box[0] = length;
  if (!buffer.isVector())
    box[1] = lines;
  encoded =
      e.signature.getTensorMap(tensor.index, axes, box, swizzle, elements);
  SmallVector<Extent> extents = e.getExtents(address);
  for (int64_t axis : axes) {
    origin.push_back(e.lookupInt(offsets[axis]));
    sizes.push_back(extents[axis].size);
  }
}

/// The axes that the views on the way to `address` narrow.
static SetVector<int64_t> getNarrowedAxes(Value address) {
  SetVector<int64_t> axes;
  for (auto view = address.getDefiningOp<tile::ViewOp>(); view;
       view = view.getTensor().getDefiningOp<tile::ViewOp>())
    axes.insert(view.getAxisAttr().getInt());
  return axes;
}

void TensorMap::edit(Int descriptor) {
  auto words = VectorType::get(4, e.getI32Type());
  for (int64_t offset = 0; offset < Signature::workspaceUnit; offset += 16) {
    Value from = LLVM::GEPOp::create(e, encoded.getType(), e.getI8Type(),
                                     encoded, ValueRange(e.i32(offset)));
    SmallVector<Value> operands =
        e.fromVector(LLVM::LoadOp::create(e, words, from, 16));
    operands.push_back(descriptor + offset);
    e.update("st.global.v4.b32 [$4], {$0, $1, $2, $3};", {}, operands);
  }

  auto tensor = tile::TensorArgument::of(address);
  int64_t element = tile::getElementBytes(tensor.declaration.getElementType());
  SmallVector<Extent> extents = e.getExtents(address);
  Int offset = e.i64(0);
  for (int64_t axis : getNarrowedAxes(address)) {
    Int stride = axis == axes[0]
                     ? e.i64(1)
                     : e.wrap(e.signature.getStride(tensor.index, axis));
    offset = offset + extents[axis].start * stride;
    // A descriptor cannot be empty, but no copy goes near an empty view.
    e.update("tensormap.replace.tile.global_dim.global.b1024.b32 [$0], " +
                 std::to_string(llvm::find(axes, axis) - axes.begin()) +
                 ", $1;",
             {}, {descriptor, extents[axis].size.max(1).toWidth(32)});
  }
  // TMA needs a base that it can read, even to pad. Past the pointer that the
  // runtime gives for an empty tensor, there may be no memory.
  for (Extent extent : extents)
    offset = offset.onlyIf(extent.size.differs(0), 0);
  Int base = e.wrap(e.signature.getPointer(tensor.index)) + offset * element;
  e.update("tensormap.replace.tile.global_address.global.b1024.b64 [$0], $1;",
           {}, {descriptor, base});
  e.update("fence.proxy.tensormap::generic.release.gpu;\n\t"
           "fence.proxy.tensormap::generic.acquire.gpu [$0], 128;",
           {}, descriptor);
  // The fence only starts the invalidation of TMA's cache; this waits for it.
  NVVM::CpAsyncBulkCommitGroupOp::create(e);
  NVVM::CpAsyncBulkWaitGroupOp::create(e, 0, e.getUnitAttr());
}

/// Each of `owners` threads has `rotation` descriptors for `user` in each
/// block.
Value TensorMap::getForView(const void *user, int64_t owners, Int owner,
                            int64_t rotation, function_ref<void()> beforeEdit) {
  SmallVector<Extent> extents = e.getExtents(address);
  SmallVector<Int> keys;
  // One is added so that the variables' first values match no view.
  for (int64_t axis : getNarrowedAxes(address))
    keys.append(
        {extents[axis].start.toWidth(32) + 1, extents[axis].size.toWidth(32)});
  if (keys.empty())
    return encoded;

  DescriptorCache &cache = e.descriptors[{user, address}];
  if (!cache.slot)
    cache = {
        e.signature.reserveDescriptors(owners * rotation), e.createVariable(),
        llvm::map_to_vector(keys, [&](Int) { return e.createVariable(); })};
  auto locate = [&] {
    Int number = owner * rotation + e.get(cache.slot) + cache.first;
    Int unit =
        number.toWidth(64) *
            e.wrap(NVVM::GridDimXOp::create(e, e.getI32Type())).toWidth(64) +
        e.wrap(NVVM::BlockIdXOp::create(e, e.getI32Type())).toWidth(64) + 1;
    return e.wrap(e.signature.getWorkspace()) + unit * Signature::workspaceUnit;
  };

  Int changed = e.truth(false);
  for (auto [key, variable] : llvm::zip(keys, cache.keys)) {
    changed = key.differs(e.get(variable)) | changed;
    e.set(variable, key);
  }
  e.when(changed, [&] {
    beforeEdit();
    e.set(cache.slot, (e.get(cache.slot) + 1) % rotation);
    edit(locate());
  });
  return LLVM::IntToPtrOp::create(e, encoded.getType(), locate());
}

Value TensorMap::getForLoads(Operation *load, int64_t inFlight) {
  return getForView(load, 1, e.i32(0), inFlight + 1, [] {});
}

Value TensorMap::getForStores() {
  return getForView(
      encoded.getAsOpaquePointer(), e.team.role.getWarpsAttr().getInt(),
      e.team.number * e.team.getWarps() + e.team.warp, 1,
      [&] { NVVM::CpAsyncBulkWaitGroupOp::create(e, 0, UnitAttr()); });
}

Value TensorMap::getForRemainder() {
  return e.signature.getTensorMap(tile::TensorArgument::of(address).index, axes,
                                  box, swizzle, elements, /*remainder=*/true);
}
