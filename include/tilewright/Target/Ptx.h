//===- Ptx.h - From NVVM to PTX, and on to a cubin --------------*- C++ -*-===//

#ifndef TILEWRIGHT_TARGET_PTX_H
#define TILEWRIGHT_TARGET_PTX_H

#include "tilewright/Target/Target.h"

#include "llvm/Support/ErrorOr.h"

namespace tilewright {

/// The lowest PTX version, with 83 for 8.3, that has all that a gpu.module of
/// LLVM, NVVM and scf ops uses.
int findPtxVersion(mlir::Operation *module, const Target &target);

/// Translates such a module, and leaves it in LLVM's form.
mlir::FailureOr<std::string> emitPtx(mlir::Operation *module,
                                     const Target &target, int version);

/// The ptxas that TILEWRIGHT_PTXAS names, whether or not it exists; none if
/// that is empty. If it is not set, the first on PATH, in a CUDA toolkit, or in
/// a Python package.
llvm::ErrorOr<std::string> findPtxas();

/// Says where Python's packages are, beside the folder that holds our own. Any
/// thread may call it.
void setPackageFolders(llvm::ArrayRef<std::string> folders);

struct Assembly {
  /// Empty if there is no ptxas that is new enough.
  std::string cubin;
  int64_t registers = 0;
  /// What ptxas reported that costs speed: spills, and ignored or serialised
  /// instructions. It exits with success all the same.
  llvm::SmallVector<std::string> complaints;
};

enum class Verdict : uint8_t {
  Accepted,
  Refused,
  /// ptxas could not run to its end, which says nothing of the code.
  Aborted
};

/// Runs ptxas, if there is one. Unless the code is accepted, an error goes
/// where `blame` says, given the PTX up to the first line that ptxas refused,
/// if any.
Verdict assemble(llvm::StringRef ptx, const Target &target,
                 llvm::function_ref<mlir::Location(llvm::StringRef)> blame,
                 Assembly &assembly);

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_PTX_H
