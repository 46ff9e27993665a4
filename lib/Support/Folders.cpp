//===- Folders.cpp - Folders for outputs, and for scratch -----------------===//

#include "tilewright/Support/Folders.h"
#include "tilewright/Support/ReplaceFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace tilewright;

Error tilewright::makeFolder(StringRef path) {
  if (std::error_code error = sys::fs::create_directories(
          path, /*IgnoreExisting=*/true, sys::fs::all_all))
    return createStringError(error,
                             "cannot create " + path + ": " + error.message());
  return Error::success();
}

ScratchFolder::~ScratchFolder() {
  if (!folder.empty())
    std::ignore = sys::fs::remove_directories(folder);
}

std::error_code ScratchFolder::create(StringRef name, StringRef bytes) {
  SmallString<128> parent;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  std::string path = makeUniquePath(parent + "/tilewright");
  if (std::error_code error = sys::fs::create_directory(
          path, /*IgnoreExisting=*/false, sys::fs::owner_all))
    return error;
  folder = path;
  return writeFile(getPath(name), [&](raw_ostream &out) { out << bytes; });
}

std::string ScratchFolder::getPath(StringRef name) const {
  return (folder + "/" + name).str();
}

std::string ScratchFolder::read(StringRef name) const {
  auto buffer = MemoryBuffer::getFile(getPath(name));
  return buffer ? (*buffer)->getBuffer().str() : "";
}
