//===- InitAll.h - Register the dialects and the passes ---------*- C++ -*-===//

#ifndef TILEWRIGHT_INITALL_H
#define TILEWRIGHT_INITALL_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace tilewright {

/// Adds `tile`, `cta`, and the upstream dialects that the passes read or write.
/// A context that loads `tile` from here gets an action handler, which keeps
/// other passes from changing a kernel's results; see docs/mlir.md.
void registerAllDialects(mlir::DialectRegistry &registry);

/// Lets a pipeline name each pass, `tile-to-cta` and `tile-to-nvvm`. Later
/// calls do nothing.
void registerAllPasses();

} // namespace tilewright

#endif // TILEWRIGHT_INITALL_H
