//===- Names.h - Name a kernel's sizes --------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_CONVERSION_NAMES_H
#define TILEWRIGHT_CONVERSION_NAMES_H

#include "Tiling.h"

#include "llvm/ADT/StringSet.h"

namespace tilewright::conversion {

class Names {
public:
  Names(const Fusion &fusion, const Tiling &tiling);

  /// The kernel's arguments, as they stand between its brackets.
  std::string spellSignature() const;

  /// The dimension for each size, such as "M".
  llvm::DenseMap<unsigned, std::string> sizes;
  /// For each axis, the parameter for its tiles' size, such as "#BM"; or "1".
  llvm::SmallVector<std::string> steps;
  /// The lines that define those parameters.
  llvm::SmallVector<std::string> parameters;

private:
  std::string claim(llvm::StringRef name);
  void nameSizes(const Tiling &tiling);
  void nameTileSizes(const Tiling &tiling);

  const Fusion &fusion;
  llvm::StringSet<> taken;
};

} // namespace tilewright::conversion

#endif // TILEWRIGHT_CONVERSION_NAMES_H
