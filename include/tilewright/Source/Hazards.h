//===- Hazards.h - Text that MLIR cannot safely parse -----------*- C++ -*-===//

#ifndef TILEWRIGHT_SOURCE_HAZARDS_H
#define TILEWRIGHT_SOURCE_HAZARDS_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace tilewright {

struct Hazard {
  const char *where;
  std::string message;
};

/// The first thing in `text` that would crash MLIR's parser, verifier or
/// printer, or cost them time or memory out of all proportion.
std::optional<Hazard> findHazard(llvm::StringRef text);

} // namespace tilewright

#endif // TILEWRIGHT_SOURCE_HAZARDS_H
