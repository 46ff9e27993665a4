//===- Text.h - Make a file's bytes safe to parse ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_SOURCE_TEXT_H
#define TILEWRIGHT_LIB_SOURCE_TEXT_H

#include "llvm/Support/Error.h"

namespace tilewright {

/// MLIR's parser, verifier and printer recurse at each level of nesting.
constexpr unsigned maxNesting = 256;

/// Gives UTF-8 with "\n" line ends and no byte-order mark, however an editor
/// saved the file. Fails if the bytes are not text.
llvm::Expected<std::string> normalizeText(llvm::StringRef bytes);

/// The first place that lies deeper than `maxNesting`, or null. Brackets nest,
/// and so do an alias inside an alias and the operators of an affine map.
const char *findExcessNesting(llvm::StringRef text);

/// X, if `text` starts with `= #tile.one_of<X,`; otherwise empty.
llvm::StringRef findOneOfSubject(llvm::StringRef text);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_SOURCE_TEXT_H
