//===- Tokens.h - Read MLIR text without its parser -------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_SOURCE_TOKENS_H
#define TILEWRIGHT_LIB_SOURCE_TOKENS_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace tilewright {

/// Removes one token, after any spaces and comments. Only strings, names and
/// arrows are told from single characters.
llvm::StringRef consumeToken(llvm::StringRef &text);

/// X, if `text` starts with `= #tile.one_of<X,`; otherwise empty.
llvm::StringRef findOneOfSubject(llvm::StringRef text);

/// The sizes, each on one line, if `text` starts with `= #tile.any_of<...>`.
llvm::SmallVector<std::string> findAnyOfSizes(llvm::StringRef text);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_SOURCE_TOKENS_H
