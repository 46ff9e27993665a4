//===- Screen.cpp - Checks between the parser and the verifier ------------===//

#include "Screen.h"
#include "tilewright/IR/Cta.h"

using namespace mlir;
using namespace tilewright;

LogicalResult tilewright::refuseCta(ModuleOp module, bool hasRoles) {
  auto isCta = [](auto part) {
    return failure(isa<cta::CtaDialect>(part.getDialect()));
  };
  AttrTypeWalker walker;
  walker.addWalk([&](Attribute each) -> WalkResult { return isCta(each); });
  walker.addWalk([&](Type each) -> WalkResult { return isCta(each); });
  auto holdsCta = [&](auto part) { return walker.walk(part).wasInterrupted(); };
  auto isLate = [](NamedAttribute each) {
    return isa_and_present<cta::CtaDialect>(each.getNameDialect()) &&
           !llvm::is_contained(cta::attr::fromExpand,
                               each.getName().getValue());
  };
  WalkResult result = module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa_and_present<cta::CtaDialect>(op->getDialect()) &&
        llvm::none_of(op->getDialectAttrs(), isLate) &&
        !holdsCta(op->getAttrDictionary()) &&
        llvm::none_of(op->getResultTypes(), holdsCta))
      return WalkResult::advance();
    op->emitError(hasRoles
                      ? "this is cta code; 'tilewright check' runs it on "
                        "the CPU, and 'tilewright compile' makes a module"
                      : "this is cta code with no roles yet; run the "
                        "rest of tile-to-cta's passes with tilewright-opt");
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

LogicalResult tilewright::verifyOrder(ModuleOp module) {
  DenseSet<Operation *> seen;
  WalkResult result = module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value operand : op->getOperands()) {
      Operation *owner = operand.getDefiningOp();
      if (seen.contains(owner ? owner
                              : operand.getParentBlock()->getParentOp()))
        continue;
      op->emitError("a value is used before it is defined")
              .attachNote(operand.getLoc())
          << "it is defined here";
      return WalkResult::interrupt();
    }
    seen.insert(op);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}
