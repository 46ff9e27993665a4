//===- Guard.h - Keep other passes from changing results --------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INITALL_GUARD_H
#define TILEWRIGHT_LIB_INITALL_GUARD_H

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace tilewright {

/// From now on, kernels and the functions that they call are protected while
/// any pass runs whose name starts with neither `tile-` nor `cta-`. Warns if
/// the context's action handler is taken.
void guardKernels(mlir::MLIRContext &context);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_INITALL_GUARD_H
