//===- RouteStores.cpp - Choose each store's path -------------------------===//
// Expects: loads have their routes.
// Ensures: each store goes by TMA or has a reason not to, and a barrier stands
// between any two accesses by which different threads may touch one element.
//===----------------------------------------------------------------------===//

#include "OrderAccesses.h"
#include "Rewrite.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Policy/Overlap.h"
#include "tilewright/Policy/SharedMemory.h"
#include "tilewright/Target/Target.h"
#include "tilewright/Transforms/Passes.h"

#include <numeric>

namespace tilewright {
#define GEN_PASS_DEF_ROUTESTORESPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;
using policy::maxPieceBytes;

namespace {
struct RouteStoresPass
    : tilewright::impl::RouteStoresPassBase<RouteStoresPass> {
  void runOnOperation() override;
};
} // namespace

/// The widest swizzle.
static constexpr int64_t maxLineBytes = 128;

/// The box that a warp stores at once. It holds all lanes and no other warp's
/// elements. Null if there is none.
static cta::SmemType choosePiece(const Access &store, unsigned contiguous,
                                 int64_t warps) {
  RankedTensorType type = store.getType();
  const Layout &layout = cta::getLayout(type);
  if (type.getRank() != 2 || layout.count(Digit::Warp) != warps)
    return {};
  int64_t element = tile::getElementBytes(type.getElementType());
  Position piece(2);
  int64_t limit = maxLineBytes / element;
  for (unsigned axis : {contiguous, 1 - contiguous}) {
    int64_t lanes = 1, own = 1, weight = 1;
    bool pastWarps = false;
    for (Digit digit : layout.getDigits(axis)) {
      weight *= digit.size;
      pastWarps |= digit.owner == Digit::Warp;
      own = pastWarps ? own : weight;
      lanes = digit.owner == Digit::Lane ? weight : lanes;
    }
    piece[axis] = std::gcd(own, limit);
    if (weight != type.getDimSize(axis) || piece[axis] % lanes != 0)
      return {};
    limit = maxPieceBytes / element / piece[axis];
  }
  int64_t lineBytes = piece[contiguous] * element;
  auto buffer = cta::SmemType::get(piece, type.getElementType(), contiguous);
  if (lineBytes % 16 != 0 || piece[1 - contiguous] > Target::tmaBoxExtent)
    return {};
  return buffer;
}

/// For an atomic sum of a whole block, the box in which TMA can make it. Direct
/// sums keep their registers until L2 has taken them. Null if there is none.
static cta::SmemType choosePieceToAdd(const Access &access, int64_t warps) {
  auto atomic = dyn_cast<tile::AtomicOp>(access.getOperation());
  if (!atomic || atomic.getKind() != tile::Update::Add ||
      !atomic->use_empty() ||
      !isa<FloatType>(access.getType().getElementType()) ||
      !Target::of(atomic).hasTma)
    return {};
  std::optional<Position> factors = findBlockAlignment(access);
  IndexRun run = IndexRun::of(access);
  if (!factors || !run.obstacle.empty())
    return {};
  // TMA takes no negative offset, so each piece must be all on one side of 0.
  cta::SmemType piece = choosePiece(access, run.axis, warps);
  return piece && (*factors)[0] % piece.getShape()[0] == 0 &&
                 (*factors)[1] % piece.getShape()[1] == 0
             ? piece
             : cta::SmemType();
}

/// A store, and the box that a warp stores at once.
using Staged = std::pair<Access, cta::SmemType>;

/// Replaces the stores with ones by TMA, which share one staging area.
static void stage(tile::KernelOp kernel, ArrayRef<Staged> staged) {
  int64_t slotBytes = 0;
  for (cta::SmemType piece : llvm::make_second_range(staged))
    slotBytes = std::max(slotBytes, piece.getBytes());
  auto builder = OpBuilder::atBlockBegin(kernel.getBody());
  Value staging = cta::StagingOp::create(
      builder, staged[0].first.getOperation()->getLoc(), slotBytes, {}, {});
  for (const auto &[access, piece] : staged) {
    Operation *store = access.getOperation();
    builder.setInsertionPoint(store);
    bool adds = access.isIndexed();
    SmallVector<Value> offsets = adds ? createBlockOffsets(builder, access)
                                      : SmallVector<Value>(access.getOffsets());
    cta::TmaStoreOp::create(builder, store->getLoc(), access.getAddress(),
                            offsets, access.getValue(), staging, piece, adds)
        ->setAttr(cta::attr::reason,
                  builder.getStringAttr("aligned, in whole 16-byte units"));
    store->erase();
  }
}

void RouteStoresPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  int64_t warps = cta::getSchedule(kernel).warpgroups * warpsPerGroup;
  SmallVector<Access, 8> accesses = Access::collect(grid);
  DenseSet<Operation *> ordered = orderAccesses(accesses, warps);
  bool isPipelined = contains<tile::DotOp>(grid) ||
                     llvm::any_of(accesses, [](const Access &load) {
                       return cta::getRoute(load.getOperation());
                     });
  SmallVector<Staged, 2> staged;
  bool canStage = policy::hasRoomToStage(grid, warps * maxPieceBytes);
  for (const Access &access : accesses) {
    if (!access.isStore())
      continue;
    Operation *store = access.getOperation();
    bool staysDirect = ordered.contains(store);
    if (cta::SmemType piece = choosePieceToAdd(access, warps);
        piece && isPipelined && canStage && !staysDirect) {
      staged.push_back({access, piece});
      continue;
    }
    std::optional<std::string> obstacle = access.findAsyncObstacle();
    if (!obstacle && staysDirect)
      obstacle = "it has to stay in order with another access";
    if (!obstacle && !canStage)
      obstacle = "staging it would leave the operands only one stage";
    if (!obstacle) {
      unsigned contiguous = access.getContiguousAxis().value_or(0);
      if (cta::SmemType piece = choosePiece(access, contiguous, warps);
          piece && !policy::isGoodDirect(access, contiguous, isPipelined)) {
        staged.push_back({access, piece});
        continue;
      }
      obstacle = "staging the tile would gain nothing in its layout";
    }
    store->setAttr(cta::attr::reason,
                   StringAttr::get(&getContext(), *obstacle));
  }
  if (!staged.empty())
    stage(kernel, staged);
}
