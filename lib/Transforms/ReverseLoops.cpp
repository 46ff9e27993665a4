//===- ReverseLoops.cpp - Run a second pass over a tensor backwards -------===//
// Expects: loops have been split.
// Ensures: a loop at the top of the grid's body is marked `cta.backwards` if it
// loads from a tensor that an earlier one did, has no dot, and its trips are
// independent. It then starts on the tiles that are the most likely to be still
// at hand.
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_REVERSELOOPSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct ReverseLoopsPass
    : tilewright::impl::ReverseLoopsPassBase<ReverseLoopsPass> {
  void runOnOperation() override;
};
} // namespace

/// Whether `loop` only loads and stores, and no trip touches what another
/// writes.
static bool hasFreeTrips(scf::ForOp loop) {
  SmallVector<Access, 8> accesses = Access::collect(loop);
  for (const Access &first : accesses)
    for (const Access &second : accesses)
      if (first.conflictsRoundLoop(second, loop))
        return false;
  return loop.getNumResults() == 0 && loop.getStep().getType().isIndex() &&
         !cta::findGuard(loop) && !hasOp(loop, [](Operation *op) {
           return tile::isObservable(op) && !isa<tile::StoreOp>(op);
         });
}

void ReverseLoopsPass::runOnOperation() {
  tile::GridOp grid = findGrid(getOperation());
  if (!grid)
    return signalPassFailure();
  DenseSet<unsigned> earlier;
  for (auto loop : grid.getBody()->getOps<scf::ForOp>()) {
    auto tensors =
        llvm::map_to_vector(collect<tile::LoadOp>(loop), [](tile::LoadOp load) {
          return Access(load).getTensor().index;
        });
    if (llvm::any_of(tensors,
                     [&](unsigned i) { return earlier.contains(i); }) &&
        !contains<tile::DotOp>(loop) && hasFreeTrips(loop))
      loop->setAttr(cta::attr::backwards, UnitAttr::get(loop.getContext()));
    earlier.insert_range(tensors);
  }
}
