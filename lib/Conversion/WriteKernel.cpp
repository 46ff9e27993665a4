//===- WriteKernel.cpp - From a formula to a kernel file ------------------===//
//
// The kernel is text, because only there can a tile's size be a parameter.
//
// A term goes in the innermost loop whose axis it varies along, so it is
// computed as seldom as it can be, and its tile has only the axes that it
// needs. Past a tensor's edge a tile may hold anything. Stores drop that, and
// it is masked wherever elements are combined.
//
//===----------------------------------------------------------------------===//

#include "WriteKernel.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;
using llvm::formatv;

namespace {
/// A value in the text. With no axes it is a scalar.
struct Tile {
  std::string name;
  Type element;
  Axes axes;
};

struct Line {
  std::string text;
  Operation *source;
};

/// The body of the grid or of a loop. It joins its parent's lines only when it
/// is whole, so they can grow meanwhile.
struct Scope {
  explicit Scope(Scope *parent = nullptr)
      : depth(parent ? parent->depth + 1 : 0) {}

  unsigned depth;
  std::vector<Line> lines;
  DenseMap<const Term *, Tile> tiles;
};

class Writer {
public:
  Writer(const Formula &formula, const Tiling &tiling)
      : formula(formula), tiling(tiling), builder(formula.function),
        walks(formula.sizeOfAxis.size()), source(formula.function) {}

  KernelFile write();

private:
  // Names.
  std::string claim(StringRef name);
  void nameSizes();
  void nameTileSizes();
  std::string spell(Type element, ArrayRef<Axis> axes) const;
  std::string spell(const Tile &tile) const {
    return spell(tile.element, tile.axes);
  }
  std::string spellSignature() const;

  // Single ops, at the end of the current scope.
  void line(const Twine &text) { scope->lines.push_back({text.str(), source}); }
  std::string newName() { return "%" + std::to_string(values++); }
  Tile define(Type element, const Axes &axes, const Twine &text);
  Tile constant(TypedAttr value, const Axes &axes = {});
  Tile apply(StringRef name, ArrayRef<Tile> operands);
  Tile compare(StringRef name, StringRef predicate, const Tile &a,
               const Tile &b);
  Tile select(const Tile &condition, const Tile &a, const Tile &b);
  Tile convert(StringRef name, const Tile &tile, Type element);
  Tile reduce(StringRef kind, const Tile &tile, Axis axis);
  /// Broadcasts or transposes.
  Tile fit(const Tile &tile, const Axes &axes);

  // Axes.
  Axes getTiled(ArrayRef<Axis> axes) const;
  Tile extent(unsigned size);
  Tile offset(Axis axis);
  Tile positions(Axis axis);
  Tile mask(const Tile &tile, Axis axis, TypedAttr padding);
  /// `body` takes and gives what the loop carries, if it has a `start`.
  Tile loop(Axis axis, const Tile &start, function_ref<Tile(Tile)> body);
  void nest(Scope &inner, const Twine &opening);

  // Terms.
  Tile write(const Term *term);
  Tile write(const Term *term, const Axes &axes);
  void writeLoops(const Term *term);
  Tile writeApply(const Term *term);
  Tile writeDot(const Term *term);
  Tile writeReduce(const Term *term);
  Tile reduceTile(const Term *term, const Tile &tile);
  Tile access(const Tensor &tensor, const Axes &indices, const Term *stored);
  void writeResults(ArrayRef<const Tensor *> results, ArrayRef<Axis> loops);
  void writeGrid();

  struct Walk {
    Scope *scope = nullptr;
    std::string offset, step = "1";
  };

  const Formula &formula;
  const Tiling &tiling;
  Builder builder;
  llvm::StringSet<> names;
  DenseMap<unsigned, std::string> sizeNames;
  SmallVector<Walk> walks;
  Scope file, kernel, grid, *scope = &file;
  Operation *source;
  unsigned values = 0;
};
} // namespace

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

std::string Writer::claim(StringRef name) {
  std::string unique = name.str();
  for (int i = 2; !names.insert(unique).second; ++i)
    unique = (name + Twine(i)).str();
  return unique;
}

void Writer::nameSizes() {
  for (const Tensor &tensor : formula.tensors)
    names.insert(tensor.name);
  auto name = [&](unsigned size, StringRef usual) {
    if (!sizeNames.contains(size))
      sizeNames[size] = claim(usual);
  };
  for (const Term &term : formula.terms)
    if (term.kind == Term::Dot) {
      name(formula.sizeOfAxis[term.rows], "M");
      name(formula.sizeOfAxis[term.columns], "N");
      name(formula.sizeOfAxis[term.along], "K");
    }
  for (auto [axis, size] : llvm::enumerate(formula.sizeOfAxis))
    name(size, !tiling.isTiled(Axis(axis)) ? "L"
               : !names.contains("M")      ? "M"
               : !names.contains("N")      ? "N"
                                           : "K");
  for (const Tensor &tensor : formula.tensors)
    for (unsigned size : tensor.sizes)
      name(size, "D");
}

/// Axes that are alike share a parameter, which keeps the combinations few.
void Writer::nameTileSizes() {
  llvm::StringMap<std::string> known;
  for (auto [walk, size, choices] :
       llvm::zip(walks, formula.sizeOfAxis, tiling.choices)) {
    if (choices.empty())
      continue;
    std::string list = formatv("{0}", llvm::iterator_range(choices));
    std::string &step = known[sizeNames[size] + ":" + list];
    if (step.empty()) {
      step = "#" + claim("B" + sizeNames[size]);
      line(step + " = #tile.any_of<" + list + ">");
    }
    walk.step = step;
  }
}

std::string Writer::spell(Type element, ArrayRef<Axis> axes) const {
  std::string text = formatv("{0}", element);
  for (Axis axis : axes)
    text += ", " + walks[axis].step;
  return axes.empty() ? text : "!tile.of<" + text + ">";
}

std::string Writer::spellSignature() const {
  SmallVector<std::string> arguments;
  for (const Tensor &tensor : formula.tensors) {
    auto shape = llvm::map_to_vector(tensor.sizes, [&](unsigned size) {
      std::optional<int64_t> fixed = formula.fixedSizes[size];
      return fixed ? std::to_string(*fixed) : sizeNames.at(size);
    });
    arguments.push_back(
        formatv("{0}%{1}: {2}{3}", tensor.value ? "out " : "", tensor.name,
                tensor.element,
                shape.empty() ? "" : "[" + llvm::join(shape, ", ") + "]"));
  }
  return llvm::join(arguments, ", ");
}

//===----------------------------------------------------------------------===//
// Single ops
//===----------------------------------------------------------------------===//

static std::string join(ArrayRef<Tile> tiles) {
  return llvm::join(
      llvm::map_range(tiles, [](const Tile &tile) { return tile.name; }), ", ");
}

Tile Writer::define(Type element, const Axes &axes, const Twine &text) {
  Tile tile = {newName(), element, axes};
  line(tile.name + " = " + text);
  return tile;
}

Tile Writer::constant(TypedAttr value, const Axes &axes) {
  std::string number;
  llvm::raw_string_ostream out(number);
  value.print(out, /*elideType=*/!axes.empty());
  if (!axes.empty())
    number = "dense<" + number + "> : " + spell(value.getType(), axes);
  return define(value.getType(), axes, "arith.constant " + number);
}

Tile Writer::apply(StringRef name, ArrayRef<Tile> operands) {
  const Tile &first = operands.front();
  return define(first.element, first.axes,
                name + " " + join(operands) + " : " + spell(first));
}

Tile Writer::compare(StringRef name, StringRef predicate, const Tile &a,
                     const Tile &b) {
  return define(builder.getI1Type(), a.axes,
                name + " " + predicate + ", " + join({a, b}) + " : " +
                    spell(a));
}

Tile Writer::select(const Tile &condition, const Tile &a, const Tile &b) {
  return define(a.element, a.axes,
                "arith.select " + join({condition, a, b}) + " : " +
                    spell(condition) + ", " + spell(a));
}

Tile Writer::convert(StringRef name, const Tile &tile, Type element) {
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

Tile Writer::reduce(StringRef kind, const Tile &tile, Axis axis) {
  Axes kept = tile.axes;
  llvm::erase(kept, axis);
  return define(tile.element, kept,
                "tile.reduce " + kind + " " + tile.name +
                    spellDirection(tile.axes, kept) + " : " + spell(tile) +
                    " to " + spell(tile.element, kept));
}

Tile Writer::fit(const Tile &tile, const Axes &axes) {
  if (tile.axes == axes)
    return tile;
  std::string op = tile.axes.size() == axes.size()
                       ? "tile.transpose " + tile.name
                       : "tile.broadcast " + tile.name +
                             spellDirection(axes, tile.axes).str();
  return define(tile.element, axes,
                op + " : " + spell(tile) + " to " + spell(tile.element, axes));
}

//===----------------------------------------------------------------------===//
// Axes
//===----------------------------------------------------------------------===//

Axes Writer::getTiled(ArrayRef<Axis> axes) const {
  Axes tiled;
  for (Axis axis : axes)
    if (tiling.isTiled(axis) && !llvm::is_contained(tiled, axis))
      tiled.push_back(axis);
  return tiled;
}

Tile Writer::extent(unsigned size) {
  if (std::optional<int64_t> fixed = formula.fixedSizes[size])
    return constant(builder.getIndexAttr(*fixed));
  return {"%" + sizeNames[size], builder.getIndexType(), {}};
}

Tile Writer::offset(Axis axis) {
  if (axis == noAxis)
    return constant(builder.getIndexAttr(0));
  return {walks[axis].offset, builder.getIndexType(), {}};
}

Tile Writer::positions(Axis axis) {
  Tile start = offset(axis);
  if (!tiling.isTiled(axis))
    return start;
  Tile iota = define(start.element, {axis},
                     "tile.iota : " + spell(start.element, axis));
  return apply("arith.addi", {iota, fit(start, {axis})});
}

Tile Writer::mask(const Tile &tile, Axis axis, TypedAttr padding) {
  // What is left of a tile fits 32 bits, in which a comparison is cheaper.
  Type narrow = builder.getI32Type();
  Tile left =
      apply("arith.subi", {extent(formula.sizeOfAxis[axis]), offset(axis)});
  Tile step = define(left.element, {}, "arith.constant " + walks[axis].step);
  left =
      convert("arith.index_cast", apply("arith.minsi", {left, step}), narrow);
  Tile iota = define(narrow, {axis}, "tile.iota : " + spell(narrow, axis));
  Tile inside =
      fit(compare("arith.cmpi", "slt", iota, fit(left, {axis})), tile.axes);
  return select(inside, tile, constant(padding, tile.axes));
}

void Writer::nest(Scope &inner, const Twine &opening) {
  line(opening + " {");
  for (Line &each : inner.lines)
    scope->lines.push_back({"  " + each.text, each.source});
  line("}");
}

Tile Writer::loop(Axis axis, const Tile &start, function_ref<Tile(Tile)> body) {
  Walk &walk = walks[axis];
  Tile zero = offset(noAxis), end = extent(formula.sizeOfAxis[axis]);
  Tile step = tiling.isTiled(axis)
                  ? define(zero.element, {}, "arith.constant " + walk.step)
                  : constant(builder.getIndexAttr(1));
  Tile result = start, carried = start;
  if (start.element) {
    result.name = newName();
    carried.name = newName();
  }
  Scope inner(scope);
  walk.scope = &inner;
  walk.offset = newName();
  std::string opening = formatv("scf.for {0} = {1} to {2} step {3}",
                                walk.offset, zero.name, end.name, step.name);
  {
    llvm::SaveAndRestore enter(scope, &inner);
    Tile next = body(carried);
    if (start.element)
      line("scf.yield " + next.name + " : " + spell(next));
  }
  walk.scope = nullptr;
  if (start.element)
    opening = formatv("{0} = {1} iter_args({2} = {3}) -> {4}", result.name,
                      opening, carried.name, start.name, spell(start));
  nest(inner, opening);
  return result;
}

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

Tile Writer::write(const Term *term) {
  Scope *home = &grid;
  for (Axis axis : term->axes)
    if (walks[axis].scope->depth > home->depth)
      home = walks[axis].scope;
  if (auto known = home->tiles.find(term); known != home->tiles.end())
    return known->second;

  llvm::SaveAndRestore enter(scope, home);
  llvm::SaveAndRestore blame(source, term->source);
  Tile tile;
  switch (term->kind) {
  case Term::Constant:
    tile = constant(term->value);
    break;
  case Term::Extent:
    tile = extent(term->number);
    break;
  case Term::Position:
    tile = positions(term->indices.front());
    break;
  case Term::Element:
    tile = access(formula.tensors[term->number], term->indices, nullptr);
    break;
  case Term::Apply:
    tile = writeApply(term);
    break;
  case Term::Reduce:
    tile = writeReduce(term);
    break;
  case Term::Dot:
    tile = writeDot(term);
    break;
  }
  return home->tiles[term] = tile;
}

Tile Writer::write(const Term *term, const Axes &axes) {
  return term->kind == Term::Constant ? constant(term->value, axes)
                                      : fit(write(term), axes);
}

/// Loops go first, so that what is used with their results is not held in
/// registers while they run. Dots go last among them, for the same reason.
void Writer::writeLoops(const Term *term) {
  SmallVector<const Term *> pending = {term}, dots;
  DenseSet<const Term *> seen;
  while (!pending.empty()) {
    const Term *next = pending.pop_back_val();
    if (!seen.insert(next).second)
      continue;
    if (!next->isLoop())
      llvm::append_range(pending, llvm::reverse(next->operands));
    else if (next->hasDot)
      dots.push_back(next);
    else
      write(next);
  }
  for (const Term *dot : dots)
    write(dot);
}

Tile Writer::writeApply(const Term *term) {
  // Where operands lie different ways, a dot's result is the one to stay.
  Axes axes = getTiled(term->axes);
  for (bool ofDot : {false, true})
    for (const Term *operand : llvm::reverse(term->operands))
      if (operand->hasDot == ofDot && getTiled(operand->axes).size() == 2)
        axes = write(operand).axes;
  auto operands = llvm::map_to_vector(
      term->operands, [&](const Term *each) { return write(each, axes); });
  if (term->isCast)
    return convert(term->name, operands[0], term->type);
  if (!term->predicate.empty())
    return compare(term->name, term->predicate, operands[0], operands[1]);
  if (term->is<arith::SelectOp>())
    return select(operands[0], operands[1], operands[2]);
  if (!term->isApproximate)
    return apply(term->name, operands);
  return define(term->type, axes,
                term->name + " " + join(operands) +
                    " fastmath<afn> : " + spell(term->type, axes));
}

/// Whether `term` is zero past the end of `axis`, as a load is.
static bool isPaddedWithZeros(const Term *term, Axis axis) {
  while (term->isCast)
    term = term->operands[0];
  return term->kind == Term::Element && term->variesAlong(axis);
}

Tile Writer::writeDot(const Term *term) {
  Axis depth = term->along;
  Axes axes = {term->rows, term->columns};
  Tile zero = constant(builder.getZeroAttr(term->type), axes);
  return loop(depth, zero, [&](const Tile &sum) {
    // A zero on one side is not enough: the other may hold an infinity.
    auto writeOperand = [&](const Term *operand, const Axes &order) {
      Tile tile = write(operand);
      if (!isPaddedWithZeros(operand, depth))
        tile = mask(tile, depth, builder.getZeroAttr(tile.element));
      return fit(tile, order);
    };
    Tile a = writeOperand(term->operands[0], {term->rows, depth});
    Tile b = writeOperand(term->operands[1], {depth, term->columns});
    return define(sum.element, axes,
                  formatv("tile.dot {0}{1} : {2}, {3}, {4}", join({a, b, sum}),
                          formula.takesTf32(*term) ? " {tf32 = true}" : "",
                          spell(a), spell(b), spell(sum)));
  });
}

Tile Writer::reduceTile(const Term *term, const Tile &tile) {
  Axis axis = term->along;
  bool isSum = term->is<arith::AddFOp, arith::AddIOp>();
  StringRef kind = isSum ? "sum" : term->name.contains("max") ? "max" : "min";
  TypedAttr identity = getIdentity(term->name, term->type);
  Tile masked = isSum && isPaddedWithZeros(term->operands[1], axis)
                    ? tile
                    : mask(tile, axis, identity);
  if (!term->is<arith::MaxNumFOp, arith::MinNumFOp>())
    return reduce(kind, masked, axis);

  // These two give NaN only if all is NaN, and tile.reduce if anything is.
  Tile isNumber = compare("arith.cmpf", "ord", masked, masked);
  Tile worst = constant(
      builder.getFloatAttr(term->type, kind == "max" ? -INFINITY : INFINITY),
      tile.axes);
  Tile best = reduce(kind, select(isNumber, masked, worst), axis);
  if (auto start = dyn_cast_if_present<FloatAttr>(term->operands[0]->value);
      start && !start.getValue().isNaN())
    return best;
  Tile any = reduce(
      "max", convert("arith.extui", isNumber, builder.getI32Type()), axis);
  any = convert("arith.trunci", any, builder.getI1Type());
  return select(any, best, constant(identity, best.axes));
}

Tile Writer::writeReduce(const Term *term) {
  const Term *value = term->operands[1];
  Axes kept = getTiled(term->axes);
  return loop(term->along, write(term->operands[0], kept), [&](Tile sofar) {
    writeLoops(value);
    Tile part = write(value);
    if (tiling.isTiled(term->along)) {
      Axes axes = kept;
      axes.push_back(term->along);
      part = reduceTile(
          term, part.axes.size() == axes.size() ? part : fit(part, axes));
    }
    return apply(term->name, {sofar, fit(part, kept)});
  });
}

/// Loads, or stores a term.
Tile Writer::access(const Tensor &tensor, const Axes &indices,
                    const Term *stored) {
  std::string name = "%" + tensor.name;
  if (indices.empty())
    return {name, tensor.element, {}};
  Axes axes = getTiled(indices);
  // A block covers the tensor's last axes. Any other needs an index each.
  bool isBlock = ArrayRef(indices).take_back(axes.size()) == ArrayRef(axes) &&
                 getTiled(ArrayRef(indices).drop_back(axes.size())).empty() &&
                 !(stored && axes.empty());
  std::string value = stored ? ", " + write(stored, axes).name : "";
  SmallVector<Tile> at;
  SmallVector<std::string> types;
  for (Axis axis : indices) {
    at.push_back(isBlock || !tiling.isTiled(axis) ? offset(axis)
                                                  : fit(positions(axis), axes));
    types.push_back(spell(at.back()));
  }
  std::string rest = formatv(" {0}[{1}]{2} : {3}{4}", name, join(at), value,
                             spell(tensor.element, axes),
                             isBlock ? "" : " at " + llvm::join(types, ", "));
  if (stored) {
    line((isBlock ? "tile.store" : "tile.scatter") + rest);
    return {};
  }
  return define(tensor.element, axes,
                (!isBlock       ? "tile.gather"
                 : axes.empty() ? "tile.load_scalar"
                                : "tile.load") +
                    rest);
}

void Writer::writeResults(ArrayRef<const Tensor *> results,
                          ArrayRef<Axis> loops) {
  if (!loops.empty()) {
    loop(loops.front(), {}, [&](const Tile &) {
      writeResults(results, loops.drop_front());
      return Tile();
    });
    return;
  }
  for (const Tensor *result : results) {
    writeLoops(result->value);
    llvm::SaveAndRestore blame(source, result->value->source);
    access(*result, result->indices, result->value);
  }
}

void Writer::writeGrid() {
  // A grid has three axes, so its first may stand for several batch axes.
  Axes axes = tiling.grid, batch;
  if (axes.size() > 3) {
    llvm::stable_sort(axes, [&](Axis a, Axis b) {
      return tiling.isTiled(a) < tiling.isTiled(b);
    });
    batch.assign(axes.begin() + 1, axes.end() - 2);
    axes.erase(axes.begin() + 1, axes.end() - 2);
  }
  SmallVector<Tile> offsets, bounds;
  SmallVector<std::string> steps;
  for (Axis axis : axes) {
    walks[axis].offset = newName();
    offsets.push_back(offset(axis));
    bounds.push_back(extent(formula.sizeOfAxis[axis]));
    steps.push_back(walks[axis].step);
  }
  for (Axis axis : llvm::reverse(batch)) {
    Tile size = extent(formula.sizeOfAxis[axis]), number = offset(axes[0]);
    bounds[0] = apply("arith.muli", {bounds[0], size});
    llvm::SaveAndRestore enter(scope, &grid);
    walks[axis].offset = apply("arith.remui", {number, size}).name;
    walks[axes[0]].offset = apply("arith.divui", {number, size}).name;
  }
  for (Axis axis : tiling.grid)
    walks[axis].scope = &grid;

  std::map<Axes, SmallVector<const Tensor *>> byLoops;
  for (const Tensor &result : formula.getResults()) {
    Axes loops = result.indices;
    llvm::erase_if(
        loops, [&](Axis axis) { return axis == noAxis || walks[axis].scope; });
    llvm::sort(loops);
    byLoops[loops].push_back(&result);
  }
  scope = &grid;
  for (auto &[loops, results] : byLoops)
    writeResults(results, loops);
  scope = &kernel;
  if (axes.empty())
    kernel.lines = grid.lines;
  else
    nest(grid, formatv("tile.grid ({0}) to ({1}) step ({2})", join(offsets),
                       join(bounds), llvm::join(steps, ", ")));
}

KernelFile Writer::write() {
  nameSizes();
  nameTileSizes();
  scope = &kernel;
  writeGrid();
  scope = &file;
  nest(kernel, formatv("tile.kernel {0}({1})",
                       Attribute(SymbolRefAttr::get(formula.function)),
                       spellSignature()));

  KernelFile result;
  auto add = [&](const Twine &text, Operation *origin) {
    result.text += (text + "\n").str();
    result.origins.push_back(origin->getLoc());
  };
  Operation *last = nullptr;
  for (auto &[text, origin] : file.lines) {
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

KernelFile conversion::writeKernel(const Formula &formula,
                                   const Tiling &tiling) {
  return Writer(formula, tiling).write();
}
