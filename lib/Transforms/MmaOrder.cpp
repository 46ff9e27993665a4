//===- MmaOrder.cpp - The order of MMAs and arithmetic in a loop ----------===//

#include "MmaOrder.h"

#include "Rewrite.h"
#include "tilewright/Policy/Overlap.h"

using namespace mlir;
using namespace tilewright;

/// Moves behind `mma` the work on vectors and scalars just before it that it
/// does not need.
static void passSmallWork(cta::MmaOp mma) {
  auto isSmall = [](Type type) {
    type = cta::getSettledType(type);
    return !tile::isTile(type) || cast<ShapedType>(type).getRank() == 1;
  };
  Operation *op = mma->getPrevNode();
  while (op &&
         (isMemoryEffectFree(op) || isa<cta::ReadOp, tile::LoadScalarOp>(op))) {
    Operation *own = std::exchange(op, op->getPrevNode());
    if (own->getNumRegions() == 0 &&
        llvm::all_of(own->getOperandTypes(), isSmall) &&
        (llvm::all_of(own->getResultTypes(), isSmall) ||
         isa<tile::BroadcastOp>(own)) &&
        llvm::all_of(own->getUsers(), [&](Operation *user) {
          return mma->isBeforeInBlock(
              mma->getBlock()->findAncestorOpInBlock(*user));
        }))
      own->moveAfter(mma);
  }
}

/// If `mma` needs nothing but slots that are full by `anchor`: the ops after
/// that which name its buffers, and then itself. Otherwise none.
static SmallVector<Operation *> findIndependent(cta::MmaOp mma,
                                                cta::MmaOp anchor) {
  auto isLate = [&](Operation *op) {
    return op->getBlock() == anchor->getBlock() && anchor->isBeforeInBlock(op);
  };
  SmallVector<Operation *> ops = findSlice(mma.getResult(), isLate);
  for (Value operand : mma->getOperands()) {
    if (auto transpose = operand.getDefiningOp<cta::TransposeOp>())
      operand = transpose.getBuffer();
    if (!operand.getDefiningOp<cta::BufferOp>())
      return {};
  }
  if (!llvm::all_of(ArrayRef(ops).drop_back(),
                    llvm::IsaPred<cta::BufferOp, cta::TransposeOp>))
    return {};
  return ops;
}

/// In a chain of dots, one that needs no earlier result starts with the first,
/// and so runs beside the work on that one's. The registers have to allow it.
static void hoistIndependent(scf::ForOp loop, tile::GridOp grid,
                             const tile::Schedule &schedule) {
  constexpr size_t mostMmas = 8;
  auto mmas = llvm::to_vector(loop.getOps<cta::MmaOp>());
  if (mmas.size() < 3 || mmas.size() > mostMmas || mmas[0].getHeld() ||
      llvm::none_of(mmas, std::mem_fn(&cta::MmaOp::getHeld)))
    return;
  auto countRegisters = [&] {
    return Registers(grid, schedule.warpgroups * threadsPerGroup).countMost();
  };
  int64_t room = std::max(countRegisters(),
                          policy::getTileRegisters(schedule, Target::of(grid)));
  cta::MmaOp anchor = mmas[0];
  for (cta::MmaOp mma : llvm::drop_begin(mmas)) {
    SmallVector<Operation *> ops = findIndependent(mma, anchor);
    if (ops.empty())
      continue;
    Operation *next = mma->getNextNode();
    for (Operation *op : llvm::reverse(ops))
      op->moveAfter(anchor);
    if (countRegisters() <= room)
      anchor = mma;
    else
      mma->moveBefore(next);
  }
}

void tilewright::startMmasEarly(tile::GridOp grid,
                                const tile::Schedule &schedule) {
  // Each try counts the whole kernel's registers.
  constexpr size_t mostLoops = 16;
  SmallVector<scf::ForOp> loops = collect<scf::ForOp>(grid);
  for (scf::ForOp loop : loops) {
    if (loops.size() <= mostLoops &&
        policy::overlaps(schedule, Target::of(grid)))
      hoistIndependent(loop, grid, schedule);
    for (cta::MmaOp mma : llvm::to_vector(loop.getOps<cta::MmaOp>()))
      passSmallWork(mma);
  }
}
