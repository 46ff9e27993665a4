//===- FetchScales.cpp - Load scalar scales a trip ahead ------------------===//
// Expects: tiles have layouts, and loops have been rotated.
// Ensures: where dots overlap other work, a loop of dots with no effects loads
// each scalar float a trip ahead, beside its first dot, and carries it.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Policy/Overlap.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright {
#define GEN_PASS_DEF_FETCHSCALESPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct FetchScalesPass
    : tilewright::impl::FetchScalesPassBase<FetchScalesPass> {
  void runOnOperation() override;
};
} // namespace

/// Whether `op` is `load` or arithmetic, and takes nothing that `loop` carries.
static bool followsCounter(Operation *op, Operation *load, scf::ForOp loop) {
  return (op == load || tile::isElementwise(op) ||
          isa<arith::ConstantOp>(op)) &&
         llvm::none_of(op->getOperands(), [&](Value operand) {
           return llvm::is_contained(loop.getRegionIterArgs(), operand);
         });
}

/// A load for a trip that never comes stays within its tensor, which nothing
/// writes.
static void fetchScalesAhead(scf::ForOp loop) {
  auto dots = loop.getOps<tile::DotOp>();
  if (dots.empty() || hasOp(loop, tile::isObservable))
    return;
  Operation *dot = *dots.begin();
  for (tile::LoadScalarOp load :
       llvm::to_vector(loop.getOps<tile::LoadScalarOp>())) {
    SmallVector<Operation *> ops =
        findSlice(load.getResult(), [&](Operation *op) {
          return op->getBlock() == loop.getBody();
        });
    tile::TensorArgument tensor = tile::TensorArgument::of(load.getAddress());
    // An integer is more likely an index, which the producer loads far ahead.
    if (!isa<FloatType>(load.getType()) ||
        tile::isWritten(tensor.kernel, tensor.index) ||
        !llvm::all_of(
            ops, [&](Operation *op) { return followsCounter(op, load, loop); }))
      continue;
    ImplicitLocOpBuilder b(load.getLoc(), loop);
    auto fetch = [&](Value counter) {
      IRMapping mapping;
      mapping.map(loop.getInductionVar(), counter);
      for (Operation *op : ops)
        b.clone(*op, mapping);
      return mapping.lookup(load.getResult());
    };
    Value first = fetch(loop.getLowerBound());
    b.setInsertionPoint(dot);
    Value next =
        fetch(arith::AddIOp::create(b, loop.getInductionVar(), loop.getStep()));
    loop = cast<scf::ForOp>(appendResults(loop, load.getType(), first));
    Operation *yield = loop.getBody()->getTerminator();
    yield->insertOperands(yield->getNumOperands(), next);
    load.replaceAllUsesWith(
        loop.getBody()->addArgument(load.getType(), load.getLoc()));
    load.erase();
  }
}

void FetchScalesPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  if (policy::overlaps(cta::getSchedule(kernel), Target::of(kernel)))
    for (scf::ForOp loop : collect<scf::ForOp>(grid))
      fetchScalesAhead(loop);
}
