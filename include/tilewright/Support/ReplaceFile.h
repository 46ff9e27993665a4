//===- ReplaceFile.h - Write a file whole, or not at all --------*- C++ -*-===//

#ifndef TILEWRIGHT_SUPPORT_REPLACEFILE_H
#define TILEWRIGHT_SUPPORT_REPLACEFILE_H

#include "llvm/ADT/StringRef.h"

#include <system_error>

namespace tilewright {

/// Whether `path` is a device or a pipe, such as /dev/null, which a rename
/// would replace.
bool isSpecialFile(llvm::StringRef path);

/// Gives `path` these bytes, all or none. LLVM's own ways to do so take over
/// the signals of the process, which may be an application's.
std::error_code replaceFile(llvm::StringRef path, llvm::StringRef bytes);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_REPLACEFILE_H
