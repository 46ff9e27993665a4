//===- Text.cpp - A file's bytes as plain UTF-8 ---------------------------===//

#include "tilewright/Source/Text.h"

#include "llvm/Support/ConvertUTF.h"

using namespace llvm;
using namespace tilewright;

Expected<std::string> tilewright::normalizeText(StringRef bytes) {
  std::string converted;
  ArrayRef<char> raw(bytes.data(), bytes.size());
  if (hasUTF16ByteOrderMark(raw)) {
    if (!convertUTF16ToUTF8String(raw, converted))
      return createStringError("the file starts as UTF-16, but is not valid "
                               "UTF-16; save it as UTF-8");
    bytes = converted;
  }
  if (bytes.contains('\0'))
    return createStringError("the file holds zero bytes, so it is not UTF-8 "
                             "text; if it is a kernel, save it as UTF-8");
  while (bytes.consume_front("\xEF\xBB\xBF")) {
  }
  std::string text;
  text.reserve(bytes.size());
  for (size_t i = 0; i < bytes.size(); ++i)
    if (!bytes.substr(i).starts_with("\r\n"))
      text.push_back(bytes[i] == '\r' ? '\n' : bytes[i]);
  return text;
}
