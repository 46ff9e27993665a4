//===- WindowBuilder.h - Compute a tile one part at a time ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_WINDOWBUILDER_H
#define TILEWRIGHT_LIB_TRANSFORMS_WINDOWBUILDER_H

#include "tilewright/IR/Cta.h"

#include <map>

namespace tilewright {

struct Window {
  Position offsets, sizes;

  bool operator==(const Window &other) const {
    return offsets == other.offsets && sizes == other.sizes;
  }
};

/// The type of a window of `tile`, or null if it would move between threads.
mlir::RankedTensorType getWindowType(mlir::Value tile, const Window &window);

/// Computes windows of tiles, by repeating the ops that made them on windows of
/// their operands. Anything that cannot be repeated is sliced instead.
class WindowBuilder {
public:
  /// Says whether an op may be repeated now, for a window; or, given null, for
  /// any window.
  using Filter = llvm::function_ref<bool(mlir::Operation *, const Window *)>;

  WindowBuilder(mlir::Operation *before, Filter mayRepeat)
      : builder(before), loop(before->getParentOfType<mlir::scf::ForOp>()),
        mayRepeat(mayRepeat) {}

  mlir::Value get(mlir::Value tile, const Window &window);
  /// Makes `part` that window of `tile`, which could not be repeated.
  void provide(mlir::Value tile, const Window &window, mlir::Value part);
  /// Repeats a store, a scatter or an atomic for one window.
  void store(mlir::Operation *whole, const Window &window);

private:
  struct Part {
    mlir::Value tile;
    Window window;
  };
  using Key = std::tuple<void *, Position, Position>;

  static Key getKey(const Part &part) {
    return {part.tile.getAsOpaquePointer(), part.window.offsets,
            part.window.sizes};
  }
  /// Null if it has not been built.
  mlir::Value lookup(const Part &part) const;
  bool canRepeat(const Part &part);
  llvm::SmallVector<Part> listInputs(const Part &part);
  llvm::SmallVector<Part> listInputs(mlir::scf::IfOp branch, const Part &part);
  mlir::Value repeat(const Part &part, mlir::Type type);
  mlir::Value repeatSlice(tile::SliceOp slice, const Window &window,
                          mlir::Type type);
  mlir::Value repeatBranch(mlir::scf::IfOp branch, unsigned result,
                           const Window &window, mlir::Type type);
  void shift(mlir::MutableOperandRange offsets, const Window &window,
             mlir::Operation *op);

  mlir::OpBuilder builder;
  mlir::scf::ForOp loop;
  Filter mayRepeat;
  std::map<Key, mlir::Value> built;
  /// The keys of `built` in order, so that an arm of a branch can forget its
  /// own.
  std::vector<Key> history;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_WINDOWBUILDER_H
