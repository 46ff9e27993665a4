//===- Remedies.h - The parser's errors, in a user's terms ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_SOURCE_REMEDIES_H
#define TILEWRIGHT_LIB_SOURCE_REMEDIES_H

#include "mlir/IR/Diagnostics.h"

namespace tilewright {

/// Rewords an error of MLIR's parser, if it is a known mistake, to say what to
/// write instead. `source` holds the one text that is being parsed.
void addRemedy(mlir::Diagnostic &error, llvm::SourceMgr &source);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_SOURCE_REMEDIES_H
