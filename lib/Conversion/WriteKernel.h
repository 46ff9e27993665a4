//===- WriteKernel.h - From a formula to a kernel file ----------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_WRITEKERNEL_H
#define TILEWRIGHT_CONVERSION_WRITEKERNEL_H

#include "Tiling.h"

namespace tilewright::conversion {

struct KernelFile {
  std::string text;
  /// For each line, the location of the op that it came from.
  llvm::SmallVector<mlir::Location> origins;
};

KernelFile writeKernel(const Formula &formula, const Tiling &tiling);

} // namespace tilewright::conversion

#endif // TILEWRIGHT_CONVERSION_WRITEKERNEL_H
