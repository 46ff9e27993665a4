//===- Compile.h - From a kernel to a module --------------------*- C++ -*-===//

#ifndef TILEWRIGHT_DRIVER_COMPILE_H
#define TILEWRIGHT_DRIVER_COMPILE_H

#include "tilewright/IR/Tile.h"

#include <map>

namespace tilewright {

/// What holds for one tensor of a launch; docs/module-format.md defines each.
struct TensorFacts {
  int contiguousAxis = -1;
  bool aligned = false;
  bool wholeRows = false;
};

enum class OutputKind : uint8_t { Module, Ptx, Cta, Nvvm };

struct CompileOptions {
  std::string target = "sm_90a";
  OutputKind output = OutputKind::Module;
  /// Facts by argument name, to compile one variant for known tensors. Without
  /// them a module gets the expected variant and general ones, and the other
  /// outputs show the expected variant.
  std::optional<std::map<std::string, TensorFacts>> facts;
  /// The kernel's file and its `-D` settings, which a module records.
  std::string source;
  std::map<std::string, std::string> parameters;
};

struct Compilation {
  /// The bytes of the module, or the text that was asked for.
  std::string output;
  /// The schedule, each access's path, registers and shared memory, as text.
  std::string explanation;
};

/// Compiles `kernel` and leaves it unchanged. Errors and warnings go to its
/// context's diagnostic handlers.
mlir::FailureOr<Compilation> compile(tile::KernelOp kernel,
                                     const CompileOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_COMPILE_H
