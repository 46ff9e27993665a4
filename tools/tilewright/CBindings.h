//===- CBindings.h - A kernel's signature, as C -----------------*- C++ -*-===//
//
// The output is both C99 and C++. docs/embedding.md describes it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TOOL_CBINDINGS_H
#define TILEWRIGHT_TOOL_CBINDINGS_H

#include "Commands.h"
#include "tilewright/IR/Tile.h"

namespace tilewright::cli {

/// Refuses a `name` that is no identifier.
Error checkCName(StringRef name);

void writeCHeader(raw_ostream &out, tile::KernelOp kernel, StringRef name);
void writeCSource(raw_ostream &out, tile::KernelOp kernel, StringRef name,
                  StringRef image);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_CBINDINGS_H
