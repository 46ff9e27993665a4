//===- Program.h - The kernel file or module to work on ---------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_PROGRAM_H
#define TILEWRIGHT_TOOL_PROGRAM_H

#include "Errors.h"
#include "tilewright/Driver/Compile.h"
#include "tilewright/Jit/Module.h"

namespace tilewright::cli {

using jit::Module;

struct Program {
  /// Reads a kernel file with its `-D` definitions, or a module with none.
  static FailureOr<Program> load(StringRef path,
                                 ArrayRef<std::string> definitions,
                                 bool takesCta = false);

  /// Gives `options` the results in the file `named`, which has to exist, or if
  /// that is empty, those for the kernel at `path`.
  LogicalResult readTuning(StringRef path, StringRef named,
                           CompileOptions &options) const;

  std::unique_ptr<llvm::MemoryBuffer> file;
  std::unique_ptr<KernelSource> source;
  /// Absent for a kernel file.
  std::optional<Module> module;
};

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_PROGRAM_H
