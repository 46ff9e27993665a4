//===- LoopNest.cpp - The grid and the loops that walk axes ---------------===//

#include "LoopNest.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;
using llvm::formatv;

Axes LoopNest::getTiled(ArrayRef<Axis> axes) const {
  Axes tiled;
  for (Axis axis : axes)
    if (tiling.isTiled(axis) && !llvm::is_contained(tiled, axis))
      tiled.push_back(axis);
  return tiled;
}

Tile LoopNest::extent(unsigned size) {
  if (std::optional<int64_t> fixed = fusion.fixedSizes[size])
    return constant(builder.getIndexAttr(*fixed));
  return {"%" + names.sizes.at(size), builder.getIndexType(), {}};
}

Tile LoopNest::offset(Axis axis) {
  if (axis == noAxis)
    return constant(builder.getIndexAttr(0));
  return {walks[axis].offset, builder.getIndexType(), {}};
}

Tile LoopNest::positions(Axis axis) {
  Tile start = offset(axis);
  if (!tiling.isTiled(axis))
    return start;
  Tile iota = define(start.element, {axis},
                     "tile.iota : " + spell(start.element, axis));
  return apply("arith.addi", {iota, fit(start, {axis})});
}

Tile LoopNest::mask(const Tile &tile, Axis axis, TypedAttr padding) {
  // What is left of a tile fits 32 bits, in which a comparison is cheaper.
  Type narrow = builder.getI32Type();
  Tile left =
      apply("arith.subi", {extent(fusion.sizeOfAxis[axis]), offset(axis)});
  Tile step = define(left.element, {}, "arith.constant " + steps[axis]);
  left =
      convert("arith.index_cast", apply("arith.minsi", {left, step}), narrow);
  Tile iota = define(narrow, {axis}, "tile.iota : " + spell(narrow, axis));
  Tile inside =
      fit(compare("arith.cmpi", "slt", iota, fit(left, {axis})), tile.axes);
  return select(inside, tile, constant(padding, tile.axes));
}

Tile LoopNest::loop(Axis axis, const Tile &start,
                    function_ref<Tile(Tile)> body) {
  Walk &walk = walks[axis];
  Tile zero = offset(noAxis), end = extent(fusion.sizeOfAxis[axis]);
  Tile step = tiling.isTiled(axis)
                  ? define(zero.element, {}, "arith.constant " + steps[axis])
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

void LoopNest::writeGrid(function_ref<void()> body) {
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
  SmallVector<std::string> sizes;
  for (Axis axis : axes) {
    walks[axis].offset = newName();
    offsets.push_back(offset(axis));
    bounds.push_back(extent(fusion.sizeOfAxis[axis]));
    sizes.push_back(steps[axis]);
  }
  for (Axis axis : llvm::reverse(batch)) {
    Tile size = extent(fusion.sizeOfAxis[axis]), number = offset(axes[0]);
    bounds[0] = apply("arith.muli", {bounds[0], size});
    llvm::SaveAndRestore enter(scope, &grid);
    walks[axis].offset = apply("arith.remui", {number, size}).name;
    walks[axes[0]].offset = apply("arith.divui", {number, size}).name;
  }
  for (Axis axis : tiling.grid)
    walks[axis].scope = &grid;

  {
    llvm::SaveAndRestore enter(scope, &grid);
    body();
  }
  if (axes.empty())
    scope->lines = grid.lines;
  else
    nest(grid, formatv("tile.grid ({0}) to ({1}) step ({2})", join(offsets),
                       join(bounds), llvm::join(sizes, ", ")));
}

Scope *LoopNest::findHome(ArrayRef<Axis> axes) {
  Scope *home = &grid;
  for (Axis axis : axes)
    if (walks[axis].scope->depth > home->depth)
      home = walks[axis].scope;
  return home;
}
