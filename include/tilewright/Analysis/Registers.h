//===- Registers.h - How many registers the tiles take ----------*- C++ -*-===//
//
// Ops are numbered in order. A tile takes its registers from its definition to
// its last use, or to the end of the outermost loop that lies between the two.
// Some tiles take none of their own: the lowering makes constants where they
// are used, a broadcast or a transpose only renames, and a load waits in shared
// memory until it is known not to. A scalar counts only if it depends on a
// load, since ptxas keeps the others in uniform registers.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_REGISTERS_H
#define TILEWRIGHT_ANALYSIS_REGISTERS_H

#include "tilewright/Analysis/Dependents.h"
#include "tilewright/IR/Tile.h"

namespace tilewright {

class Registers {
public:
  /// Counts for each of `threads` threads that run the ops inside `root`.
  Registers(mlir::Operation *root, int64_t threads, bool withScalars = true);

  /// For a value of `type`. A matrix with no layout yet is shared out evenly.
  int64_t count(mlir::Type type) const;
  /// For all tiles that are live just after `op`, and for a dot or an MMA, also
  /// an operand that it reads from registers.
  int64_t countAt(mlir::Operation *op) const;
  /// What of that may be accumulators, if `dot` runs in parts of type `part`.
  int64_t countAccumulators(tile::DotOp dot, mlir::RankedTensorType part) const;
  /// The most at any dot or MMA.
  int64_t countAtDots() const { return mostAtDots; }
  /// The most at any op that arithmetic cannot be spread over. Between such
  /// ops, ptxas takes each element through all its arithmetic in turn.
  int64_t countMost() const { return most; }

private:
  struct Span {
    size_t begin, end;
  };

  void number(mlir::Operation *op);
  size_t findEnd(mlir::Value value) const;
  void add(mlir::Value value, size_t begin);

  Dependents loaded;
  int64_t threads, most = 0, mostAtDots = 0;
  /// The numbers of each op before its regions, and after them.
  llvm::DenseMap<mlir::Operation *, Span> spans;
  /// The number of the last op that needs each tile, or a renaming of it.
  llvm::DenseMap<mlir::Value, size_t> ends;
  std::vector<int64_t> live;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_REGISTERS_H
