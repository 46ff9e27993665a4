//===- Folders.h - Folders for outputs, and for scratch ---------*- C++ -*-===//

#ifndef TILEWRIGHT_SUPPORT_FOLDERS_H
#define TILEWRIGHT_SUPPORT_FOLDERS_H

#include "llvm/Support/Error.h"

namespace tilewright {

/// Makes a folder and its parents, open to all whom the umask allows.
llvm::Error makeFolder(llvm::StringRef path);

/// A private folder for the files of a subprocess, which goes when this does.
class ScratchFolder {
public:
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder();

  /// Makes the folder, with one file in it.
  std::error_code create(llvm::StringRef name, llvm::StringRef bytes);
  std::string getPath(llvm::StringRef name) const;
  /// Empty if there is no such file.
  std::string read(llvm::StringRef name) const;

private:
  std::string folder;
};

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_FOLDERS_H
