//===- Tiling.h - How a fusion's axes are walked ----------------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_TILING_H
#define TILEWRIGHT_CONVERSION_TILING_H

#include "Fusion.h"

namespace tilewright::conversion {

struct Tiling {
  static std::optional<Tiling> choose(const Fusion &fusion);

  bool isTiled(Axis axis) const {
    return axis != noAxis && !choices[axis].empty();
  }

  /// For each axis, the sizes that its tiles may have, the default first. An
  /// axis with none is walked an element at a time. No term varies along more
  /// than two that have some.
  llvm::SmallVector<llvm::SmallVector<int64_t>> choices;
  /// The results' axes that blocks share out. Loops walk the others.
  Axes grid;
};

} // namespace tilewright::conversion

#endif // TILEWRIGHT_CONVERSION_TILING_H
