//===- CtaOps.cpp - Rules of the cta dialect's ops ------------------------===//

#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::cta;

#define GET_OP_CLASSES
#include "tilewright/IR/Cta.op.cpp.inc"

RingOp cta::getRing(Value slot) {
  Operation *source = slot.getDefiningOp();
  return isa_and_present<AcquireOp, WaitOp>(source)
             ? source->getOperand(0).getDefiningOp<RingOp>()
             : RingOp();
}

int64_t RingOp::getSlotAlignment() {
  return getNaturalAlignment(int64_t(getSlotBytes()));
}

bool RoleOp::isInnermost() { return getBody()->getOps<RoleOp>().empty(); }

RoleOp cta::getConsumers(tile::KernelOp kernel) {
  return cast<RoleOp>(kernel.getBody()->back());
}

int64_t cta::countThreads(tile::KernelOp kernel) {
  RoleOp last = getConsumers(kernel);
  return int64_t(last.getFirst() + last.getWarps()) * warpSize;
}

LogicalResult RoleOp::verify() {
  // The next op is not verified yet, so it may lack any attribute.
  auto next = dyn_cast_if_present<RoleOp>((*this)->getNextNode());
  if ((*this)->getNextNode() &&
      (!next || (next.getFirstAttr() &&
                 next.getFirstAttr().getValue().ult(getFirst() + getWarps()))))
    return emitError("only a role for later warps may follow a role");
  if (auto parent = dyn_cast<RoleOp>((*this)->getParentOp());
      parent &&
      (getFirst() < parent.getFirst() ||
       getFirst() + getWarps() > parent.getFirst() + parent.getWarps()))
    return emitError("a role's warps must be among its parent's");
  if (getTeams() > 2 || getWarps() % getTeams() != 0)
    return emitError("a role's warps must form one team or two equal teams");
  if (getElected() && getWarps() != 1)
    return emitError("a thread is elected from one warp");
  if (getRegisters() &&
      (getFirst() % warpsPerGroup != 0 || getWarps() % warpsPerGroup != 0))
    return emitError("only whole warpgroups can change their registers");
  return success();
}

LogicalResult TileLoopOp::verify() {
  if (getBody()->getNumArguments() != 1 ||
      !getBody()->getArgument(0).getType().isIndex())
    return emitError("the loop's body takes one index");
  return success();
}

/// `tile` is all of `buffer`, unless `offsets` or `steps` say which part.
static LogicalResult verifyPart(Operation *op, RankedTensorType tile,
                                SmemType buffer, ArrayRef<int64_t> offsets = {},
                                ArrayRef<int64_t> steps = {}) {
  if ((!offsets.empty() || !steps.empty()) && hasLayout(tile))
    return tile::verifySlice(op, buffer.getTile(), tile, offsets, steps);
  RankedTensorType plain = tile.dropEncoding();
  if (buffer.isVector())
    plain = plain.clone(tile.getNumElements());
  if (!hasLayout(tile) || plain != buffer.getTile())
    return op->emitError("the tile must have a layout, and the buffer's shape "
                         "and element type");
  return success();
}

LogicalResult ReadOp::verify() {
  return verifyPart(*this, getType(), getBuffer().getType(), getOffsets(),
                    getSteps());
}

LogicalResult ConvertOp::verify() {
  if (!getBuffer().getDefiningOp<AllocOp>())
    return emitError("a conversion needs a buffer from cta.alloc");
  SmemType buffer = getBuffer().getType();
  if (failed(verifyPart(*this, getSource().getType(), buffer)))
    return failure();
  return verifyPart(*this, getType(), buffer, getOffsets(), getSteps());
}

LogicalResult WriteOp::verify() {
  return verifyPart(*this, getValue().getType(), getBuffer().getType(),
                    getOffsets(), Position(getOffsets().size(), 1));
}

LogicalResult CommitOp::verify() {
  if (!getSlot().getDefiningOp<AcquireOp>())
    return emitError("only an acquired slot can be committed");
  return success();
}

LogicalResult WarpReduceOp::verify() {
  RankedTensorType source = getSource().getType();
  if (getAxis() >= uint64_t(source.getRank()))
    return emitError() << source << " has no axis " << int64_t(getAxis());
  if (!hasLayout(source) || !hasLayout(getType()) ||
      source.getElementType() != getType().getElementType() ||
      getLayout(source).dropAxis(getAxis()).count(Digit::Register) !=
          getLayout(getType()).count(Digit::Register))
    return emitError(
        "the result must have the source's element type, and a "
        "layout with a register for each line that a thread reduces");
  return success();
}

LogicalResult CombineOp::verify() {
  ArrayRef<int64_t> owners = getOwners().value_or(ArrayRef<int64_t>());
  if (getInputs().empty() ||
      getInputs().size() != (getOwners() ? owners.size() : 1) ||
      !llvm::all_equal(llvm::map_range(getInputs(), [](Value input) {
        return getElementTypeOrSelf(input);
      })))
    return emitError("a combination takes one tile, or one for each of its "
                     "owners, all with one element type");
  uint64_t ranks = std::min(getSchedule(*this).getClusterSize(), mostOwners);
  if (llvm::any_of(owners, [&](uint64_t rank) { return rank >= ranks; }))
    return emitError("an owner must be a rank below ") << ranks;
  int64_t least = isWhole() ? leastPartBytes : leastSharedBytes;
  int64_t whole =
      isWhole() ? getBufferType(cast<RankedTensorType>(getType(0))).getBytes()
                : least;
  auto ring = getRing().getDefiningOp<RingOp>();
  if (!ring || !ring->hasOneUse() || !ring.getMulticast() ||
      ring.getDepth() != 1 ||
      int64_t(ring.getSlotBytes()) < std::min(whole, least))
    return emitError("a combination needs a multicast ring of its own, with "
                     "one slot that holds the tile or ")
           << least << " bytes";
  return success();
}

LogicalResult BufferOp::verify() {
  RingOp ring = getRing(getSlot());
  if (!ring)
    return emitError("a slot must come straight from its ring");
  auto isOtherFill = [](Operation *user) {
    auto fill = dyn_cast<FillOp>(user);
    return isa<WriteOp, FetchOp>(user) ||
           (fill &&
            fill.getPathAttr() != PathAttr::get(user->getContext(), Path::Tma));
  };
  if (getRounded() && (!getType().getTile().getElementType().isF32() ||
                       llvm::any_of((*this)->getUsers(), isOtherFill)))
    return emitError("only TMA rounds, and only f32");
  if (getOffset() % getType().getAlignment() != 0 ||
      getOffset() + getType().getBytes() > ring.getSlotBytes())
    return emitError() << "the buffer must lie within its slot of "
                       << ring.getSlotBytes() << " bytes, at a multiple of "
                       << getType().getAlignment();
  return success();
}

static LogicalResult verifyAddress(Operation *op, Value address,
                                   OperandRange offsets, SmemType buffer) {
  auto tensor = tile::TensorArgument::of(address);
  if (!tensor || tensor.declaration.getRank() != offsets.size() ||
      offsets.size() < buffer.getShape().size() ||
      tensor.declaration.getTileElement() != buffer.getTile().getElementType())
    return op->emitError("the offsets and the buffer must match the tensor");
  return success();
}

static LogicalResult verifyAligned(Operation *op, Value address,
                                   OperandRange offsets, SmemType buffer) {
  if (failed(verifyAddress(op, address, offsets, buffer)))
    return failure();
  tile::FactsAttr facts = tile::TensorArgument::of(address).getFacts();
  size_t axis =
      offsets.size() - buffer.getShape().size() + buffer.getContiguous();
  if (!facts.getAligned() || facts.getContiguous() != int(axis) ||
      (isa<TmaStoreOp>(op) && !facts.getWholeRows()))
    return op->emitError() << "the tensor's facts do not allow "
                           << (Target::of(op).hasTma ? "TMA" : "cp.async")
                           << " for this buffer";
  return success();
}

static LogicalResult verifyTma(Operation *op, Value address,
                               OperandRange offsets, SmemType buffer) {
  if (!Target::of(op).hasTma)
    return op->emitError() << "TMA is not used on " << Target::of(op).name;
  if (failed(verifyAligned(op, address, offsets, buffer)))
    return failure();
  if (!getTmaBox(buffer, 1))
    return op->emitError("no TMA box tiles this buffer");
  return success();
}

static bool isAcquired(Value buffer) {
  auto part = buffer.getDefiningOp<BufferOp>();
  return part && part.getSlot().getDefiningOp<AcquireOp>();
}

static LogicalResult verifyTmaFill(FillOp fill) {
  if (!isAcquired(fill.getBuffer()))
    return fill.emitError("TMA fills a buffer of an acquired slot");
  SmemType buffer = fill.getBuffer().getType();
  if (failed(verifyTma(fill, fill.getTensor(), fill.getOffsets(), buffer)))
    return failure();
  SmallVector<int64_t, 3> cluster = getSchedule(fill).cluster;
  int64_t shares = 1;
  for (auto [axis, extent] : llvm::enumerate(cluster))
    shares *= llvm::is_contained(fill.getMulticast(), axis) ? extent : 1;
  if (!getTmaBox(buffer, shares))
    return fill.emitError("no TMA box tiles a block's share of this buffer");
  return success();
}

LogicalResult FillOp::verify() {
  if (getPath() == Path::Tma)
    return verifyTmaFill(*this);
  if (!getMulticast().empty())
    return emitError("only TMA can fill the buffers of several blocks");
  SmemType buffer = getBuffer().getType();
  if (getPath() == Path::Threads) {
    if (!suitsThreads(buffer))
      return emitError("threads copy whole 16-byte units of a multiple of 8 "
                       "lines, with elements of up to 32 bits");
    return verifyAddress(*this, getTensor(), getOffsets(), buffer);
  }
  if (Target::of(*this).hasTma)
    return emitError() << Target::of(*this).name << " uses TMA instead";
  if (!isAcquired(getBuffer()) || !hasWholeUnits(buffer))
    return emitError("cp.async fills whole 16-byte units of a buffer of an "
                     "acquired slot");
  return verifyAligned(*this, getTensor(), getOffsets(), buffer);
}

LogicalResult FetchOp::verify() {
  auto gather = getRows().getDefiningOp<tile::GatherOp>();
  SmemType buffer = getBuffer().getType();
  if (!gather || !getRoute(gather) || !gather->hasOneUse() || gather.getPad() ||
      gather->getBlock() != (*this)->getBlock() || !isAcquired(getBuffer()) ||
      buffer.isVector())
    return emitError("this takes a gather with a route and no padding value, "
                     "from its own block, to a matrix in an acquired slot");
  return verifyPart(*this, getRows().getType(), buffer);
}

std::optional<Path> cta::getFillPath(Operation *op) {
  if (auto fill = dyn_cast<FillOp>(op))
    return fill.getPath();
  return isa<FetchOp>(op) ? std::optional(Path::Async) : std::nullopt;
}

bool cta::fillsBy(Operation *root, Path path) {
  return hasOp(root, [&](Operation *op) { return getFillPath(op) == path; });
}

bool TmaStoreOp::streams() {
  auto loop = (*this)->getParentOfType<scf::ForOp>();
  return loop && contains<MmaOp>(loop);
}

LogicalResult TmaStoreOp::verify() {
  auto staging = getStaging().getDefiningOp<StagingOp>();
  if (!staging || getPiece().getBytes() > int64_t(staging.getSlotBytes()))
    return emitError("a piece must fit in a slot of the staging buffers");
  if (!hasLayout(getValue().getType()) || getValue().getType().getRank() != 2 ||
      getPiece().isVector())
    return emitError(
        "the tile must have a layout and, like its pieces, two axes");
  if (getAdds() && !isa<Float32Type, Float16Type, BFloat16Type>(
                       getValue().getType().getElementType()))
    return emitError("TMA adds only f32, f16 and bf16");
  return verifyTma(*this, getTensor(), getOffsets(), getPiece());
}
