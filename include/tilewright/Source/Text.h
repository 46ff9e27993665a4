//===- Text.h - Make a file's bytes safe to parse ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_SOURCE_TEXT_H
#define TILEWRIGHT_SOURCE_TEXT_H

#include "llvm/Support/Error.h"

namespace tilewright {

/// Gives UTF-8 with "\n" line ends and no byte-order mark, however an editor
/// saved the file. Fails if the bytes are not text.
llvm::Expected<std::string> normalizeText(llvm::StringRef bytes);

struct Hazard {
  const char *where;
  std::string message;
};

/// The first thing in `text` that would crash MLIR's parser, verifier or
/// printer, or cost them time or memory out of all proportion.
std::optional<Hazard> findHazard(llvm::StringRef text);

/// X, if `text` starts with `= #tile.one_of<X,`; otherwise empty.
llvm::StringRef findOneOfSubject(llvm::StringRef text);

/// The sizes, each on one line, if `text` starts with `= #tile.any_of<...>`.
llvm::SmallVector<std::string> findAnyOfSizes(llvm::StringRef text);

} // namespace tilewright

#endif // TILEWRIGHT_SOURCE_TEXT_H
