//===- LinalgToTile.h - Turn functions of linalg ops to kernels -*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_LINALGTOTILE_H
#define TILEWRIGHT_CONVERSION_LINALGTOTILE_H

#include "mlir/Pass/Pass.h"

namespace tilewright {

struct LinalgToTileOptions {
  /// Whether a matmul of `f32` may round its operands to TF32.
  bool allowTf32 = false;
  /// If not empty, the folder that gets a file NAME.mlir for each kernel, in
  /// which the tiles are still open choices.
  std::string kernelDir;
};

std::unique_ptr<mlir::Pass>
createLinalgToTilePass(const LinalgToTileOptions &options = {});

/// Adds the dialects that the pass reads and a kernel does not use.
void registerLinalgDialects(mlir::DialectRegistry &registry);

} // namespace tilewright

#endif // TILEWRIGHT_CONVERSION_LINALGTOTILE_H
