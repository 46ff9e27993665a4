//===- Mutator.cpp - Change text by tokens and lines ----------------------===//
// Most changes of bytes end in a syntax error. Putting one value, type or
// number in the place of another gets as far as the verifiers.

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace llvm;

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

static constexpr StringLiteral oddNumbers =
    "0 1 2 3 7 8 16 33 64 255 256 1024 1048576 2147483647 2147483648 "
    "4294967296 4611686018427387904 9223372036854775807 -1 -2147483648 "
    "-9223372036854775808";
static constexpr StringLiteral oddTypes =
    "i0 i1 i8 i32 i64 i128 ui8 si32 index f16 bf16 f32 f64 f8E5M2 none "
    "tensor<f32> tensor<*xf32> tensor<?x8xf32> tensor<0xi32> tensor<8xindex> "
    "tensor<2x2x2xf16> vector<8xf32> complex<f32> !tile.ref true unit [] {} "
    "\"\" dense<1> array<i64> affine_map<(d)[s]->(d*s)> loc(unknown)";

/// Names with their sigils, and numbers, even those inside a shape.
static SmallVector<StringRef> findTokens(StringRef text) {
  SmallVector<StringRef> tokens;
  for (const char *at = text.begin(), *end = text.end(); at != end;) {
    const char *start = at++;
    bool isNumber = isDigit(*start);
    if (!isAlnum(*start) && !StringRef("%#!@").contains(*start))
      continue;
    if (*start == 'x' && start != text.begin() && isDigit(start[-1]))
      continue;
    while (at != end &&
           (isNumber ? isDigit(*at) : isAlnum(*at) || *at == '_' || *at == '.'))
      ++at;
    tokens.emplace_back(start, at - start);
  }
  return tokens;
}

/// Each stretch from after one of `starts` to the next of `ends`, with that
/// one if it only separates.
static SmallVector<StringRef> findPieces(StringRef text, StringRef starts,
                                         StringRef ends) {
  SmallVector<StringRef> pieces;
  for (size_t at = 0; (at = text.find_first_of(starts, at)) != StringRef::npos;)
    if (size_t end = text.find_first_of(ends, ++at); end != StringRef::npos)
      pieces.push_back(text.slice(at, end + starts.contains(text[end])));
  return pieces;
}

static char getKind(StringRef token) {
  if (!isAlnum(token[0]))
    return token[0];
  return isDigit(token[0]) ? '0' : token.contains('.') ? '.' : 'a';
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  std::minstd_rand random(seed);
  StringRef text = toStringRef(ArrayRef(data, size));
  SmallVector<StringRef> pieces = findTokens(text);
  unsigned way = random() % 8;
  if (way < 2 || pieces.empty())
    return LLVMFuzzerMutate(data, size, maxSize);

  auto pick = [&](ArrayRef<StringRef> all) {
    return all[random() % all.size()];
  };
  StringRef old = pick(pieces), replacement;
  bool isWhole = way == 2 || way == 3;
  if (isWhole) {
    // A line or an item of a list goes, or another comes in front of it.
    pieces = way == 2 ? findPieces(text, "\n", "\n")
                      : findPieces(text, ",([{<", ",)]}>");
    if (pieces.empty())
      return LLVMFuzzerMutate(data, size, maxSize);
    old = pick(pieces);
    if (random() % 2) {
      old = old.take_front(0);
      replacement = pick(pieces);
    }
  } else if (way == 4) {
    replacement =
        pick(to_vector(split(isDigit(old[0]) ? oddNumbers : oddTypes, ' ')));
  } else {
    for (int tries = 0; tries < 32; ++tries)
      if (getKind(replacement = pick(pieces)) == getKind(old))
        break;
  }
  // A type has to change wherever it is spelled, or the parser objects.
  std::string changed =
      !isWhole && random() % 4 == 0
          ? join(split(text, old), replacement)
          : (text.take_front(old.begin() - text.begin()) + replacement +
             text.drop_front(old.end() - text.begin()))
                .str();
  return changed.copy(reinterpret_cast<char *>(data), maxSize);
}
