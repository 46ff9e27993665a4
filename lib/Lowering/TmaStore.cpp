//===- TmaStore.cpp - Store a tile by TMA, in pieces ----------------------===//

#include "SharedAccess.h"
#include "TensorMap.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// The low digits of `layout`, which cover one piece.
static Layout getPieceLayout(const Layout &layout, ArrayRef<int64_t> piece) {
  SmallVector<Layout::Digits, 2> axes;
  for (auto [axis, size] : llvm::enumerate(piece)) {
    Layout::Digits &digits = axes.emplace_back();
    int64_t rest = size;
    for (Digit digit : layout.getDigits(axis)) {
      digit.size = std::min(digit.size, rest);
      rest /= digit.size;
      digits.push_back(digit);
    }
  }
  return Layout(axes);
}

static bool runsBesideMma(Operation *op) {
  for (; op; op = op->getPrevNode()) {
    if (auto wait = dyn_cast<cta::MmaWaitOp>(op))
      return wait.getPending() > 0;
    if (isa<cta::MmaOp>(op))
      return true;
  }
  return false;
}

void lowering::emit(Emitter &e, cta::TmaStoreOp op) {
  cta::SmemType piece = op.getPiece();
  auto staging = op.getStaging().getDefiningOp<cta::StagingOp>();
  int64_t depth = staging.getDepthAttr().getInt();
  const Layout &layout = cta::getLayout(op.getValue().getType());
  Layout pieceLayout = getPieceLayout(layout, piece.getShape());
  SmallVector<Value> parts = e.lookup(op.getValue());
  TensorMap tensor(e, op.getTensor(), op.getOffsets(), piece,
                   piece.getLineLength(), piece.getLineCount(),
                   op.getAdds() ? Signature::Elements::Added
                                : Signature::Elements::Moved);
  e.signature.relyOn(tile::TensorArgument::of(op.getTensor()).index,
                     Signature::Reliance::WholeRows);
  Value next = e.getCursor(staging).next;
  Int warp = e.team.number * e.team.getWarps() + e.team.warp;
  // With several, or a reduction, ptxas gathers so much work that it spills.
  bool hasOtherOutputs =
      !op->getBlock()->getOps<cta::WarpReduceOp>().empty() ||
      llvm::any_of(staging->getUsers(), [&](Operation *user) {
        return cast<cta::TmaStoreOp>(user).getTensor() != op.getTensor();
      });
  bool isBesideMma = runsBesideMma(op);

  auto stage = [&](const Position &corner) {
    SmallVector<Value> own;
    for (const Position &at : pieceLayout.getRegisterPositions())
      own.push_back(
          parts[layout.getRegisterAt({corner[0] + at[0], corner[1] + at[1]})]);
    Int slot = e.get(next);
    e.set(next, (slot + 1).onlyIf((slot + 1).differs(depth), 0));
    Int base = (warp * depth + slot) * staging.getSlotBytesAttr().getInt() +
               staging.getOffsetAttr().getInt();
    writeShared(e, piece, base, cta::withLayout(piece.getTile(), pieceLayout),
                own, {}, isBesideMma);
    return base;
  };
  auto send = [&](const Position &corner, Int base) {
    auto getCorner = [&](unsigned axis) {
      return e.getThreadPosition(layout, axis, Int(), e.team.warp) +
             corner[axis];
    };
    Int issues = e.lane.equals(0);
    SmallVector<Value> coordinates;
    SmallVector<Int> position = tensor.origin;
    position[0] = position[0] + getCorner(piece.getContiguous()).toWidth(64);
    position[1] =
        position[1] + getCorner(1 - piece.getContiguous()).toWidth(64);
    for (auto [at, size] : llvm::zip(position, tensor.sizes)) {
      issues = issues & at.below(size);
      coordinates.push_back(at.toWidth(32));
    }
    e.when(issues, [&] {
      if (op.getAdds())
        NVVM::CpAsyncBulkTensorReduceOp::create(
            e, tensor.getForStores(), e.getSharedPointer(base),
            NVVM::TMAReduxKind::ADD, NVVM::TMAStoreMode::TILE, coordinates,
            Value());
      else
        NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
            e, tensor.getForStores(), e.getSharedPointer(base), coordinates,
            Value(), NVVM::TMAStoreMode::TILE, Value());
    });
    // An empty group keeps the count of groups in step with the rotation.
    NVVM::CpAsyncBulkCommitGroupOp::create(e);
  };

  SmallVector<Position, 4> corners;
  for (const Position &at : layout.getRegisterPositions())
    if (at[0] % piece.getShape()[0] == 0 && at[1] % piece.getShape()[1] == 0)
      corners.push_back(at);
  // A fence waits behind all that MMAs read. In their loop, the last trip's
  // pieces have long gone, so one fence can serve all that the slots hold.
  size_t batch = op.streams() && isBesideMma ? depth : 1;
  for (ArrayRef<Position> rest = corners; !rest.empty();) {
    ArrayRef<Position> now = rest.take_front(batch);
    rest = rest.drop_front(now.size());
    NVVM::CpAsyncBulkWaitGroupOp::create(e, depth - now.size(),
                                         e.getUnitAttr());
    e.syncWarp();
    auto bases = llvm::map_to_vector(now, stage);
    e.fenceAsync();
    for (auto [corner, base] : llvm::zip(now, bases))
      send(corner, base);
    if (hasOtherOutputs)
      e.holdOrder();
  }
}
