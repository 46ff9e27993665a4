//===- Files.h - Read inputs, and write outputs all or none -----*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_FILES_H
#define TILEWRIGHT_TOOL_FILES_H

#include "Commands.h"

#include "llvm/Support/MemoryBuffer.h"

namespace tilewright::cli {

/// An error starts with the path.
Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(StringRef path);

struct Output {
  std::string path;
  std::function<void(raw_ostream &)> write;
};

/// Refuses an output that is a directory, or one of `inputs` under any name.
Error checkOutputs(ArrayRef<Output> outputs, ArrayRef<std::string> inputs);

/// Writes each to a temporary file, and renames them once all are complete.
Error writeOutputs(ArrayRef<Output> outputs);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_FILES_H
