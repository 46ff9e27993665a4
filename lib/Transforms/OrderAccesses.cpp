//===- OrderAccesses.cpp - Barriers between accesses ----------------------===//

#include "OrderAccesses.h"

using namespace mlir;
using namespace tilewright;

/// Whether each element that both accesses touch belongs to one thread.
static bool staysInThread(const Access &load, const Access &store,
                          int64_t warps) {
  if (!cta::hasLayout(load.getType()))
    return false;
  const Layout &layout = cta::getLayout(load.getType());
  return load.hasSamePlace(store) && !load.conflictsRoundLoop(store) &&
         layout == cta::getLayout(store.getType()) && !layout.hasCopies(warps);
}

namespace {
/// What keeps a store in its place among the other accesses.
struct Order {
  /// The store, or loops round it, that a barrier must precede.
  llvm::SmallSetVector<Operation *, 1> barriersBefore;
  bool barrierAfter = false, staysDirect = false;
};
} // namespace

/// The outermost loop that has `store` but not `other`, or else the store.
static Operation *findLoopApart(const Access &store, const Access &other) {
  Operation *outermost = store.getOperation();
  while (auto loop = outermost->getParentOfType<scf::ForOp>()) {
    if (loop->isAncestor(other.getOperation()))
      break;
    outermost = loop;
  }
  return outermost;
}

/// `barrier` is the last one before `store` in its block, or null.
static Order findOrder(const Access &store, ArrayRef<Access> accesses,
                       Operation *barrier, int64_t warps) {
  Order order;
  for (const Access &other : accesses) {
    if (store.commutesWith(other))
      continue;
    order.barrierAfter |= store.conflictsWith(other);
    // A load through a ring has finished by the time that it is waited for.
    if (cta::getRoute(other.getOperation()) || !other.conflictsWith(store))
      continue;
    // So has any other, once the team has met since.
    if (other.isStore() || staysInThread(other, store, warps))
      order.staysDirect = true;
    else if (!barrier || (precedes(barrier, other.getOperation()) &&
                          precedes(other.getOperation(), store.getOperation())))
      order.barriersBefore.insert(findLoopApart(store, other));
  }
  order.staysDirect |= order.barrierAfter;
  return order;
}

DenseSet<Operation *> tilewright::orderAccesses(ArrayRef<Access> accesses,
                                                int64_t warps) {
  DenseSet<Operation *> direct;
  DenseMap<Block *, Operation *> lastBarrier;
  for (const Access &access : accesses) {
    if (!access.isStore())
      continue;
    Operation *store = access.getOperation();
    Operation *&barrier = lastBarrier[store->getBlock()];
    Order order = findOrder(access, accesses, barrier, warps);
    OpBuilder builder(store);
    for (Operation *point : order.barriersBefore) {
      builder.setInsertionPoint(point);
      if (point == store)
        barrier = cta::BarrierOp::create(builder, store->getLoc());
      else if (!isa_and_present<cta::BarrierOp>(point->getPrevNode()))
        cta::BarrierOp::create(builder, store->getLoc());
    }
    builder.setInsertionPointAfter(store);
    if (order.barrierAfter)
      barrier = cta::BarrierOp::create(builder, store->getLoc());
    if (order.staysDirect)
      direct.insert(store);
  }
  return direct;
}
