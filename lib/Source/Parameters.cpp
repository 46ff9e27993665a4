//===- Parameters.cpp - Aliases that -D can set ---------------------------===//

#include "Parameters.h"
#include "tilewright/IR/Tile.h"
#include "tilewright/Tensor/ElementType.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::createStringError;
using llvm::Expected;
using llvm::formatv;

SmallVector<Parameter> tilewright::getParameters(const AsmParserState &state) {
  SmallVector<Parameter> parameters;
  auto add = [&](SMRange name, Attribute value, Type type) {
    const char *start = name.Start.getPointer();
    parameters.push_back(
        {StringRef(start, name.End.getPointer() - start), value, type});
  };
  for (const auto &alias : state.getAttributeAliasDefs())
    if (isa_and_present<IntegerAttr, FloatAttr, StringAttr>(alias.value))
      add(alias.definition.loc, alias.value, {});
  for (const auto &alias : state.getTypeAliasDefs())
    if (alias.value && alias.value.isIntOrIndexOrFloat())
      add(alias.definition.loc, {}, alias.value);
  llvm::sort(parameters, [](const Parameter &a, const Parameter &b) {
    return a.alias.data() < b.alias.data();
  });
  return parameters;
}

std::string Parameter::formatValue() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  if (type)
    out << type;
  else if (auto string = dyn_cast<StringAttr>(value))
    out << string.getValue();
  else
    value.print(out, /*elideType=*/true);
  return text;
}

static Expected<std::string> spellType(StringRef typed, MLIRContext *context) {
  static constexpr std::pair<StringLiteral, StringLiteral> shortNames[] = {
      {"e4m3", "f8E4M3FN"},
      {"e5m2", "f8E5M2"},
      {"fp8", "f8E4M3FN"},
      {"tf32", "f32"}};
  SmallVector<StringRef> names;
  for (const ElementType &row : ElementType::all())
    if (tile::isElementType(parseType(row.name, context)))
      names.push_back(row.name);
  for (auto [shortName, name] : shortNames) {
    if (typed == shortName)
      return name.str();
    names.push_back(shortName);
  }
  if (!llvm::is_contained(names, typed))
    return createStringError("it takes one of the types " +
                             llvm::join(names, ", "));
  return typed.str();
}

static Expected<std::string> spellInteger(StringRef typed, Type type) {
  if (type.isSignlessInteger(1)) {
    if (!llvm::is_contained<StringRef>({"true", "false", "1", "0"}, typed))
      return createStringError("it takes true or false");
    return typed == "true" || typed == "1" ? "true" : "false";
  }
  unsigned width =
      type.isIndex() ? 64 : std::clamp(type.getIntOrFloatBitWidth(), 1u, 64u);
  bool isUnsigned = type.isUnsignedInteger();
  int64_t min = isUnsigned ? 0 : llvm::minIntN(width);
  int64_t max = llvm::maxIntN(std::min(width + isUnsigned, 64u));
  int64_t number = 0;
  if (typed.getAsInteger(10, number) || number < min || number > max)
    return createStringError(
        width == 64
            ? formatv("it takes a whole number that fits {0}", type).str()
            : formatv("it takes a whole number from {0} to {1}", min, max));
  return formatv("{0} : {1}", number, type).str();
}

static Expected<std::string> spellFloat(StringRef typed, FloatType type) {
  APFloat number(type.getFloatSemantics());
  std::optional<APFloat::opStatus> status = llvm::expectedToOptional(
      number.convertFromString(typed, APFloat::rmNearestTiesToEven));
  if (!status || (*status & APFloat::opOverflow))
    return createStringError(
        formatv("it takes a number that fits {0}", Type(type)));
  return formatv("{0}", Attribute(FloatAttr::get(type, number))).str();
}

static StringRef unquote(StringRef typed) {
  bool quoted =
      typed.size() >= 2 && typed.front() == '"' && typed.back() == '"';
  return quoted ? typed.drop_front().drop_back() : typed;
}

Expected<std::string> Parameter::toSource(StringRef typed) const {
  if (type)
    return spellType(typed, type.getContext());
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return spellInteger(typed, integer.getType());
  if (auto real = dyn_cast<FloatAttr>(value))
    return spellFloat(typed, cast<FloatType>(real.getType()));
  Attribute string = StringAttr::get(value.getContext(), unquote(typed));
  return formatv("{0}", string).str();
}

static Attribute parseScheduleItem(StringRef typed, Builder builder) {
  int64_t number = 0;
  if (!typed.getAsInteger(10, number))
    return builder.getI64IntegerAttr(number);
  if (typed == "true" || typed == "false")
    return builder.getBoolAttr(typed == "true");
  return builder.getStringAttr(unquote(typed));
}

Attribute tilewright::parseScheduleValue(StringRef typed,
                                         MLIRContext *context) {
  Builder builder(context);
  if (typed.starts_with("[") && typed.ends_with("]"))
    typed = typed.drop_front().drop_back().trim();
  else if (!typed.contains(','))
    return parseScheduleItem(typed, builder);
  SmallVector<Attribute> items;
  while (!typed.empty()) {
    StringRef item;
    std::tie(item, typed) = typed.split(',');
    items.push_back(parseScheduleItem(item.trim(), builder));
  }
  return builder.getArrayAttr(items);
}
