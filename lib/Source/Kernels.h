//===- Kernels.h - One kernel of a file that has several --------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_SOURCE_KERNELS_H
#define TILEWRIGHT_LIB_SOURCE_KERNELS_H

#include "tilewright/IR/Tile.h"

#include "mlir/AsmParser/AsmParserState.h"
#include "llvm/ADT/StringSet.h"

namespace tilewright {

/// The kernel called `name`, or with no name, the only one. `module` need not
/// be verified.
llvm::Expected<tile::KernelOp> findKernel(mlir::ModuleOp module,
                                          llvm::StringRef name);

/// The attribute aliases that `kernel` does not depend on, where the file has
/// other kernels. Any function counts as one that it calls.
llvm::StringSet<> findAliasesOfOthers(tile::KernelOp kernel,
                                      const mlir::AsmParserState &state);

/// Settings that suit one kernel need not suit the rest, so those go before
/// they are verified. Returns whether there were any.
bool eraseOtherKernels(tile::KernelOp kernel);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_SOURCE_KERNELS_H
