//===- Tokens.cpp - Read MLIR text without its parser ---------------------===//

#include "Tokens.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace tilewright;

StringRef tilewright::consumeToken(StringRef &text) {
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

SmallVector<std::string> tilewright::findAnyOfSizes(StringRef text) {
  for (StringRef expected : {"=", "#tile.any_of", "<"})
    if (consumeToken(text) != expected)
      return {};
  SmallVector<std::string> sizes(1);
  int depth = 0;
  for (StringRef token; !(token = consumeToken(text)).empty();) {
    depth += is_contained({'(', '[', '{', '<'}, token[0]);
    depth -= is_contained({')', ']', '}', '>'}, token[0]);
    if (depth < 0)
      return sizes;
    if (token == "," && depth == 0)
      sizes.emplace_back();
    else
      sizes.back() += (token == "<" ? "" : " ") + token.str();
  }
  return {};
}
