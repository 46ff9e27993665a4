//===- OrderAccesses.h - Barriers between accesses --------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_ORDERACCESSES_H
#define TILEWRIGHT_LIB_TRANSFORMS_ORDERACCESSES_H

#include "tilewright/Analysis/Access.h"

namespace tilewright {

/// Puts a barrier between any two of `accesses` by which different threads of
/// a team of `warps` may touch one element. Returns the stores that have to
/// stay direct to keep their place. Loads must have their routes.
llvm::DenseSet<mlir::Operation *> orderAccesses(llvm::ArrayRef<Access> accesses,
                                                int64_t warps);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_ORDERACCESSES_H
