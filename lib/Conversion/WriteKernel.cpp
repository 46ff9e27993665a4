//===- WriteKernel.cpp - From a fusion to a kernel file -------------------===//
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
#include "LoopNest.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;
using llvm::formatv;

namespace {
class Writer : LoopNest {
public:
  Writer(const Fusion &fusion, const Tiling &tiling, const Names &names)
      : LoopNest(fusion, tiling, names) {}

  KernelFile write();

private:
  Tile write(const Term *term);
  Tile write(const Term *term, const Axes &axes);
  void writeLoops(const Term *term);
  Tile writeApply(const Term *term);
  Tile writeDot(const Term *term);
  Tile writeReduce(const Term *term);
  Tile reduceTile(const Term *term, const Tile &tile);
  Tile access(const Tensor &tensor, const Axes &indices, const Term *stored);
  void writeResults(ArrayRef<const Tensor *> results, ArrayRef<Axis> loops);
  void writeResults();
};
} // namespace

Tile Writer::write(const Term *term) {
  Scope *home = findHome(term->axes);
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
    tile = access(fusion.tensors[term->number], term->indices, nullptr);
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
                          fusion.takesTf32(*term) ? " {tf32 = true}" : "",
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

void Writer::writeResults() {
  std::map<Axes, SmallVector<const Tensor *>> byLoops;
  for (const Tensor &result : fusion.getResults()) {
    Axes loops = result.indices;
    llvm::erase_if(loops,
                   [&](Axis axis) { return axis == noAxis || isOpen(axis); });
    llvm::sort(loops);
    byLoops[loops].push_back(&result);
  }
  for (auto &[loops, results] : byLoops)
    writeResults(results, loops);
}

KernelFile Writer::write() {
  for (const std::string &parameter : names.parameters)
    line(parameter);
  Scope kernel;
  {
    llvm::SaveAndRestore enter(scope, &kernel);
    writeGrid([&] { writeResults(); });
  }
  nest(kernel, formatv("tile.kernel {0}({1})",
                       Attribute(SymbolRefAttr::get(fusion.function)),
                       names.spellSignature()));
  return finish();
}

KernelFile conversion::writeKernel(const Fusion &fusion, const Tiling &tiling) {
  Names names(fusion, tiling);
  return Writer(fusion, tiling, names).write();
}
