//===- Text.h - A file's bytes as plain UTF-8 -------------------*- C++ -*-===//

#ifndef TILEWRIGHT_SOURCE_TEXT_H
#define TILEWRIGHT_SOURCE_TEXT_H

#include "llvm/Support/Error.h"

namespace tilewright {

/// Gives UTF-8 with "\n" line ends and no byte-order mark, however an editor
/// saved the file. Fails if the bytes are not text.
llvm::Expected<std::string> normalizeText(llvm::StringRef bytes);

} // namespace tilewright

#endif // TILEWRIGHT_SOURCE_TEXT_H
