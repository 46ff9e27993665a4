//===- Bytecode.h - A kernel file that is MLIR's bytecode -------*- C++ -*-===//

#ifndef TILEWRIGHT_JIT_BYTECODE_H
#define TILEWRIGHT_JIT_BYTECODE_H

#include "tilewright/Support/Errors.h"

namespace tilewright::jit {

/// The text of `bytes` if they are bytecode, with each op's location. Anything
/// else is returned as it is. `name` is for messages.
Expected<std::string> decodeBytecode(llvm::StringRef name,
                                     llvm::StringRef bytes);

} // namespace tilewright::jit

#endif // TILEWRIGHT_JIT_BYTECODE_H
