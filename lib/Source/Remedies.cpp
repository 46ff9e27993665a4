//===- Remedies.cpp - The parser's errors, in a user's terms --------------===//
//
// MLIR's parser has no hook for these mistakes, so each is known by the words
// of its error and the text at its place. test/cli/test_remedies.py notices if
// a new MLIR changes those words.
//
//===----------------------------------------------------------------------===//

#include "Remedies.h"
#include "Tokens.h"
#include "tilewright/IR/Tile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

/// A longer word is no slip, and would take the pattern long to match.
static constexpr size_t longestNumber = 64;

namespace {
/// An error, and the text at its place.
struct Mistake {
  Mistake(Diagnostic &error, StringRef text, size_t at);
  bool says(StringRef words) const { return StringRef(said).contains(words); }
  /// The first thing that the message has in quotes.
  StringRef getQuoted() const {
    return StringRef(said).split('\'').second.split('\'').first;
  }

  std::string said;
  /// Those that the message names.
  SmallVector<Type> types;
  /// The name or number at the place, with any sign, and all from there on.
  StringRef word, rest;
  /// The last of each that starts at or before the place.
  StringRef op, number;
};
} // namespace

Mistake::Mistake(Diagnostic &error, StringRef text, size_t at)
    : said(error.str()) {
  for (const DiagnosticArgument &argument : error.getArguments())
    if (argument.getKind() == DiagnosticArgument::DiagnosticArgumentKind::Type)
      types.push_back(argument.getAsType());
  auto isWordPart = [](char c) {
    return llvm::isAlnum(c) || StringRef("_.+-%#!@$").contains(c);
  };
  auto findWord = [&](const char *inside) {
    size_t start = inside - text.data();
    while (start != 0 && isWordPart(*inside) && isWordPart(text[start - 1]))
      --start;
    return text.substr(start).take_while(isWordPart);
  };
  // A missing token is reported at the end of the one before it.
  rest = text.substr(at).ltrim(" \t");
  word = findWord(rest.data());
  const char *digits = nullptr;
  for (StringRef left = text, token;
       !(token = consumeToken(left)).empty() && token.data() <= rest.data();) {
    if (StringRef name = token.trim('"');
        name.contains('.') && llvm::isAlpha(name[0]))
      op = name;
    else if (llvm::isDigit(token[0]) && token.contains('.'))
      digits = token.data();
  }
  number = digits ? findWord(digits) : "";
}

/// The bits of infinity or NaN in each type, if `word` names one.
static std::string explainSpecial(StringRef word) {
  std::string name = word.ltrim("+-").lower();
  if (name != "inf" && name != "infinity" && name != "nan")
    return {};
  auto bits = [&](const llvm::fltSemantics &type) {
    APFloat value = name == "nan" ? APFloat::getQNaN(type)
                                  : APFloat::getInf(type, word[0] == '-');
    return llvm::utohexstr(value.bitcastToAPInt().getZExtValue());
  };
  return formatv("'{0}' is written as its bits: 0x{1} for f32, 0x{2} for f16 "
                 "or 0x{3} for bf16; tile.convert takes it to any float type",
                 word, bits(APFloat::IEEEsingle()), bits(APFloat::IEEEhalf()),
                 bits(APFloat::BFloat()));
}

/// A number as C or Python spell it, in MLIR's spelling; or nothing.
static std::string respell(StringRef word, bool asFloat) {
  if (word.size() > longestNumber)
    return {};
  std::string plain = word.str();
  llvm::erase(plain, '_');
  SmallVector<StringRef> parts;
  if (!llvm::Regex(
           "^(\\+|(-))?([0-9]*)(\\.([0-9]*))?([eE][-+]?[0-9]+)?([fF])?$")
           .match(plain, &parts))
    return {};
  StringRef sign = parts[2], whole = parts[3], point = parts[4],
            fraction = parts[5], exponent = parts[6], suffix = parts[7];
  if (whole.empty() && fraction.empty())
    return {};
  if (!asFloat && point.empty() && exponent.empty() && suffix.empty())
    return (sign + whole).str();
  return (sign + (whole.empty() ? "0" : whole) + "." +
          (fraction.empty() ? "0" : fraction) + exponent)
      .str();
}

static std::string explainLiteral(const Mistake &mistake) {
  StringRef word = mistake.word;
  std::string special = explainSpecial(word);
  bool lacksPoint = mistake.says("integer literal for a floating point");
  std::string number = respell(word, lacksPoint);
  bool isParameter = word.starts_with("#");
  if (mistake.says("expected ']'") && mistake.op.starts_with("tile.") &&
      (mistake.rest.starts_with("+") || mistake.rest.starts_with("- ")))
    return formatv("each index of '{0}' is one value; compute it with "
                   "arith.addi or arith.subi",
                   mistake.op);
  if ((mistake.says("expected SSA operand") || mistake.says("expected ']'")) &&
      mistake.op != "arith.constant" && !mistake.op.empty() &&
      (isParameter || !special.empty() || !number.empty()))
    return formatv("'{0}' takes a value here; make one of {1} with "
                   "arith.constant",
                   mistake.op, word);
  if (!special.empty())
    return special;
  if (lacksPoint && !number.empty())
    return formatv("a float needs a point; write {0}", number);
  if (!number.empty() && number != word && !word.ends_with("."))
    return formatv("write the number '{0}' as {1}", word, number);
  if (mistake.says("floating point value not valid for"))
    return formatv("{0} is a float scalar, and its type is not; a tile takes "
                   "dense<{0}>, and an integer takes no point",
                   mistake.number);
  if (mistake.says("integer literal not valid for"))
    return formatv("{0} is a scalar, and its type is not; a tile takes "
                   "dense<{0}>",
                   word);
  if (mistake.says("expected integer elements, but parsed floating"))
    return "a tile of integers takes numbers with no point";
  if (mistake.says("expected operation name") &&
      mistake.op == "arith.constant" && mistake.rest.starts_with(":"))
    return "a parameter, true and false have their own types; leave this out";
  if (mistake.says("elements literal must be a shaped type"))
    return "dense<...> makes a tile; for a scalar, write the number alone";
  if (mistake.says("expected element literal") && isParameter)
    return formatv("dense<...> cannot hold a parameter; make a scalar with "
                   "arith.constant {0}, and tile.broadcast that",
                   word);
  return {};
}

static StringRef findConversion(Type from, Type to) {
  if (to.isInteger(1))
    return isa<FloatType>(from) ? "arith.cmpf" : "arith.cmpi";
  if (isa<FloatType>(from))
    return isa<FloatType>(to) ? "tile.convert"
           : to.isIndex()     ? "arith.fptosi and then arith.index_cast"
                              : "arith.fptosi";
  if (isa<FloatType>(to))
    return from.isIndex()      ? "arith.index_cast and then arith.sitofp"
           : from.isInteger(1) ? "arith.uitofp"
                               : "arith.sitofp";
  if (from.isIndex() || to.isIndex())
    return from.isInteger(1) ? "arith.index_castui" : "arith.index_cast";
  if (from.getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth())
    return "arith.trunci";
  return from.isInteger(1) ? "arith.extui" : "arith.extsi";
}

/// How `op` can be given `want`, starting from `have`.
static std::string findBridge(StringRef op, Type have, Type want) {
  if (isa<tile::RefType, tile::PtrType>(have))
    return isa<tile::PtrType>(want) ? "a tensor needs an offset for each axis"
           : isa<tile::RefType>(want)
               ? "a block pointer takes no offsets, and moves by tile.advance"
               : "read it with tile.load or tile.load_scalar";
  Type element = getElementTypeOrSelf(have),
       wanted = getElementTypeOrSelf(want);
  auto from = dyn_cast<RankedTensorType>(have),
       to = dyn_cast<RankedTensorType>(want);
  if (from && isa<tile::RefType>(want))
    return "it is already a tile, and tile.slice takes part of one";
  if (!tile::isElementType(element) || !tile::isElementType(wanted))
    return "check the types that the op states";
  if (!from && to)
    return "repeat it across the tile with tile.broadcast";
  if (from && want.isInteger(1) && op == "arith.select")
    return formatv("with a tile as its condition, a select states both types, "
                   "as in ': {0}, TYPE'",
                   tile::getMaskType(have));
  if (from && want.isInteger(1) && op.starts_with("scf."))
    return "a branch has one condition; choose by element with arith.select";
  if (from && want.isIndex() && op.starts_with("tile."))
    return "tile.gather and tile.scatter take a tile of indices";
  if (from && !to)
    return "make a scalar of it with tile.reduce, or give the op the tile's "
           "type and tile.broadcast its scalars";
  if (from && from.getShape() != to.getShape())
    return "change its shape with tile.reshape, tile.transpose, tile.broadcast "
           "or tile.slice";
  return element == wanted
             ? "check the types that the op states"
             : ("convert it with " + findConversion(element, wanted)).str();
}

static std::string explainType(const Mistake &mistake) {
  if (mistake.says("expects different type than prior uses") &&
      mistake.types.size() == 2) {
    Type want = mistake.types[0], have = mistake.types[1];
    return formatv("{0} is '{1}', but '{2}' is wanted here; {3}",
                   mistake.getQuoted(), have, want,
                   findBridge(mistake.op, have, want));
  }
  if (!mistake.says("invalid kind of type specified: expected builtin.tensor"))
    return {};
  return formatv("'{0}' takes a tile's type here, such as tensor<128xf32>; {1}",
                 mistake.op,
                 llvm::StringSwitch<StringRef>(mistake.op)
                     .Case("tile.load", "tile.load_scalar reads one element")
                     .Case("tile.store", "tile.scatter can write one element")
                     .Default("tile.broadcast makes a tile of a scalar"));
}

static StringRef findCounterpart(StringRef tensorOp) {
  return llvm::StringSwitch<StringRef>(tensorOp)
      .Case("splat", "tile.broadcast")
      .Cases({"empty", "from_elements"}, "arith.constant dense<...>")
      .Case("generate", "tile.iota and arithmetic")
      .Case("extract", "tile.load_scalar, or tile.slice and tile.reduce")
      .Case("extract_slice", "tile.slice")
      .Cases({"reshape", "expand_shape", "collapse_shape", "cast"},
             "tile.reshape")
      .Cases({"insert", "insert_slice", "concat"},
             "arith.select, or a tile.store of each part")
      .Case("bitcast", "arith.bitcast")
      .Case("dim", "tile.dim")
      .Case("pad", "the 'pad' of tile.load")
      .Case("gather", "tile.gather")
      .Case("scatter", "tile.scatter")
      .Default("");
}

static std::string explainName(const Mistake &mistake) {
  StringRef word = mistake.word;
  StringRef unknown =
      mistake.says("undeclared SSA value")     ? word.split('+').first
      : mistake.says("undefined symbol alias") ? mistake.getQuoted()
                                               : "";
  if (unknown.contains('-'))
    return formatv("nothing is named '{0}'; for a difference, put spaces round "
                   "the '-'",
                   unknown);
  if (!mistake.says("' not found for custom op") &&
      !mistake.says("with an unregistered dialect"))
    return {};
  StringRef name = mistake.says("custom op") ? word : mistake.op;
  if (name == "return")
    return "'return' can only end a func.func; a kernel ends with its body, "
           "and skips work with scf.if";
  auto [dialect, op] = name.split('.');
  if (op.empty())
    return formatv("'{0}' needs its dialect's name in front: tile, arith, "
                   "math, scf or func",
                   name);
  StringRef instead = dialect == "tensor" ? findCounterpart(op) : "";
  return formatv(
      "a kernel has no '{0}' ops; in place of '{1}', use {2}", dialect, name,
      instead.empty() ? "those of tile, arith, math, scf and func" : instead);
}

void tilewright::addRemedy(Diagnostic &error, llvm::SourceMgr &source) {
  auto place = dyn_cast<FileLineColLoc>(error.getLocation());
  unsigned id = source.getMainFileID();
  SMLoc at = place ? source.FindLocForLineAndColumn(id, place.getLine(),
                                                    place.getColumn())
                   : SMLoc();
  if (!at.isValid())
    return;
  StringRef text = source.getMemoryBuffer(id)->getBuffer();
  Mistake mistake(error, text, at.getPointer() - text.data());
  std::string message;
  for (auto explain : {explainType, explainLiteral, explainName})
    if (message.empty())
      message = explain(mistake);
  if (message.empty())
    return;

  // MLIR reports this one at whatever follows the type, often on a later line.
  if (mistake.says("floating point value not valid for") &&
      !mistake.number.empty()) {
    auto [line, column] =
        source.getLineAndColumn(SMLoc::getFromPointer(mistake.number.data()));
    place = FileLineColLoc::get(place.getFilename(), line, column);
  }
  Diagnostic reworded(place, error.getSeverity());
  reworded << message;
  for (Diagnostic &note : error.getNotes())
    if (note.str() == "prior use here")
      reworded.attachNote(note.getLocation()) << "it has its type from here";
  error = std::move(reworded);
}
