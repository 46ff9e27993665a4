//===- Combine.cpp - Reductions across a cluster --------------------------===//
//
// Each block writes to its own slot what others are to get, and they read it
// from there. The same threads hold an element in each block, so registers can
// go in their own order.
//
//===----------------------------------------------------------------------===//

#include "SharedAccess.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

namespace {
/// What one owner gets in one exchange, or else every block.
struct Share {
  int64_t owner;
  /// This block's registers, and how they lie in a region of the slot.
  MutableArrayRef<Value> own;
  RankedTensorType tile;
};

class Combiner {
public:
  Combiner(Emitter &e, cta::CombineOp op)
      : e(e), op(op), ring(op.getRing().getDefiningOp<cta::RingOp>()),
        blocks(e.schedule.getClusterSize()),
        regionBytes(int64_t(ring.getSlotBytes()) / op.countRegions(blocks) /
                    16 * 16) {}

  /// Gives the registers of all the results, end to end.
  SmallVector<Value> run();

private:
  /// Where the block `rank` puts a share.
  Int locate(const Share &share, Int slot, Int rank);
  SmallVector<Value> gather(const Share &share, Int slot);
  void exchangeShares(ArrayRef<Share> shares);

  Emitter &e;
  cta::CombineOp op;
  cta::RingOp ring;
  int64_t blocks, regionBytes;
};
} // namespace

/// The result of `make` where `condition` holds, and elsewhere `otherwise`.
static SmallVector<Value> onlyIf(Emitter &e, Value condition,
                                 ValueRange otherwise,
                                 function_ref<SmallVector<Value>()> make) {
  if (!condition)
    return make();
  auto branch = scf::IfOp::create(e, otherwise.getTypes(), condition,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(e, make());
  e.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(e, otherwise);
  return branch.getResults();
}

/// `registers` of each thread, in their order, 16 bytes at a time.
static RankedTensorType getFlatType(Emitter &e, Type element,
                                    int64_t registers) {
  int64_t warps = e.team.getWarps();
  int64_t run = std::gcd(registers, tile::getUnitElements(element));
  return cta::withLayout(
      RankedTensorType::get(registers * warps * warpSize, element),
      Layout({{{Digit::Register, run},
               {Digit::Lane, warpSize, 1},
               {Digit::Warp, warps, 1},
               {Digit::Register, registers / run}}}));
}

Int Combiner::locate(const Share &share, Int slot, Int rank) {
  Int region = e.i32(share.owner);
  if (op.countRegions(blocks) < op.countOwners())
    region = (region - 1).onlyIf(rank.less(share.owner), region);
  return region * regionBytes + slot;
}

SmallVector<Value> Combiner::gather(const Share &share, Int slot) {
  // Up to this many registers, all blocks' parts are in flight together.
  constexpr int64_t maxInFlight = 64;
  auto add = [&](ValueRange sofar, Int step) {
    Int rank = share.owner == 0 ? step : (step + share.owner) % blocks;
    SmallVector<Value> parts =
        readRemote(e, cta::CombineOp::getBufferType(share.tile),
                   locate(share, slot, rank), share.tile, rank);
    for (auto [part, earlier] : llvm::zip(parts, sofar))
      part = combine(e, op.getKind(), earlier, part);
    return parts;
  };
  SmallVector<Value> all =
      op.getOwners() ? llvm::to_vector(share.own) : add({}, e.i32(0));
  if (blocks == 2 || blocks * countRegisters(share.tile) <= maxInFlight) {
    for (int64_t step : llvm::seq<int64_t>(1, blocks))
      all = add(all, e.i32(step));
    return all;
  }
  scf::ForOp loop = e.createLoop(e.i32(1), e.i32(blocks), e.i32(1), all);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(loop.getBody());
  scf::YieldOp::create(
      e, add(loop.getRegionIterArgs(), e.wrap(loop.getInductionVar())));
  return loop.getResults();
}

void Combiner::exchangeShares(ArrayRef<Share> shares) {
  Int rank = e.getRank();
  auto write = [&](Int slot) {
    for (const Share &share : shares)
      e.when(op.getOwners() ? rank.differs(share.owner) : e.truth(true), [&] {
        writeShared(e, cta::CombineOp::getBufferType(share.tile),
                    locate(share, slot, rank), share.tile, share.own);
      });
  };
  auto read = [&](Int slot) {
    SmallVector<Value> all;
    for (const Share &share : shares) {
      llvm::copy(onlyIf(e, op.getOwners() ? rank.equals(share.owner) : Int(),
                        ArrayRef<Value>(share.own),
                        [&] { return gather(share, slot); }),
                 share.own.begin());
      llvm::append_range(all, share.own);
    }
    return all;
  };
  exchange(e, ring, op.getOrdersGlobal(), write, read);
}

SmallVector<Value> Combiner::run() {
  auto getOwner = [&](size_t i) {
    return op.getOwners() ? (*op.getOwners())[i] : 0;
  };
  SmallVector<SmallVector<Value>, 4> byOwner(op.countOwners());
  size_t most = 0;
  for (auto [i, input] : llvm::enumerate(op.getInputs())) {
    byOwner[getOwner(i)].append(e.lookup(input));
    most = std::max(most, byOwner[getOwner(i)].size());
  }
  auto first = cast<RankedTensorType>(op.getType(0));
  size_t room = regionBytes / (e.team.getWarps() * warpSize *
                               tile::getElementBytes(first.getElementType()));
  // The slot may hold a tile, yet have no room for its padding and copies.
  if (op.isWhole() && room < most &&
      cta::CombineOp::getBufferType(first).getBytes() <=
          int64_t(ring.getSlotBytes())) {
    exchangeShares(Share{0, byOwner[0], first});
    return byOwner[0];
  }
  // Whole runs of 16 bytes move soonest.
  if (room < most && room > 4)
    room -= room % 4;
  for (size_t done = 0; done < most; done += room) {
    SmallVector<Share, 4> shares;
    for (auto [owner, registers] : llvm::enumerate(byOwner))
      if (done < registers.size()) {
        auto own = MutableArrayRef(registers).drop_front(done).take_front(room);
        shares.push_back(
            {int64_t(owner), own,
             getFlatType(e, first.getElementType(), int64_t(own.size()))});
      }
    exchangeShares(shares);
  }
  SmallVector<Value> all;
  SmallVector<size_t> taken(byOwner.size());
  for (auto [i, input] : llvm::enumerate(op.getInputs()))
    for (size_t left = e.lookup(input).size(); left > 0; --left)
      all.push_back(byOwner[getOwner(i)][taken[getOwner(i)]++]);
  return all;
}

void lowering::emit(Emitter &e, cta::CombineOp op) {
  SmallVector<Value> inputs;
  for (Value input : op.getInputs())
    inputs.append(e.lookup(input));
  SmallVector<Value> all =
      onlyIf(e, op.getCondition() ? e.lookupInt(op.getCondition()) : Int(),
             inputs, [&] { return Combiner(e, op).run(); });
  ArrayRef<Value> rest = all;
  for (auto [input, result] : llvm::zip(op.getInputs(), op.getResults())) {
    size_t count = e.lookup(input).size();
    e.bind(result, rest.take_front(count));
    rest = rest.drop_front(count);
  }
}
