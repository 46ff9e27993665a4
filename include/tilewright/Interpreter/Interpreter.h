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

  llvm::Expected<Arguments> clone() const;
};

/// What one run does.
struct Work {
  /// Two for each product in a dot. Tiles count in full, padding included.
  double operations = 0;
  /// The sizes of the tensors that it loads from, and of those it stores to.
  double bytes = 0;
  /// The terms in the dots and the float sums, added up, in the grid iteration
  /// where that is largest. No sum has more. An f32 product counts twice, since
  /// tensor cores round twice as often for those. Atomic sums of floats reach
  /// across iterations, so the most that any element takes is added.
  int64_t depth = 0;
  bool multipliesFp8 = false;
};

enum class Fp8Sums : uint8_t {
  /// What a dot means.
  InF32,
  /// As `truncatingDot`, to learn how far off a GPU may be.
  Truncated
};

/// Runs a verified kernel, which writes its results into `arguments`. Errors
/// are diagnostics at the op that could not be run. `tile.print` writes to
/// `prints`. If `isStopped`, which is asked on each trip, the run fails with no
/// diagnostic.
mlir::FailureOr<Work> run(tile::KernelOp kernel, Arguments &arguments,
                          Fp8Sums sums = Fp8Sums::InF32,
                          llvm::raw_ostream &prints = llvm::nulls(),
                          llvm::function_ref<bool()> isStopped = nullptr);

/// What `run` would return, with `arguments` left as they are. It computes no
/// tile unless the control flow depends on one, or on a tensor that is written.
mlir::FailureOr<Work> countWork(tile::KernelOp kernel, Arguments &arguments);

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_INTERPRETER_H
