//===- IssueMma.cpp - Turn dots into asynchronous MMAs --------------------===//
// Expects: buffered loads are read from their slots.
// Ensures: each dot is a cta.mma, and a cta.mma_wait stands
// before any other use of its result.
//
// A loop that only accumulates waits for the previous iteration's MMAs rather
// than its own, so the tensor cores always have the next ones queued.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Target/Target.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

namespace tilewright {
#define GEN_PASS_DEF_ISSUEMMAPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct IssueMmaPass : tilewright::impl::IssueMmaPassBase<IssueMmaPass> {
  void runOnOperation() override;
};
} // namespace

/// A buffer that holds the source of `operand`.
static Value getBuffer(const Operand &operand) {
  TypedValue<RankedTensorType> tile = operand.source;
  if (auto read = tile.getDefiningOp<cta::ReadOp>())
    if (auto buffer = read.getBuffer().getDefiningOp<cta::BufferOp>();
        buffer && operand.canLieAlong(buffer.getType().getContiguous()))
      return buffer;

  const Layout &layout = cta::getLayout(tile.getType());
  unsigned depth = operand.getDepthAxis(), other = 1 - depth;
  bool across =
      operand.canLieAlong(other) && layout.getRun(other) > layout.getRun(depth);
  // A tile from outside a loop is written once, out there.
  OpBuilder builder(tile.getContext());
  builder.setInsertionPointAfterValue(tile);
  Location location = operand.dot->getLoc();
  Value buffer = createBuffer(tile, location, tile.getType().getShape(),
                              across ? other : depth);
  // Slower warps may still be reading what the buffer held last time.
  cta::BarrierOp::create(builder, location);
  cta::WriteOp::create(builder, location, tile, buffer);
  cta::FenceOp::create(builder, location);
  cta::BarrierOp::create(builder, location);
  return buffer;
}

/// What the MMA takes for `operand`.
static Value place(const Operand &operand) {
  if (!operand.source.getDefiningOp<cta::ReadOp>() &&
      operand.canStayInRegisters())
    return operand.source;
  Value buffer = getBuffer(operand);
  OpBuilder builder(operand.dot);
  return operand.isTransposed
             ? cta::TransposeOp::create(builder, buffer.getLoc(), buffer)
             : buffer;
}

/// The MMAs of `loop`, if each can still be running when the next iteration
/// starts: they only chain carried accumulators, and no thread writes an
/// operand.
static SmallVector<cta::MmaOp> findOverlappable(scf::ForOp loop) {
  SmallVector<cta::MmaOp> chained;
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    size_t before = chained.size();
    Value sum = carried;
    while (sum.hasOneUse() && isa<cta::MmaOp>(*sum.user_begin())) {
      chained.push_back(cast<cta::MmaOp>(*sum.user_begin()));
      sum = chained.back();
    }
    if (!sum.hasOneUse() || loop.getTiedLoopYieldedValue(carried)->get() != sum)
      chained.truncate(before);
  }
  size_t count = 0;
  loop.walk([&](cta::MmaOp) { ++count; });
  if (count != chained.size() || contains<cta::WriteOp, cta::ConvertOp>(loop) ||
      llvm::any_of(chained, [](cta::MmaOp mma) {
        return tile::isTile(mma.getLhs().getType());
      }))
    return {};
  return chained;
}

/// Waits for all MMAs after `op`, and routes the users of `sums` through that.
static void drainAfter(Operation *op, ValueRange sums) {
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  auto wait =
      cta::MmaWaitOp::create(builder, op->getLoc(), sums.getTypes(), 0, sums);
  for (auto [sum, settled] : llvm::zip(sums, wait.getResults()))
    Value(sum).replaceAllUsesExcept(settled, wait);
}

static void pin(OpOperand &operand) {
  OpBuilder builder(operand.getOwner());
  operand.set(
      cta::PinOp::create(builder, operand.getOwner()->getLoc(), operand.get()));
}

static void pinAccumulators(scf::ForOp loop) {
  DenseSet<Type> sums;
  loop.walk([&](cta::MmaOp mma) { sums.insert(mma.getType()); });
  for (OpOperand &init : loop.getInitArgsMutable())
    if (sums.contains(init.get().getType()))
      pin(init);
}

void IssueMmaPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();

  llvm::SetVector<cta::MmaOp> unwaited;
  grid.walk([&](tile::DotOp dot) {
    Value lhs = place(Operand(dot, 0)), rhs = place(Operand(dot, 1));
    bool fromZero = matchPattern(dot.getAcc(), m_Zero()) ||
                    matchPattern(dot.getAcc(), m_PosZeroFloat());
    IRRewriter rewriter(dot);
    unwaited.insert(rewriter.replaceOpWithNewOp<cta::MmaOp>(
        dot, dot.getType(), lhs, rhs, fromZero ? Value() : dot.getAcc()));
  });

  // Overlap holds two slots at once, which one stage cannot give. mma.sync
  // has read its operands by the time that it is waited for.
  bool mayOverlap =
      cta::getSchedule(kernel).stages != 1 && Target::of(kernel).hasWgmma;
  for (scf::ForOp loop : collect<scf::ForOp>(grid)) {
    pinAccumulators(loop);
    SmallVector<cta::MmaOp> mmas = findOverlappable(loop);
    if (mmas.empty() || !mayOverlap)
      continue;
    auto builder = OpBuilder::atBlockTerminator(loop.getBody());
    cta::MmaWaitOp::create(builder, loop.getLoc(), TypeRange(), mmas.size(),
                           ValueRange());
    SmallVector<Value> sums;
    for (auto [yielded, result] :
         llvm::zip(loop.getYieldedValues(), loop.getResults()))
      if (yielded.getDefiningOp<cta::MmaOp>())
        sums.push_back(result);
    drainAfter(loop, sums);
    unwaited.set_subtract(mmas);
  }
  for (cta::MmaOp mma : unwaited) {
    if (mma.getAcc())
      pin(mma.getAccMutable()[0]);
    drainAfter(mma, mma.getResult());
  }
  eraseDeadCode(kernel);
}
