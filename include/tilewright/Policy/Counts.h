//===- Counts.h - How many grid points and trips a launch has ---*- C++ -*-===//
//
// The cost model needs these on the host, from the dimensions alone. Where only
// the kernel knows a bound, the accesses that its index moves suggest one.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_POLICY_COUNTS_H
#define TILEWRIGHT_POLICY_COUNTS_H

#include "tilewright/IR/Tile.h"

namespace tilewright {

/// (dim + constant + groups * padding) / step, rounded up. Either dimension may
/// be absent.
struct Count {
  std::optional<unsigned> dim;
  int64_t constant = 0, step = 1;
  std::optional<unsigned> groups = {};
  int64_t padding = 0;
  /// Whether this is only the most, as for the loop under a causal mask.
  bool varies = false;

  /// One for each axis.
  static llvm::SmallVector<Count, 3> of(tile::GridOp grid);
  static Count of(mlir::scf::ForOp loop);

  int64_t evaluate(llvm::ArrayRef<int64_t> dims) const;
  /// For weighing one loop against another, before any size is known.
  double getTypical() const;
  Count dividedBy(int64_t parts) const {
    return {dim, constant, step * parts, groups, padding, varies};
  }
};

} // namespace tilewright

#endif // TILEWRIGHT_POLICY_COUNTS_H
