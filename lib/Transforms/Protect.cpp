//===- Protect.cpp - Hide ops that upstream reads otherwise ---------------===//
// Expects: a module as a user writes it.
// Ensures: each op that upstream reads otherwise is a tile.protected, until
// tile-inline.
//
// lib/InitAll/Guard.cpp does this round each pass. This one is for a context
// that cannot have the guard.
//===----------------------------------------------------------------------===//

#include "tilewright/IR/Protection.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_PROTECTPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

namespace {
struct ProtectPass : tilewright::impl::ProtectPassBase<ProtectPass> {
  void runOnOperation() override { tilewright::tile::protect(getOperation()); }
};
} // namespace
