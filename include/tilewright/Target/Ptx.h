//===- Ptx.h - From NVVM to PTX, and on to a cubin --------------*- C++ -*-===//

#ifndef TILEWRIGHT_TARGET_PTX_H
#define TILEWRIGHT_TARGET_PTX_H

#include "tilewright/Target/Target.h"

namespace tilewright {

/// Translates a gpu.module of LLVM, NVVM and scf ops. Leaves it in LLVM's form.
mlir::FailureOr<std::string>
emitPtx(mlir::Operation *module, const Target &target, llvm::StringRef version);

struct Assembly {
  /// Empty if ptxas was not found.
  std::string cubin;
  int64_t registers = 0;
  /// What ptxas reported that costs speed: spills, and ignored or serialised
  /// instructions. It exits with success all the same.
  llvm::SmallVector<std::string> complaints;
};

/// Looks in PATH, and then in CUDA_HOME.
llvm::ErrorOr<std::string> findPtxas();

/// Runs ptxas, if there is one. An error goes where `blame` says, given the PTX
/// up to the first line that ptxas refused, if any.
mlir::FailureOr<Assembly>
assemble(llvm::StringRef ptx, const Target &target,
         llvm::function_ref<mlir::Location(llvm::StringRef)> blame);

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_PTX_H
