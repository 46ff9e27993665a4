//===- Mma.cpp - What wgmma and mma.sync have in common -------------------===//

#include "Mma.h"
#include "SharedAccess.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

NVVM::WGMMATypes lowering::getOperandType(cta::SmemType buffer) {
  using NVVM::WGMMATypes;
  Type type = buffer.getTile().getElementType();
  if (tile::isFp8(type))
    return isa<Float8E4M3FNType>(type) ? WGMMATypes::e4m3 : WGMMATypes::e5m2;
  return type.isInteger() ? WGMMATypes::s8
         : type.isF16()   ? WGMMATypes::f16
         : type.isBF16()  ? WGMMATypes::bf16
                          : WGMMATypes::tf32;
}

int64_t lowering::getCornerOffset(cta::SmemType buffer, int64_t row,
                                  int64_t column) {
  auto [line, along] = buffer.getContiguous() == 1 ? std::pair(row, column)
                                                   : std::pair(column, row);
  return getSwizzledOffset(buffer, line, along * buffer.getElementBytes());
}

/// LLVM works out the address of every step before a loop, if it can, and keeps
/// them all. Up to eight fit the uniform registers.
static bool hoistsTooMuch(Emitter &e, cta::MmaOp op, Value buffer) {
  auto loop = op->getParentOfType<scf::ForOp>();
  int64_t bytes = op.getBlockDepth() *
                  cast<cta::SmemType>(buffer.getType()).getElementBytes();
  return e.isShortOfRegisters ||
         (e.usesWgmma && loop && loop.isDefinedOutsideOfLoop(buffer) &&
          bytes > 8 * Target::mmaDepthBytes);
}

static SharedOperand locate(Emitter &e, cta::MmaOp op, unsigned side) {
  auto buffer = dyn_cast<cta::SmemType>(op.getOperand(side).getType());
  if (!buffer)
    return {};
  Position corner = op.getCorner(side);
  Int base = e.lookupInt(op.getOperand(side));
  if (hoistsTooMuch(e, op, op.getOperand(side)))
    base = e.opaque(base);
  return {op.getDivision().isSwapped ? buffer.transpose() : buffer,
          base + getCornerOffset(buffer, corner[0], corner[1])};
}

Product::Product(Emitter &e, cta::MmaOp op)
    : division(op.getDivision()), rows(division.getRows()),
      columns(division.getColumns()), depth(op.getBlockDepth()),
      warp(e.team.warp), precision(op.getPrecision()), accumulates(op.getAcc()),
      layout(cta::getLayout(op.getTile())) {
  sums = accumulates
             ? e.lookup(op.getAcc())
             : SmallVector<Value>(
                   layout.count(Digit::Register),
                   LLVM::UndefOp::create(e, op.getTile().getElementType()));
  lhs = locate(e, op, division.getLeftSide());
  rhs = locate(e, op, 1 - division.getLeftSide());
  if (division.across > 1) {
    int64_t warps = division.down * warpsPerGroup;
    rhs.base =
        rhs.base + warp / warps * getCornerOffset(rhs.buffer, 0, columns);
    warp = warp % warps;
  }
  if (Value held = op.getHeld())
    packLeft(e, held);
}

void Product::packLeft(Emitter &e, Value held) {
  const Layout &own = cta::getLayout(held.getType());
  SmallVector<Position> positions =
      (division.isSwapped ? own.transpose() : own).getRegisterPositions();
  SmallVector<Value> parts = e.lookup(held);
  auto ordered = llvm::map_to_vector(positions, [&](const Position &at) {
    return parts[own.getRegisterAt(
        {at[division.isSwapped], at[!division.isSwapped]})];
  });
  // Every word has to be ready before wgmma's fence. A copy would hide from
  // keepOperandsAlive those that a loop never changes.
  SmallVector<Value> words = e.pack(ordered);
  e.update("", {}, words);
  for (auto [i, word] : llvm::enumerate(words))
    leftWords[{positions[2 * i][0], positions[2 * i][1]}] = word;
}

SmallVector<int64_t, 4> Product::getRegisters(int64_t row,
                                              int64_t column) const {
  return llvm::map_to_vector<4>(llvm::seq<int64_t>(4), [&](int64_t i) {
    Position at = {row + i / 2 * 8, column + i % 2};
    return layout.getRegisterAt(
        {at[division.isSwapped], at[!division.isSwapped]});
  });
}

/// They hold the same pairs as 16 columns of an accumulator do.
SmallVector<Value> Product::getLeftWords(int64_t row, int64_t k) const {
  return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t i) {
    return leftWords.at({row + i % 2 * 8, k + i / 2 * 8});
  });
}

/// Makes the arithmetic on matrices just before `point` stay there. LLVM would
/// sink it to its uses, and ptxas would lift a wait or a barrier over it.
static void keepWorkAhead(Emitter &e, Operation *point) {
  if (!e.usesWgmma)
    return;
  auto isLater = [&](Operation *user) {
    return !point->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(
        point);
  };
  bool found = false;
  for (Operation *op = point->getPrevNode(); op && isMemoryEffectFree(op);
       op = op->getPrevNode()) {
    RankedTensorType tile = tile::findTileType(op);
    if (!tile || tile.getRank() != 2 || !tile::isElementwise(op))
      continue;
    found = true;
    if (Value result = op->getResult(0);
        tile::getElementBytes(getElementTypeOrSelf(result)) == 4 &&
        llvm::any_of(result.getUsers(), isLater))
      e.bind(result, e.update("", e.lookup(result)));
  }
  if (found)
    e.holdOrder();
}

/// The code round it counts on a wgmma: that its reads need no fence before TMA
/// writes, and beside others, that it follows any on the same sums, and is a
/// group for the waits to count.
static void emitInPlaceOfWgmma(Emitter &e, Product &product) {
  if (e.usesWgmma && product.accumulates)
    product.sums = e.update("wgmma.wait_group.sync.aligned 0;", product.sums);
  emitMmaSync(e, product);
  e.fenceAsync();
  if (!e.usesWgmma)
    return;
  NVVM::WgmmaFenceAlignedOp::create(e);
  NVVM::WgmmaGroupSyncAlignedOp::create(e);
}

void lowering::emit(Emitter &e, cta::MmaOp op) {
  // A later part takes the registers that the work on the last one frees.
  if (op.getCorner(0)[0] != 0 || op.getCorner(1)[1] != 0)
    keepWorkAhead(e, op);
  Product product(e, op);
  if (!e.target.hasWgmma)
    emitMmaSync(e, product);
  else if (op.getPrecision() == cta::Precision::AsIs)
    emitWgmma(e, product);
  else
    emitInPlaceOfWgmma(e, product);
  e.bind(op, product.sums);
}

void lowering::emit(Emitter &e, cta::MmaWaitOp op) {
  keepWorkAhead(e, op);
  SmallVector<Value> sums;
  for (Value input : op.getInputs())
    llvm::append_range(sums, e.lookup(input));
  // NVVM's own wait takes no values, so LLVM could move their readers above it.
  // With mma.sync, one lane can release the operands once all have read them.
  if (e.usesWgmma)
    sums = e.update("wgmma.wait_group.sync.aligned " +
                        std::to_string(op.getPending()) + ";",
                    sums);
  else
    e.syncWarp();
  ArrayRef<Value> rest = sums;
  for (Value result : op.getResults()) {
    size_t count = cta::getLayout(result.getType()).count(Digit::Register);
    e.bind(result, rest.take_front(count));
    rest = rest.drop_front(count);
  }
}

void lowering::emit(Emitter &e, cta::PinOp op) {
  SmallVector<Value> parts = e.lookup(op.getInput());
  e.bind(op, e.usesWgmma ? e.update("", parts) : parts);
}

/// Each warpgroup has a named barrier, at which it meets the one before it.
/// Lower numbers are the teams'.
static void meet(Emitter &e, StringRef how, Int group) {
  constexpr int64_t firstBarrier = 8;
  e.update(llvm::formatv("bar.{0} $0, {1};", how, 2 * threadsPerGroup).str(),
           {}, group + firstBarrier);
}

static Int getGroup(Emitter &e) { return e.team.warp / warpsPerGroup; }

static int64_t countGroups(Emitter &e) {
  return e.team.getWarps() / warpsPerGroup;
}

void lowering::emit(Emitter &e, cta::TakeCoresOp op) {
  keepWorkAhead(e, op);
  meet(e, "sync", getGroup(e));
}

void lowering::emit(Emitter &e, cta::PassCoresOp) {
  meet(e, "arrive", (getGroup(e) + 1) % countGroups(e));
}

/// The last warpgroup grants the first turn, and the first takes the spare one.
void lowering::withTurns(Emitter &e, function_ref<void()> body) {
  e.when(getGroup(e).equals(countGroups(e) - 1),
         [&] { meet(e, "arrive", e.i32(0)); });
  body();
  e.when(getGroup(e).equals(0), [&] { meet(e, "sync", e.i32(0)); });
}
