//===- Reduce.cpp - Reductions in a warp or a cluster ---------------------===//
//
// The digits of the reduced axis say what to do: combine registers for a
// register digit, and exchange with other lanes for a lane digit.
//
//===----------------------------------------------------------------------===//

#include "SharedAccess.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;
using tile::Reduction;

static Value combine(Emitter &e, Reduction kind, Value a, Value b) {
  if (a.getType().isInteger())
    return kind == Reduction::Sum   ? e.wrap(a) + b
           : kind == Reduction::Min ? e.wrap(a).min(b)
                                    : e.wrap(a).max(b);
  if (kind == Reduction::Sum)
    return LLVM::FAddOp::create(e, a, b);
  return kind == Reduction::Min ? Value(LLVM::MinimumOp::create(e, a, b))
                                : LLVM::MaximumOp::create(e, a, b);
}

static Value getIdentity(Emitter &e, Reduction kind, Type type) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (!type.isInteger())
    return e.f32(kind == Reduction::Sum   ? -0.0F
                 : kind == Reduction::Min ? infinity
                                          : -infinity);
  unsigned bits = type.getIntOrFloatBitWidth();
  return e.integer(kind == Reduction::Sum   ? 0
                   : kind == Reduction::Min ? llvm::maxIntN(bits)
                                            : llvm::minIntN(bits),
                   type);
}

/// Combines in a tree, so that the additions do not wait for each other.
static Value combineAll(Emitter &e, Reduction kind, ArrayRef<Value> values) {
  if (values.size() == 1)
    return values[0];
  Value left = combineAll(e, kind, values.take_front(values.size() / 2));
  return combine(e, kind, left,
                 combineAll(e, kind, values.drop_front(values.size() / 2)));
}

/// Combines each of `values` with those of the lanes that `digits` lead to.
static void combineLanes(Emitter &e, Reduction kind, ArrayRef<Digit> digits,
                         MutableArrayRef<Value> values) {
  SmallVector<int64_t> distances;
  for (Digit digit : digits)
    for (int64_t bit = 1; digit.owner == Digit::Lane && bit < digit.size;
         bit *= 2)
      distances.push_back(bit * digit.stride);
  if (1 << distances.size() == warpSize && values[0].getType().isInteger(32)) {
    auto how = kind == Reduction::Sum   ? NVVM::ReduxKind::ADD
               : kind == Reduction::Min ? NVVM::ReduxKind::MIN
                                        : NVVM::ReduxKind::MAX;
    for (Value &value : values)
      value = NVVM::ReduxOp::create(e, value.getType(), value, how, e.i32(-1));
    return;
  }
  for (int64_t distance : distances)
    for (Value &value : values)
      value = combine(e, kind, value,
                      e.shuffle(value, NVVM::ShflKind::bfly, distance));
}

static SmallVector<Value> reduceInWarp(Emitter &e, Reduction kind,
                                       TypedValue<RankedTensorType> source,
                                       unsigned axis, bool acrossLanes = true) {
  const Layout &layout = cta::getLayout(source.getType());
  Layout kept = layout.dropAxis(axis);
  int64_t size = source.getType().getDimSize(axis);
  Int own = e.getThreadPosition(layout, axis, e.lane, e.team.warp);
  SmallVector<SmallVector<Value>> terms(kept.count(Digit::Register));
  SmallVector<Value> parts = e.lookup(source);
  for (auto [position, part] :
       llvm::zip(layout.getRegisterPositions(), parts)) {
    if (layout.getCapacity(axis) != size)
      part = e.select(own.less(size - position[axis]), part,
                      getIdentity(e, kind, part.getType()));
    Position rest = position;
    rest.erase(rest.begin() + axis);
    terms[kept.getRegisterAt(rest)].push_back(part);
  }

  SmallVector<Value> results;
  for (ArrayRef<Value> values : terms)
    results.push_back(combineAll(e, kind, values));
  if (acrossLanes)
    combineLanes(e, kind, layout.getDigits(axis), results);
  return results;
}

void lowering::emit(Emitter &e, tile::ReduceOp op) {
  e.bind(op,
         reduceInWarp(e, op.getKind(), op.getSource(), op.getReducedAxis()));
}

void lowering::emit(Emitter &e, cta::WarpReduceOp op) {
  bool acrossLanes =
      llvm::none_of(cta::getLayout(op.getType()).getDigits(0),
                    [](Digit digit) { return digit.owner == Digit::Lane; });
  e.bind(op, reduceInWarp(e, op.getKind(), op.getSource(), op.getAxis(),
                          acrossLanes));
}

/// `registers` of each thread, in their order, 16 bytes at a time.
static RankedTensorType getFlatType(Emitter &e, Type element,
                                    int64_t registers) {
  int64_t warps = e.team.getWarps();
  int64_t run =
      std::gcd(registers, int64_t(16 / tile::getElementBytes(element)));
  return cta::withLayout(
      RankedTensorType::get(registers * warps * warpSize, element),
      Layout({{{Digit::Register, run},
               {Digit::Lane, warpSize, 1},
               {Digit::Warp, warps, 1},
               {Digit::Register, registers / run}}}));
}

/// `own` is this block's part, which lies in the slot as `tile`.
static SmallVector<Value> readAndCombine(Emitter &e, cta::CombineOp op,
                                         RankedTensorType tile,
                                         ArrayRef<Value> own, Int slot) {
  // Up to this many registers, all blocks' parts are in flight together.
  constexpr int64_t maxInFlight = 64;
  int64_t blocks = e.schedule.getClusterSize();
  auto add = [&](ValueRange sofar, Int rank) {
    SmallVector<Value> parts =
        readRemote(e, cta::CombineOp::getBufferType(tile), slot, tile, rank);
    for (auto [part, earlier] : llvm::zip(parts, sofar))
      part = combine(e, op.getKind(), earlier, part);
    return parts;
  };
  SmallVector<Value> all =
      op.getForLeader() ? llvm::to_vector(own) : add({}, e.i32(0));
  if (blocks == 2 || blocks * countRegisters(tile) <= maxInFlight) {
    for (int64_t rank : llvm::seq<int64_t>(1, blocks))
      all = add(all, e.i32(rank));
    return all;
  }
  scf::ForOp loop = e.createLoop(e.i32(1), e.i32(blocks), e.i32(1), all);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(loop.getBody());
  scf::YieldOp::create(
      e, add(loop.getRegionIterArgs(), e.wrap(loop.getInductionVar())));
  return loop.getResults();
}

static SmallVector<Value> combinePart(Emitter &e, cta::CombineOp op,
                                      RankedTensorType tile,
                                      ArrayRef<Value> own) {
  Int rank = e.getRank();
  auto write = [&](Int slot) {
    e.when(op.getForLeader() ? rank.differs(0) : e.truth(true), [&] {
      writeShared(e, cta::CombineOp::getBufferType(tile), slot, tile, own);
    });
  };
  SmallVector<Value> all;
  auto read = [&](Int slot) {
    if (!op.getForLeader())
      return all = readAndCombine(e, op, tile, own, slot);
    auto branch = scf::IfOp::create(e, ValueRange(own).getTypes(),
                                    rank.equals(0), /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointToEnd(branch.thenBlock());
    scf::YieldOp::create(e, readAndCombine(e, op, tile, own, slot));
    e.setInsertionPointToEnd(branch.elseBlock());
    scf::YieldOp::create(e, own);
    return all = branch.getResults();
  };
  exchange(e, op.getRing().getDefiningOp<cta::RingOp>(), op.getOrdersGlobal(),
           write, read);
  return all;
}

/// The same threads hold a tile in each block, so it can go flat, unless the
/// slot has no room for its padding and copies.
void lowering::emit(Emitter &e, cta::CombineOp op) {
  SmallVector<Value> own = e.lookup(op.getInput()), all;
  RankedTensorType tile = op.getType();
  auto slot = int64_t(op.getRing().getDefiningOp<cta::RingOp>().getSlotBytes());
  size_t room = slot / (e.team.getWarps() * warpSize *
                        tile::getElementBytes(tile.getElementType()));
  if (room < own.size() &&
      cta::CombineOp::getBufferType(tile).getBytes() <= slot)
    return e.bind(op, combinePart(e, op, tile, own));
  for (ArrayRef<Value> rest = own; !rest.empty();) {
    ArrayRef<Value> part = rest.take_front(room);
    all.append(combinePart(
        e, op, getFlatType(e, tile.getElementType(), int64_t(part.size())),
        part));
    rest = rest.drop_front(part.size());
  }
  e.bind(op, all);
}
