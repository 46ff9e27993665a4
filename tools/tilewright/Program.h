//===- Program.h - The kernel file or module to work on ---------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_PROGRAM_H
#define TILEWRIGHT_TOOL_PROGRAM_H

#include "Errors.h"
#include "tilewright/Source/KernelSource.h"
#include "tilewright/runtime.h"

#include "llvm/Support/JSON.h"

namespace tilewright::cli {

/// A module that the runtime has verified.
class Module {
public:
  /// `name` is for messages.
  static FailureOr<Module> open(StringRef name, StringRef bytes);

  tw_module *get() const { return handle.get(); }
  const llvm::json::Object &getManifest() const { return manifest; }
  /// The `-D` settings that it was compiled with.
  Settings getSettings() const;
  /// Parses the source that it records; null after an error.
  std::unique_ptr<KernelSource> parseSource(raw_ostream &diagnostics) const;

private:
  std::string name;
  std::unique_ptr<tw_module, void (*)(tw_module *)> handle{nullptr,
                                                           tw_module_release};
  llvm::json::Object manifest;
};

struct Program {
  /// Reads a kernel file with its `-D` definitions, or a module with none.
  static FailureOr<Program> load(StringRef path,
                                 ArrayRef<std::string> definitions);

  std::unique_ptr<KernelSource> source;
  /// Absent for a kernel file.
  std::optional<Module> module;
};

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_PROGRAM_H
