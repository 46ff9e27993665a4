//===- InPlace.h - Which arguments cannot be one view -----------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_INPLACE_H
#define TILEWRIGHT_ANALYSIS_INPLACE_H

#include "tilewright/IR/Tile.h"

#include <map>
#include <set>

namespace tilewright {

/// For each written argument of an expanded kernel, the others whose reads
/// would race with its writes if the two were one view. What feeds a dot is
/// listed unless it is proved safe, and anything else only if it plainly races.
std::map<unsigned, std::set<unsigned>> findInPlaceRaces(tile::KernelOp kernel);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_INPLACE_H
