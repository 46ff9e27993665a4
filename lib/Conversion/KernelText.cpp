//===- KernelText.cpp - A kernel's text, op by op -------------------------===//

#include "KernelText.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;
using llvm::formatv;

std::string KernelText::spell(Type element, ArrayRef<Axis> axes) const {
  std::string text = formatv("{0}", element);
  for (Axis axis : axes)
    text += ", " + steps[axis];
  return axes.empty() ? text : "!tile.of<" + text + ">";
}

std::string conversion::join(ArrayRef<Tile> tiles) {
  return llvm::join(
      llvm::map_range(tiles, [](const Tile &tile) { return tile.name; }), ", ");
}

Tile KernelText::define(Type element, const Axes &axes, const Twine &text) {
  Tile tile = {newName(), element, axes};
  line(tile.name + " = " + text);
  return tile;
}

Tile KernelText::constant(TypedAttr value, const Axes &axes) {
  std::string number;
  llvm::raw_string_ostream out(number);
  value.print(out, /*elideType=*/!axes.empty());
  if (!axes.empty())
    number = "dense<" + number + "> : " + spell(value.getType(), axes);
  return define(value.getType(), axes, "arith.constant " + number);
}

Tile KernelText::apply(StringRef name, ArrayRef<Tile> operands) {
  const Tile &first = operands.front();
  return define(first.element, first.axes,
                name + " " + join(operands) + " : " + spell(first));
}

Tile KernelText::compare(StringRef name, StringRef predicate, const Tile &a,
                         const Tile &b) {
  return define(IntegerType::get(a.element.getContext(), 1), a.axes,
                name + " " + predicate + ", " + join({a, b}) + " : " +
                    spell(a));
}

Tile KernelText::select(const Tile &condition, const Tile &a, const Tile &b) {
  return define(a.element, a.axes,
                "arith.select " + join({condition, a, b}) + " : " +
                    spell(condition) + ", " + spell(a));
}

Tile KernelText::convert(StringRef name, const Tile &tile, Type element) {
  return define(element, tile.axes,
                name + " " + tile.name + " : " + spell(tile) + " to " +
                    spell(element, tile.axes));
}

/// How an op says that a vector runs along one of a tile's axes.
static StringRef spellDirection(ArrayRef<Axis> axes, ArrayRef<Axis> vector) {
  if (vector.empty())
    return "";
  return vector.front() == axes.front() ? " by rows" : " by columns";
}

Tile KernelText::reduce(StringRef kind, const Tile &tile, Axis axis) {
  Axes kept = tile.axes;
  llvm::erase(kept, axis);
  return define(tile.element, kept,
                "tile.reduce " + kind + " " + tile.name +
                    spellDirection(tile.axes, kept) + " : " + spell(tile) +
                    " to " + spell(tile.element, kept));
}

Tile KernelText::fit(const Tile &tile, const Axes &axes) {
  if (tile.axes == axes)
    return tile;
  std::string op = tile.axes.size() == axes.size()
                       ? "tile.transpose " + tile.name
                       : "tile.broadcast " + tile.name +
                             spellDirection(axes, tile.axes).str();
  return define(tile.element, axes,
                op + " : " + spell(tile) + " to " + spell(tile.element, axes));
}

void KernelText::nest(Scope &inner, const Twine &opening) {
  line(opening + " {");
  for (Line &each : inner.lines)
    scope->lines.push_back({"  " + each.text, each.source});
  line("}");
}

KernelFile KernelText::finish() const {
  KernelFile result;
  auto add = [&](const Twine &text, Operation *origin) {
    result.text += (text + "\n").str();
    result.origins.push_back(origin->getLoc());
  };
  Operation *last = nullptr;
  for (const auto &[text, origin] : file.lines) {
    auto place = origin->getLoc()->findInstanceOf<FileLineColLoc>();
    if (std::exchange(last, origin) != origin && place &&
        !place.getFilename().strref().contains('\n'))
      add(formatv("{0}//> {1}:{2}: {3}",
                  StringRef(text).take_while(llvm::isSpace),
                  place.getFilename().strref(), place.getLine(),
                  origin->getName().getStringRef()),
          origin);
    add(text, origin);
  }
  return result;
}
