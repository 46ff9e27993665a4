//===- InitAll.h - Register the dialects and the passes ---------*- C++ -*-===//

#ifndef TILEWRIGHT_INITALL_H
#define TILEWRIGHT_INITALL_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace tilewright {

/// Adds `tile`, `cta`, and the upstream dialects that the passes read or write.
void registerAllDialects(mlir::DialectRegistry &registry);

/// Lets a pipeline name each pass, `tile-to-cta` and `tile-to-nvvm`. Later
/// calls do nothing.
void registerAllPasses();

} // namespace tilewright

#endif // TILEWRIGHT_INITALL_H
