//===- Passes.h - The passes from tile to NVVM ------------------*- C++ -*-===//

#ifndef TILEWRIGHT_TRANSFORMS_PASSES_H
#define TILEWRIGHT_TRANSFORMS_PASSES_H

#include "tilewright/IR/Cta.h"

#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#include "tilewright/Transforms/Passes.h.inc"

/// Adds the passes that take each kernel of a module to finished `cta` code.
void addTileToCtaPasses(mlir::OpPassManager &passes);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PASSES_H
