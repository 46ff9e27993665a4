//===- Hazards.cpp - Text that MLIR cannot safely parse -------------------===//

#include "tilewright/Source/Hazards.h"
#include "Tokens.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace tilewright;

/// Parsers, the verifier and the printer recurse at each level. Brackets nest,
/// and so do an alias inside an alias and the operators of an affine map.
static constexpr unsigned maxNesting = 256;
/// A few aliases that each hold the last one twice would print for ever.
static constexpr size_t maxExpansionMiB = 64;
/// A longer number takes quadratic time, or overruns a buffer in APFloat.
static constexpr size_t maxDigits = 256;
/// At `%x#N`, the parser makes room for N values.
static constexpr unsigned maxResults = 1024;

/// What is wrong with `token`, which comes before `rest`; or nothing.
static std::string checkToken(StringRef token, StringRef rest, bool inAffine) {
  // An editor may show nothing odd about it.
  if (!isPrint(token[0])) {
    const auto *at = token.bytes_begin();
    UTF32 code = 0;
    convertUTF8Sequence(&at, rest.bytes_end(), &code, lenientConversion);
    return formatv(
        "the character U+{0:X-4}{1} can stand only in a comment or a string",
        code, code == 0xA0 ? ", a no-break space," : "");
  }
  if (isDigit(token[0]) && token.size() > maxDigits)
    return formatv("a number is limited to {0} characters", maxDigits);
  if (uint64_t result = 0; token[0] == '#' &&
                           !token.drop_front().consumeInteger(10, result) &&
                           result >= maxResults)
    return formatv("an op is limited to {0} results", maxResults);
  if (token == "{" && rest.starts_with("-#"))
    return "a kernel file cannot hold resources";
  if (token == "array" && consumeToken(rest) == "<" &&
      consumeToken(rest) == "index")
    return "an array cannot hold index; use i64";
  // MLIR folds a product's division by -1, which can overflow and trap.
  if (inAffine && (token == "floordiv" || token == "ceildiv") &&
      is_contained<StringRef>({"-", "("}, consumeToken(rest)))
    return "a divisor must be a positive number or a name";
  return {};
}

static bool isOpName(StringRef token) {
  return (token.contains('.') || token == "module") &&
         (isAlpha(token[0]) || token[0] == '"');
}

/// After a `%`, removes a list of names such as `a, %b:2`, or only the first.
static SmallVector<StringRef> consumeValueNames(StringRef &text, bool onlyOne) {
  SmallVector<StringRef> names;
  for (StringRef rest = text;;) {
    names.push_back(rest.take_while(isDigit));
    if (names.back().empty())
      names.back() = rest.take_while(
          [](char c) { return isAlnum(c) || StringRef("_$.-").contains(c); });
    text = rest = rest.drop_front(names.back().size());
    if (consumeToken(rest) == ":" && all_of(consumeToken(rest), isDigit))
      text = rest;
    rest = text;
    if (onlyOne || consumeToken(rest) != "," || consumeToken(rest) != "%")
      return names;
  }
}

/// Finds a definition inside an op that has the same name among its operands,
/// as in `scf.if %p { %p = ...`. MLIR frees its stand-in for the operand there,
/// and then builds the op with it.
static std::optional<Hazard> findCircularUse(StringRef text) {
  struct User {
    size_t depth = 0;
    const char *op = nullptr;
  };
  StringMap<User> users;
  // The latest op within each pair of braces that is open.
  SmallVector<const char *> ops = {nullptr};
  auto isAround = [&](User user) {
    return user.op && user.depth + 1 < ops.size() && ops[user.depth] == user.op;
  };
  bool inBlockHeader = false;
  for (StringRef token, last; !(token = consumeToken(text)).empty();
       last = token) {
    if (token == "{")
      ops.push_back(nullptr);
    else if (token == "}" && ops.size() > 1)
      ops.pop_back();
    else if (last == "^")
      inBlockHeader = true;
    else if (isOpName(token) && last != "@")
      ops.back() = token.data();
    inBlockHeader &= ops.back() != token.data();
    if (token != "%")
      continue;
    // In `%a = %b, %c = %d`, %b starts no list of results.
    SmallVector<StringRef> names = consumeValueNames(text, last == "=");
    StringRef rest = text;
    bool defines = inBlockHeader || consumeToken(rest) == "=";
    for (StringRef name : names) {
      User &user = users[name];
      if (!isAround(user) && !defines)
        user = {ops.size() - 1, ops.back()};
      else if (isAround(user) && defines)
        return Hazard{name.data() - 1, formatv("%{0} is defined inside an op "
                                               "that already uses that name",
                                               name)};
    }
  }
  return std::nullopt;
}

std::optional<Hazard> tilewright::findHazard(StringRef text) {
  // An alias as a diagnostic would print it, with those inside it written out.
  struct Extent {
    unsigned depth = 0;
    size_t bytes = 0;
  };
  StringRef whole = text;
  StringMap<Extent> aliases;
  // Of the alias that is being defined, so far.
  Extent *defined = nullptr;
  unsigned depth = 0, affineOperators = 0;
  size_t expansion = 0;
  bool inAffine = false;
  for (StringRef token, last; !(token = consumeToken(text)).empty();
       last = token) {
    if (token == "=" && depth == 0 && !last.empty() &&
        is_contained({'#', '!'}, last[0]))
      defined = &aliases[last];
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

    Extent alias = aliases.lookup(token);
    unsigned total = depth + affineOperators + alias.depth;
    expansion += alias.bytes;
    std::string message = checkToken(token, text, inAffine);
    if (total > maxNesting)
      message = formatv("nesting is limited to {0} levels", maxNesting);
    if (expansion > maxExpansionMiB << 20)
      message = formatv("aliases are limited to {0} MiB in all, written out "
                        "wherever they are used",
                        maxExpansionMiB);
    if (!message.empty())
      return Hazard{token.data(), message};

    // An op's result or name ends the definition before it.
    if (depth == 0 && (token == "%" || (isOpName(token) && last != "=")))
      defined = nullptr;
    if (defined)
      *defined = {std::max(defined->depth, total),
                  defined->bytes + token.size() + alias.bytes};
  }
  return findCircularUse(whole);
}
