//===- ShareEpilogue.cpp - Share an epilogue among a cluster's blocks -----===//
// Expects: loops are split, and epilogues are in chunks.
// Ensures: where the first block's epilogue falls into parts that have nothing
// to do with each other, several blocks take those, and each combines only the
// slices that its parts need.
//
// A block reads another's shared memory at a quarter of the rate of L2, so one
// that gathered whole tiles could take as long for that as for its loop.
//===----------------------------------------------------------------------===//

#include "DeadCode.h"
#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Policy/Overlap.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace tilewright {
#define GEN_PASS_DEF_SHAREEPILOGUEPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct ShareEpiloguePass
    : tilewright::impl::ShareEpiloguePassBase<ShareEpiloguePass> {
  void runOnOperation() override;
};

/// Slices that are the same.
using Piece = SmallVector<tile::SliceOp, 1>;

/// The ops of an epilogue that only one block can run, in groups that must stay
/// together. Any block can repeat the others.
class Parts {
public:
  explicit Parts(scf::IfOp epilogue) : body(epilogue.thenBlock()) {}

  void join(Operation *a, Operation *b) {
    groups.unionSets(getTop(a), getTop(b));
  }
  /// Joins each op with those in groups whose results it takes.
  void followResults();
  /// Gives the group of `op` to the block that has the least so far, unless it
  /// has an owner, and counts `work` against that block.
  int64_t assign(Operation *op, int64_t work, MutableArrayRef<int64_t> totals);
  /// None if any block can run `op`.
  std::optional<int64_t> findOwner(Operation *op) const;

private:
  Operation *getTop(Operation *op) const {
    return op ? body->findAncestorOpInBlock(*op) : nullptr;
  }

  Block *body;
  llvm::EquivalenceClasses<Operation *> groups;
  DenseMap<Operation *, int64_t> owners;
};
} // namespace

void Parts::followResults() {
  body->walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (Operation *source = getTop(operand.getDefiningOp());
          source && groups.contains(source))
        join(source, op);
  });
}

int64_t Parts::assign(Operation *op, int64_t work,
                      MutableArrayRef<int64_t> totals) {
  int64_t owner = owners
                      .try_emplace(groups.getLeaderValue(getTop(op)),
                                   llvm::min_element(totals) - totals.begin())
                      .first->second;
  totals[owner] += work;
  return owner;
}

std::optional<int64_t> Parts::findOwner(Operation *op) const {
  if (!groups.contains(getTop(op)))
    return std::nullopt;
  return owners.lookup(groups.getLeaderValue(getTop(op)));
}

/// Empty unless `epilogue` takes only slices of the result, and each element
/// about once.
static SmallVector<Piece> findPieces(cta::CombineOp combine,
                                     scf::IfOp epilogue) {
  SmallVector<Piece> pieces;
  int64_t spare = cast<ShapedType>(combine.getType(0)).getNumElements();
  for (Operation *user : combine->getUsers()) {
    auto slice = dyn_cast<tile::SliceOp>(user);
    if (!slice || !epilogue->isAncestor(slice))
      return {};
    Piece *same = llvm::find_if(pieces, [&](const Piece &piece) {
      return OperationEquivalence::isEquivalentTo(
          piece[0], slice, OperationEquivalence::IgnoreLocations);
    });
    if (same != pieces.end()) {
      same->push_back(slice);
    } else {
      pieces.push_back({slice});
      spare -= slice.getType().getNumElements();
    }
  }
  llvm::stable_sort(pieces, [](Piece a, Piece b) {
    return Position(a[0].getOffsets()) < Position(b[0].getOffsets());
  });
  return spare >= 0 ? pieces : SmallVector<Piece>();
}

/// Fails if `epilogue` has to stay in order with the rest of the first block.
static LogicalResult joinEffects(scf::IfOp epilogue, Parts &parts) {
  for (Operation *op : collect<Operation *>(epilogue)) {
    if (!tile::isObservable(op))
      continue;
    if (!Access::of(op))
      return failure();
    parts.join(op, op);
  }
  SmallVector<Access, 8> accesses = Access::collect(epilogue->getParentOp());
  for (const Access &first : accesses)
    for (const Access &second : accesses) {
      if (!epilogue->isAncestor(second.getOperation()) ||
          !first.conflictsWith(second))
        continue;
      if (epilogue->isAncestor(first.getOperation()))
        parts.join(first.getOperation(), second.getOperation());
      else if (first.isStore())
        return failure();
    }
  return success();
}

/// Replaces `whole` with a combination of `pieces`, which `owners` get.
static void combinePieces(cta::CombineOp whole, ArrayRef<Piece> pieces,
                          ArrayRef<int64_t> owners) {
  ImplicitLocOpBuilder b(whole.getLoc(), whole);
  SmallVector<Value> inputs;
  whole.getResult(0).replaceAllUsesWith(whole.getInputs()[0]);
  for (const Piece &piece : pieces)
    inputs.push_back(b.clone(*piece[0])->getResult(0));
  auto combine = cta::CombineOp::create(
      b, ValueRange(inputs).getTypes(), whole.getKind(), inputs,
      whole.getRing(), whole.getCondition(), b.getDenseI64ArrayAttr(owners),
      whole.getOrdersGlobal());
  whole.erase();
  for (auto [piece, result] : llvm::zip(pieces, combine.getResults()))
    for (tile::SliceOp slice : piece)
      slice.replaceAllUsesWith(result);

  auto grid = combine->getParentOfType<tile::GridOp>();
  tile::Schedule schedule = cta::getSchedule(grid);
  SmallVector<int64_t> bytes(schedule.split);
  for (auto [input, owner] : llvm::zip(inputs, owners))
    bytes[owner] += cta::getLayout(input.getType()).count(Digit::Register) *
                    tile::getElementBytes(getElementTypeOrSelf(input)) *
                    schedule.warpgroups * threadsPerGroup;
  int64_t sent =
      combine.countRegions(schedule.split) * *llvm::max_element(bytes);
  combine.getRing().getDefiningOp<cta::RingOp>().setSlotBytes(
      policy::chooseCombiningBytes(
          grid, std::max(sent, cta::CombineOp::leastSharedBytes)));
}

/// The branch that ends the grid's body, if only the first block takes it.
static scf::IfOp findEpilogue(tile::GridOp grid) {
  auto branches = llvm::to_vector(grid.getBody()->getOps<scf::IfOp>());
  if (branches.empty() || branches.back()->getNextNode() ||
      branches.back().elseBlock())
    return {};
  auto test = branches.back().getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
      !isZeroInteger(test.getRhs()))
    return {};
  Value rank = test.getLhs();
  if (auto withTail = rank.getDefiningOp<arith::SelectOp>())
    rank = withTail.getTrueValue();
  return rank.getDefiningOp<cta::RankOp>() ? branches.back() : scf::IfOp();
}

/// Adds a copy of `epilogue` with only the parts of the block `rank`. Where
/// `isShared` is false, a block has its grid point to itself, and runs them
/// all.
static void copyForBlock(scf::IfOp epilogue, const Parts &parts, int64_t rank,
                         Value isShared) {
  using namespace arith;
  ImplicitLocOpBuilder b(epilogue.getLoc(), epilogue);
  Value runs = CmpIOp::create(b, CmpIPredicate::eq, cta::RankOp::create(b),
                              ConstantIndexOp::create(b, rank));
  if (isShared)
    runs = SelectOp::create(b, isShared, runs, epilogue.getCondition());
  b.setInsertionPoint(
      scf::IfOp::create(b, runs, /*withElseRegion=*/false).thenYield());
  IRMapping copies;
  for (Operation &op : epilogue.thenBlock()->without_terminator())
    if (parts.findOwner(&op).value_or(rank) == rank)
      b.clone(op, copies);
}

void ShareEpiloguePass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  int64_t blocks =
      std::min(cta::getSchedule(kernel).split, cta::CombineOp::mostOwners);
  scf::IfOp epilogue = blocks > 1 ? findEpilogue(grid) : scf::IfOp();
  if (!epilogue)
    return;
  Parts parts(epilogue);
  SmallVector<std::pair<cta::CombineOp, SmallVector<Piece>>, 1> combined;
  for (cta::CombineOp combine : collect<cta::CombineOp>(grid)) {
    if (combine.getNumResults() != 1)
      return;
    if (!combine.getOwners())
      continue;
    for (const Piece &piece :
         combined.emplace_back(combine, findPieces(combine, epilogue)).second)
      for (tile::SliceOp slice : piece)
        parts.join(piece[0], slice);
  }
  if (failed(joinEffects(epilogue, parts)))
    return;
  parts.followResults();

  SmallVector<int64_t> totals(blocks);
  auto owners = llvm::map_to_vector(combined, [&](auto &each) {
    return llvm::map_to_vector(each.second, [&](Piece piece) {
      return parts.assign(piece[0], piece[0].getType().getNumElements(),
                          totals);
    });
  });
  if (totals[1] == 0)
    return;
  Value isShared = combined[0].first.getCondition();
  for (auto [each, own] : llvm::zip(combined, owners))
    if (auto &[combine, pieces] = each; pieces.empty())
      combine.removeOwnersAttr();
    else
      combinePieces(combine, pieces, own);
  for (int64_t rank = 0; rank < blocks && totals[rank] != 0; ++rank)
    copyForBlock(epilogue, parts, rank, isShared);
  epilogue.erase();
  eraseDeadCode(kernel);
}
