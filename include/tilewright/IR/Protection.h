//===- Protection.h - Hide ops that upstream reads otherwise ----*- C++ -*-===//
//
// docs/arithmetic.md defines cases that `arith` does not, such as a division by
// zero. Upstream's patterns can move, merge and erase a `tile.protected`, but
// they cannot fold it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_IR_PROTECTION_H
#define TILEWRIGHT_IR_PROTECTION_H

namespace mlir {
class Operation;
} // namespace mlir

namespace tilewright::tile {

/// Leaves within `root` only ops on whose results upstream agrees with us.
/// Returns whether that changed anything.
bool protect(mlir::Operation *root);

/// Undoes protect. The result has to be verified again.
void unprotect(mlir::Operation *root);

} // namespace tilewright::tile

#endif // TILEWRIGHT_IR_PROTECTION_H
