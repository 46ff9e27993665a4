//===- MmaOrder.h - The order of MMAs and arithmetic in a loop --*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_MMAORDER_H
#define TILEWRIGHT_LIB_TRANSFORMS_MMAORDER_H

#include "tilewright/IR/Cta.h"

namespace tilewright {

/// Moves the MMAs of each loop ahead of work that they do not need. No wait has
/// been placed yet.
void startMmasEarly(tile::GridOp grid, const tile::Schedule &schedule);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_MMAORDER_H
