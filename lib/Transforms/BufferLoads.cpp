//===- BufferLoads.cpp - Send loads through rings in shared memory --------===//
// Expects: loads have their routes.
// Ensures: each load or gather with a route fills a buffer in a ring's slot,
// and each of its users reads that buffer. Slots are not yet released.
//
// Loads that are used together share a slot, and so one pair of barriers. Each
// such group gets a ring of its own, until cta-issue-mma merges rings.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Overlap.h"
#include "tilewright/Policy/SharedMemory.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_BUFFERLOADSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct BufferLoadsPass
    : tilewright::impl::BufferLoadsPassBase<BufferLoadsPass> {
  void runOnOperation() override;
};
} // namespace

namespace {
enum class Kind : uint8_t {
  /// Used in step with a dot, as its scales are too, or anywhere in a kernel
  /// that has none.
  Operand,
  /// Small, so all the chunks of an epilogue can wait for it once.
  Vector,
  /// A chunk of an epilogue, which should give its slot back early.
  Alone,
};

struct Group {
  Kind kind;
  SmallVector<Operation *> loads;
};
} // namespace

/// Moves the scalar arithmetic behind `values` ahead of `point`, if it can.
static bool hoist(ValueRange values, Operation *point) {
  SmallVector<Operation *> ops = findSlice(values, [&](Operation *op) {
    return op->getBlock() == point->getBlock() && !op->isBeforeInBlock(point);
  });
  if (llvm::any_of(ops, [](Operation *op) {
        return op->getNumRegions() != 0 || !isPure(op);
      }))
    return false;
  for (Operation *op : ops)
    op->moveBefore(point);
  return true;
}

static cta::SmemType getBufferType(Operation *load) {
  return Access::of(load)->getBufferType(cta::getRoute(load).getContiguous());
}

static bool hasRoom(const Group &group, Operation *load) {
  int64_t bytes = getBufferType(load).getBytes();
  for (Operation *member : group.loads)
    bytes += getBufferType(member).getBytes();
  return bytes <= policy::getLargestSlot(Target::of(load));
}

static bool vectorsJoinOperands(Block &block) {
  auto loop = dyn_cast<scf::ForOp>(block.getParentOp());
  if (!loop || block.getOps<tile::DotOp>().empty())
    return false;
  int64_t bytes = 0;
  for (Operation &op : block)
    bytes += cta::getRoute(&op) ? getBufferType(&op).getBytes() : 0;
  return policy::vectorsJoinOperands(bytes, cta::getSchedule(loop),
                                     Target::of(loop));
}

/// A group is filled where its first load stands. A producer that had to stop
/// half way through one could wait for a consumer that waits for the rest.
static void findGroups(Block &block, const Operands &operands,
                       SmallVectorImpl<Group> &groups) {
  size_t first = groups.size();
  bool vectorsJoin = vectorsJoinOperands(block);
  for (Operation *load : llvm::to_vector(llvm::make_pointer_range(block))) {
    // A slot for both sides of a dot would be held for twice as long.
    if (isa<tile::DotOp>(load))
      first = groups.size();
    if (!cta::getRoute(load))
      continue;
    bool isVector = getBufferType(load).isVector();
    Kind kind =
        operands.getAll().empty() ||
                (isVector ? vectorsJoin : operands.feedsDot(load->getResult(0)))
            ? Kind::Operand
        : isVector ? Kind::Vector
                   : Kind::Alone;
    auto open = llvm::reverse(llvm::drop_begin(groups, first));
    auto group = llvm::find_if(open, [&](Group &g) { return g.kind == kind; });
    if (kind != Kind::Alone && group != open.end() && hasRoom(*group, load) &&
        hoist(load->getOperands(), group->loads[0]))
      group->loads.push_back(load);
    else
      groups.push_back({kind, {load}});
  }
}

/// Whether `tile` is only ever multiplied as TF32.
static bool isOnlyRounded(Value tile) {
  SmallVector<Value> work = {tile};
  while (!work.empty())
    for (OpOperand &use : work.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      auto dot = dyn_cast<tile::DotOp>(user);
      if (isa<tile::TransposeOp>(user) || takesBlock(user))
        work.push_back(user->getResult(0));
      else if (!dot || !dot.getTf32() || use == dot.getAccMutable())
        return false;
    }
  return getElementTypeOrSelf(tile).isF32();
}

/// Starts filling `buffer`, and returns the bytes that TMA will bring.
static int64_t fill(OpBuilder &builder, Operation *read, Value buffer) {
  auto load = dyn_cast<tile::LoadOp>(read);
  if (!load) {
    cta::FetchOp::create(builder, read->getLoc(),
                         builder.clone(*read)->getResult(0), buffer);
    return 0;
  }
  cta::RouteAttr route = cta::getRoute(load);
  bool byTma = route.getPath() == cta::Path::Tma;
  auto op = cta::FillOp::create(builder, load.getLoc(), route.getPath(),
                                load.getAddress(), load.getOffsets(), buffer,
                                route.getMulticast());
  if (Attribute reason = load->getAttr(cta::attr::reason))
    op->setAttr(cta::attr::reason, reason);
  return byTma ? tile::getTileBytes(load.getType()) : 0;
}

/// That keeps the tile out of registers until then.
static void readAtEachUse(Operation *op, Value buffer,
                          ArrayRef<int64_t> offsets = {},
                          ArrayRef<int64_t> steps = {}) {
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
    OpBuilder builder(use.getOwner());
    use.set(cta::ReadOp::create(builder, op->getLoc(), use.get().getType(),
                                buffer, offsets, steps));
  }
}

/// A buffer gives any block of its tile, in any layout, with no further copy.
static void readInstead(Operation *user, Value buffer) {
  auto convert = dyn_cast<cta::ConvertOp>(user);
  if (convert && convert.keepsAxes())
    readAtEachUse(user, buffer, convert.getOffsets(), convert.getSteps());
  else if (auto slice = dyn_cast<tile::SliceOp>(user); takesBlock(slice))
    readAtEachUse(user, buffer, slice.getOffsets(), slice.getSteps());
  else
    return;
  user->erase();
}

static void bufferGroup(tile::KernelOp kernel, Group &group) {
  Operation *first = group.loads[0];
  Location location = first->getLoc();
  // With the strictest alignment first, buffers need no padding between them.
  llvm::stable_sort(group.loads, [](Operation *a, Operation *b) {
    return getBufferType(a).getAlignment() > getBufferType(b).getAlignment();
  });
  SmallVector<int64_t> offsets;
  int64_t size = 0;
  bool multicast = false;
  for (Operation *load : group.loads) {
    offsets.push_back(size);
    size += getBufferType(load).getBytes();
    multicast |= !cta::getRoute(load).getMulticast().empty();
  }

  auto builder = OpBuilder::atBlockBegin(kernel.getBody());
  auto ring = cta::RingOp::create(
      builder, location,
      llvm::alignTo(size, getBufferType(group.loads[0]).getAlignment()),
      group.kind == Kind::Operand && first->getParentOfType<scf::ForOp>(),
      multicast, /*held=*/1, {}, {}, {});

  builder.setInsertionPoint(first);
  auto getBuffer = [&](Value slot, size_t i) -> Value {
    Operation *load = group.loads[i];
    return cta::BufferOp::create(
        builder, load->getLoc(), getBufferType(load), slot, offsets[i],
        cta::getRoute(load).getPath() == cta::Path::Tma &&
            isOnlyRounded(load->getResult(0)));
  };
  Value empty = cta::AcquireOp::create(builder, location, ring);
  int64_t bytes = 0;
  for (auto [i, load] : llvm::enumerate(group.loads))
    bytes += fill(builder, load, getBuffer(empty, i));
  cta::CommitOp::create(builder, location, empty, bytes);

  Value full = cta::WaitOp::create(builder, location, ring);
  // cp.async writes as threads do, and wgmma reads by another route.
  if (Target::of(kernel).hasWgmma &&
      llvm::any_of(group.loads, llvm::IsaPred<tile::GatherOp>))
    cta::FenceOp::create(builder, location);
  for (auto [i, load] : llvm::enumerate(group.loads)) {
    Value buffer = getBuffer(full, i);
    for (Operation *user : llvm::make_early_inc_range(load->getUsers()))
      readInstead(user, buffer);
    readAtEachUse(load, buffer);
  }
  for (Operation *load : group.loads)
    load->erase();
}

void BufferLoadsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  Operands operands(grid);
  SmallVector<Group> groups;
  grid.walk([&](Block *block) { findGroups(*block, operands, groups); });
  for (Group &group : llvm::reverse(groups))
    bufferGroup(kernel, group);
}
