//===- ReplaceFile.cpp - Write a file whole, or not at all ----------------===//

#include "tilewright/Support/ReplaceFile.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

bool tilewright::isSpecialFile(StringRef path) {
  bool special = false;
  return !sys::fs::is_other(path, special) && special;
}

std::string tilewright::makeUniquePath(const Twine &path) {
  SmallString<16> suffix;
  sys::fs::createUniquePath(".%%%%%%%%%%%%", suffix, /*MakeAbsolute=*/false);
  return (path + suffix).str();
}

std::error_code tilewright::writeFile(StringRef path,
                                      function_ref<void(raw_ostream &)> write) {
  std::error_code error;
  raw_fd_ostream out(path, error);
  if (error)
    return error;
  write(out);
  out.close();
  error = out.error();
  out.clear_error();
  return error;
}

std::error_code tilewright::replaceFile(StringRef path, StringRef bytes) {
  if (isSpecialFile(path))
    return std::make_error_code(std::errc::operation_not_supported);
  std::string draft = makeUniquePath(path);
  std::error_code error =
      writeFile(draft, [&](raw_ostream &out) { out << bytes; });
  if (error || (error = sys::fs::rename(draft, path)))
    std::ignore = sys::fs::remove(draft);
  return error;
}
