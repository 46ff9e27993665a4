//===- ReplaceFile.cpp - Write a file whole, or not at all ----------------===//

#include "tilewright/Support/ReplaceFile.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

bool tilewright::isSpecialFile(StringRef path) {
  bool special = false;
  return !sys::fs::is_other(path, special) && special;
}

std::error_code tilewright::replaceFile(StringRef path, StringRef bytes) {
  if (isSpecialFile(path))
    return std::make_error_code(std::errc::operation_not_supported);
  // LLVM's patterns for unique names would also apply to the rest of the path.
  SmallString<16> suffix;
  sys::fs::createUniquePath(".%%%%%%%%%%%%", suffix, /*MakeAbsolute=*/false);
  std::string partial = (path + suffix).str();
  std::error_code error;
  raw_fd_ostream out(partial, error);
  if (error)
    return error;
  out << bytes;
  out.close();
  error = out.has_error() ? out.error() : sys::fs::rename(partial, path);
  out.clear_error();
  if (error)
    std::ignore = sys::fs::remove(partial);
  return error;
}
