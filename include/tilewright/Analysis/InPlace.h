//===- InPlace.h - Which arguments cannot be one view -----------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_INPLACE_H
#define TILEWRIGHT_ANALYSIS_INPLACE_H

#include "tilewright/IR/Tile.h"

#include <map>
#include <set>

namespace tilewright {

/// For each written argument of an expanded kernel, the others that cannot be
/// one view with it: all for which the result is not proved to be what separate
/// tensors would give. Those that no launch could make one view are left out.
std::map<unsigned, std::set<unsigned>> findInPlaceRaces(tile::KernelOp kernel);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_INPLACE_H
