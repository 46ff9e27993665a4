//===- Cluster.cpp - Barriers, and a cluster as it starts -----------------===//

#include "Cluster.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::checker;

void Barrier::arrive(const Clock &clock) {
  gathered.join(clock);
  ++arrivals;
  settle();
}

void Barrier::settle() {
  if (arrivals < expected || bytes != 0 || copies != 0)
    return;
  arrivals -= expected;
  gathered.raise(agent, ++phases);
  passed = gathered;
}

Launch::Launch(tile::KernelOp kernel, interp::Arguments &arguments)
    : kernel(kernel), arguments(arguments), schedule(cta::getSchedule(kernel)),
      history(arguments) {
  for (unsigned index : llvm::seq(kernel.getNumArguments()))
    isWritten.push_back(tile::isWritten(kernel, index));
  kernel.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (auto buffer = dyn_cast<cta::SmemType>(type))
        cellBytes = std::min(cellBytes, buffer.getElementBytes());
  });
}

Ring Cluster::createRing(cta::RingOp op) {
  int64_t sharers = op.getMulticast() ? int64_t(blocks.size()) : 1;
  int64_t producers = 1, consumers = 0;
  for (Operation *user : op->getUsers()) {
    // Every team of every role reads each slot of a queue of tiles.
    if (isa<cta::TileLoopOp>(user))
      consumers += int64_t(user->getParentOfType<cta::RoleOp>().getTeams());
    if (isa<cta::CombineOp>(user))
      producers = sharers;
  }
  Ring ring;
  ring.items.resize(op.getDepthAttr().getInt());
  while (ring.full.size() < ring.items.size()) {
    ring.full.emplace_back(addAgents(1), producers);
    ring.empty.emplace_back(addAgents(1),
                            std::max<int64_t>(consumers, 1) * sharers);
  }
  while (ring.turn.size() < ring.positions.size())
    ring.turn.emplace_back(addAgents(1), 1);
  return ring;
}

Cluster::Cluster(Launch &launch, int64_t number)
    : launch(launch), number(number), blocks(launch.schedule.getClusterSize()) {
  int64_t bytes =
      launch.kernel->getAttrOfType<IntegerAttr>(cta::attr::sharedBytes)
          .getInt();
  for (ThreadBlock &block : blocks) {
    block.shared.resize(bytes);
    block.cells.resize(llvm::divideCeilSigned(bytes, launch.cellBytes));
    for (auto ring : launch.kernel.getBody()->getOps<cta::RingOp>())
      block.rings[ring] = createRing(ring);
  }
}
