//===- Text.cpp - Make a file's bytes safe to parse -----------------------===//

#include "Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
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

/// Removes one token, after any spaces and comments. Only strings, names and
/// arrows need to be told from single characters here.
static StringRef consumeToken(StringRef &text) {
  while ((text = text.ltrim()).starts_with("//"))
    text = text.split('\n').second;
  auto isNamePart = [](char c) {
    return isAlnum(c) || c == '_' || c == '$' || c == '.';
  };
  size_t end = text.starts_with("->") ? 2 : 1;
  if (text.starts_with("\"")) {
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    ++end;
  } else if (text.starts_with("#") || text.starts_with("!")) {
    end =
        text.find_if_not([&](char c) { return isNamePart(c) || c == '-'; }, 1);
  } else if (!text.empty() && isNamePart(text[0])) {
    end = text.find_if_not(isNamePart);
  }
  StringRef token = text.substr(0, end);
  text = text.substr(end);
  return token;
}

const char *tilewright::findExcessNesting(StringRef text) {
  StringMap<unsigned> aliasDepths;
  // The depth reached since the latest alias's definition began.
  unsigned *aliasDepth = nullptr;
  unsigned depth = 0, affineOperators = 0;
  bool inAffine = false;
  for (StringRef token, last; !(token = consumeToken(text)).empty();
       last = token) {
    if (token == "=" && depth == 0 && !last.empty() &&
        is_contained({'#', '!'}, last[0]))
      aliasDepth = &aliasDepths[last];
    else if (is_contained({'(', '[', '{', '<'}, token[0]))
      ++depth;
    else if (token == ">" && inAffine && text.ltrim().starts_with("="))
      continue;
    else if (is_contained({')', ']', '}', '>'}, token[0]) && depth != 0)
      --depth;

    if (token == "affine_map" || token == "affine_set" || token == ">") {
      inAffine = token != ">";
      affineOperators = 0;
    }
    affineOperators +=
        inAffine && is_contained<StringRef>(
                        {"+", "-", "*", "mod", "floordiv", "ceildiv"}, token);

    unsigned total = depth + affineOperators + aliasDepths.lookup(token);
    if (total > maxNesting)
      return token.data();
    // An op's name ends the definition before it.
    if (depth == 0 && (token.contains('.') || token == "module") &&
        (isAlpha(token[0]) || token[0] == '"'))
      aliasDepth = nullptr;
    if (aliasDepth)
      *aliasDepth = std::max(*aliasDepth, total);
  }
  return nullptr;
}

StringRef tilewright::findOneOfSubject(StringRef text) {
  for (StringRef expected : {"=", "#tile.one_of", "<"})
    if (consumeToken(text) != expected)
      return {};
  const char *start = text.data();
  int depth = 0;
  for (StringRef token; depth >= 0 && !(token = consumeToken(text)).empty();) {
    if (token == "," && depth == 0)
      return StringRef(start, token.data() - start);
    depth += is_contained({'(', '[', '{', '<'}, token[0]);
    depth -= is_contained({')', ']', '}', '>'}, token[0]);
  }
  return {};
}
