//===- WindowBuilder.h - Compute a tile one part at a time ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_WINDOWBUILDER_H
#define TILEWRIGHT_LIB_TRANSFORMS_WINDOWBUILDER_H

#include "tilewright/IR/Cta.h"

#include <map>

namespace tilewright {

struct Window {
  Position offsets, sizes;
};

/// The type of a window of `tile`, or null if it would move between threads.
mlir::RankedTensorType getWindowType(mlir::Value tile, const Window &window);

/// Computes windows of tiles, by repeating the ops that made them on windows of
/// their operands. Anything that cannot be repeated is sliced instead.
class WindowBuilder {
public:
  WindowBuilder(mlir::Operation *before,
                mlir::DenseSet<mlir::Operation *> pinned)
      : builder(before), loop(before->getParentOfType<mlir::scf::ForOp>()),
        pinned(std::move(pinned)) {}

  mlir::Value get(mlir::Value tile, const Window &window);
  void store(tile::StoreOp whole, mlir::Value part, const Window &window);

private:
  mlir::Value repeat(mlir::Operation *op, unsigned result, const Window &window,
                     mlir::Type type);
  mlir::Value repeatSlice(tile::SliceOp slice, const Window &window,
                          mlir::Type type);
  mlir::Value repeatBranch(mlir::scf::IfOp branch, unsigned result,
                           const Window &window, mlir::Type type);
  void shift(mlir::MutableOperandRange offsets, const Window &window,
             mlir::Operation *op);

  mlir::OpBuilder builder;
  mlir::scf::ForOp loop;
  mlir::DenseSet<mlir::Operation *> pinned;
  std::map<std::tuple<void *, Position, Position>, mlir::Value> built;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_WINDOWBUILDER_H
