//===- Finished.cpp - Whether cta code is ready to run --------------------===//

#include "tilewright/Analysis/Finished.h"

#include "tilewright/Analysis/Indices.h"
#include "tilewright/IR/Cta.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;

static bool isPlaced(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([](cta::RingOp ring) {
        return ring.getOffset() && ring.getDepth() && ring.getBarriers();
      })
      .Case([](cta::StagingOp s) { return s.getOffset() && s.getDepth(); })
      .Case([](cta::AllocOp alloc) { return alloc.getOffset().has_value(); })
      .Default(true);
}

static bool needsTeam(Operation *op) {
  if (isa<cta::CtaDialect>(op->getDialect()))
    return !isa<cta::RoleOp, cta::RingOp, cta::StagingOp, cta::AllocOp,
                cta::ClustersOp>(op);
  return tile::isObservable(op) ||
         (isa<tile::TileDialect>(op->getDialect()) && tile::findTileType(op));
}

static bool hasWholeRuns(cta::FetchOp fetch) {
  IndexRun run = IndexRun::of(*Access::of(fetch.getRows().getDefiningOp()));
  return run.obstacle.empty() &&
         run.axis == fetch.getBuffer().getType().getContiguous() &&
         cta::getLayout(fetch.getRows().getType()).getRun(run.axis) %
                 run.length ==
             0;
}

/// Empty if there is none.
static StringRef findFault(Operation *op) {
  if (auto kernel = dyn_cast<tile::KernelOp>(op))
    return kernel.getBody()->getOps<cta::RoleOp>().empty() ? "has no role"
           : kernel->hasAttr(cta::attr::sharedBytes)
               ? ""
               : "has no 'cta.shared_bytes'";
  if (isa<scf::WhileOp>(op) || tile::isReplaced(op))
    return "cannot stand in cta code";
  if (!isPlaced(op))
    return "has no place in shared memory";
  if (auto fetch = dyn_cast<cta::FetchOp>(op); fetch && !hasWholeRuns(fetch))
    return "needs each thread to hold aligned runs of 16 bytes";
  auto role = op->getParentOfType<cta::RoleOp>();
  if (needsTeam(op) && (!role || !role.isInnermost()))
    return "has to be in a role that holds no other";
  for (Type type : op->getResultTypes())
    if (tile::isTile(type) && !cta::hasLayout(type))
      return "makes a tile with no layout";
  return "";
}

LogicalResult tilewright::checkFinished(tile::KernelOp kernel) {
  auto check = [](Operation *op) -> WalkResult {
    if (StringRef fault = findFault(op); !fault.empty())
      return op->emitError()
             << "'" << op->getName() << "' " << fault
             << "; start from what the passes of tile-to-cta make";
    return WalkResult::advance();
  };
  return failure(kernel.walk<WalkOrder::PreOrder>(check).wasInterrupted());
}
