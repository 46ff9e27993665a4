//===- ReplaceFile.h - Write a file whole, or not at all --------*- C++ -*-===//

#ifndef TILEWRIGHT_SUPPORT_REPLACEFILE_H
#define TILEWRIGHT_SUPPORT_REPLACEFILE_H

#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"

#include <system_error>

namespace tilewright {

/// Whether `path` is a device or a pipe, such as /dev/null, which a rename
/// would replace.
bool isSpecialFile(llvm::StringRef path);

/// `path` with a random ending. LLVM's patterns for unique names would also
/// replace a `%` in the rest of the path.
std::string makeUniquePath(const llvm::Twine &path);

/// Writes in place, so a failure may leave a part.
std::error_code writeFile(llvm::StringRef path,
                          llvm::function_ref<void(llvm::raw_ostream &)> write);

/// Gives `path` these bytes, all or none. LLVM's own ways to do so take over
/// the signals of the process, which may be an application's.
std::error_code replaceFile(llvm::StringRef path, llvm::StringRef bytes);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_REPLACEFILE_H
