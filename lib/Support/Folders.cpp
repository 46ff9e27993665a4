//===- Folders.cpp - Folders for outputs, and for scratch -----------------===//

#include "tilewright/Support/Folders.h"

#include "llvm/Support/FileSystem.h"

using namespace llvm;

Error tilewright::makeFolder(StringRef path) {
  if (std::error_code error = sys::fs::create_directories(
          path, /*IgnoreExisting=*/true, sys::fs::all_all))
    return createStringError(error,
                             "cannot create " + path + ": " + error.message());
  return Error::success();
}
