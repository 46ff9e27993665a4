//===- LoopNest.h - The grid and the loops that walk axes -------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_LOOPNEST_H
#define TILEWRIGHT_CONVERSION_LOOPNEST_H

#include "KernelText.h"
#include "Names.h"

namespace tilewright::conversion {

class LoopNest : public KernelText {
public:
  LoopNest(const Fusion &fusion, const Tiling &tiling, const Names &names)
      : KernelText(names.steps, fusion.function), fusion(fusion),
        tiling(tiling), names(names), builder(fusion.function),
        walks(fusion.sizeOfAxis.size()) {}

  void writeGrid(llvm::function_ref<void()> body);
  /// `body` takes and gives what the loop carries, if it has a `start`.
  Tile loop(Axis axis, const Tile &start, llvm::function_ref<Tile(Tile)> body);
  /// Whether the grid, or a loop that is being written, walks `axis`.
  bool isOpen(Axis axis) const { return walks[axis].scope != nullptr; }
  /// The body of the innermost loop along any of `axes`, or else the grid's.
  Scope *findHome(llvm::ArrayRef<Axis> axes);

  Axes getTiled(llvm::ArrayRef<Axis> axes) const;
  Tile extent(unsigned size);
  Tile offset(Axis axis);
  Tile positions(Axis axis);
  /// Puts `padding` in the elements past the end of `axis`.
  Tile mask(const Tile &tile, Axis axis, mlir::TypedAttr padding);

protected:
  const Fusion &fusion;
  const Tiling &tiling;
  const Names &names;
  mlir::Builder builder;

private:
  struct Walk {
    Scope *scope = nullptr;
    std::string offset;
  };

  llvm::SmallVector<Walk> walks;
  Scope grid;
};

} // namespace tilewright::conversion

#endif // TILEWRIGHT_CONVERSION_LOOPNEST_H
