//===- Interpreter.h - Run a kernel on the CPU ------------------*- C++ -*-===//

#ifndef TILEWRIGHT_INTERPRETER_INTERPRETER_H
#define TILEWRIGHT_INTERPRETER_INTERPRETER_H

#include "tilewright/IR/Tile.h"
#include "tilewright/Tensor/HostTensor.h"

namespace tilewright::interp {

/// What a kernel is run on. The caller has checked it against the signature.
struct Arguments {
  /// In the kernel's order. A scalar is a tensor with no axes.
  std::vector<HostTensor> values;
  /// In the order of the kernel's `dims`.
  llvm::SmallVector<int64_t> dims;
};

/// Runs a verified kernel, which writes its results into `arguments`. Errors
/// are diagnostics at the op that could not be run.
mlir::LogicalResult run(tile::KernelOp kernel, Arguments &arguments);

/// What one run does.
struct Work {
  /// Two for each product in a dot. Tiles count in full, padding included.
  double operations = 0;
  /// The sizes of the tensors that it loads from, and of those it stores to.
  double bytes = 0;
  /// The inner sizes of the dots, added up, in the grid iteration where that is
  /// largest. No sum has more terms.
  int64_t depth = 0;
};

/// Follows the kernel's control flow without computing or storing any tile.
mlir::FailureOr<Work> countWork(tile::KernelOp kernel, Arguments &arguments);

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_INTERPRETER_H
