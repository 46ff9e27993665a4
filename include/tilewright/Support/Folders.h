//===- Folders.h - Folders for outputs, and for scratch ---------*- C++ -*-===//

#ifndef TILEWRIGHT_SUPPORT_FOLDERS_H
#define TILEWRIGHT_SUPPORT_FOLDERS_H

#include "llvm/Support/Error.h"

namespace tilewright {

/// Makes a folder and its parents, open to all whom the umask allows.
llvm::Error makeFolder(llvm::StringRef path);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_FOLDERS_H
