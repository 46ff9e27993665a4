//===- Guard.cpp - Keep other passes from changing results ----------------===//
//
// A kernel's parser could not do this: it never sees a function's body, the
// generic form or bytecode. The one thing that a dialect can put round another
// program's passes is the context's action handler. Ops are hidden only while
// such a pass runs, so printed IR reads as it was written.
//
//===----------------------------------------------------------------------===//

#include "Guard.h"
#include "tilewright/IR/Protection.h"
#include "tilewright/IR/Tile.h"

#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace tilewright;

namespace {
/// Only a pass can reach its own state.
struct PassAccess : Pass {
  static void forgetAnalyses(const Pass &pass) {
    (const_cast<Pass &>(pass).*&PassAccess::getPassState)()
        .preservedAnalyses = {};
  }
};
} // namespace

/// The kernels within `root`, and then the functions there that they call.
static SetVector<Operation *> findKernelCode(Operation *root) {
  SetVector<Operation *> code;
  root->walk([&](tile::KernelOp kernel) { code.insert(kernel); });
  // Other threads may be at work on whatever lies outside a kernel.
  if (isa<tile::KernelOp>(root))
    return code;
  SymbolTableCollection symbols;
  for (size_t i = 0; i < code.size(); ++i)
    code[i]->walk([&](func::CallOp call) {
      if (Operation *callee =
              symbols.lookupNearestSymbolFrom(call, call.getCalleeAttr()))
        code.insert(callee);
    });
  return code;
}

static void runGuarded(function_ref<void()> run,
                       const tracing::Action &action) {
  const auto *execution = dyn_cast<PassExecutionAction>(&action);
  if (!execution)
    return run();
  const Pass &pass = execution->getPass();
  if (pass.getArgument().starts_with("tile-") ||
      pass.getArgument().starts_with("cta-"))
    return run();

  // This one runs a nested pipeline, whose passes each come here in turn. One
  // on a function cannot ask who calls it, so functions are hidden for them.
  bool nests = pass.getName().ends_with("::OpToOpPassAdaptor");
  bool hasHidden = false;
  for (Operation *code : findKernelCode(execution->getOp()))
    if (!nests || !isa<tile::KernelOp>(code))
      hasHidden |= tile::protect(code);
  run();
  if (!hasHidden)
    return;
  tile::unprotect(execution->getOp());
  PassAccess::forgetAnalyses(pass);
}

void tilewright::guardKernels(MLIRContext &context) {
  if (!context.hasActionHandler())
    return context.registerActionHandler(runGuarded);
  emitWarning(UnknownLoc::get(&context),
              "the context already has an action handler, so upstream's "
              "passes can change a kernel's results; run tile-protect first");
}
