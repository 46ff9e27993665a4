//===- Inline.cpp - Replace each call with the function's body ------------===//
// Expects: a module as a user writes it.
// Ensures: it has no calls, no functions and no tile.protected.
//
// The tools that read a kernel file do this at once, for the interpreter's
// sake.
//===----------------------------------------------------------------------===//

#include "tilewright/IR/Protection.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_INLINEPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace tilewright;

namespace {
struct InlinePass : tilewright::impl::InlinePassBase<InlinePass> {
  void runOnOperation() override {
    if (mlir::failed(tile::inlineCalls(getOperation())))
      return signalPassFailure();
    tile::unprotect(getOperation());
  }
};
} // namespace
