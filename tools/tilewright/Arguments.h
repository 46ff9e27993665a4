//===- Arguments.h - From NAME=VALUE to a kernel's arguments ----*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_ARGUMENTS_H
#define TILEWRIGHT_TOOL_ARGUMENTS_H

#include "Errors.h"
#include "tilewright/Interpreter/Interpreter.h"
#include "tilewright/Source/KernelSource.h"

namespace tilewright::cli {

/// What the command line says about the arguments.
struct ArgumentRequest {
  /// NAME=FILE.npy, NAME=FILE.safetensors:TENSOR or NAME=NUMBER.
  ArrayRef<std::string> bindings;
  /// The tensors to view with their last two axes swapped.
  ArrayRef<std::string> transposed;
  /// The value of --random, if it was given.
  std::optional<StringRef> random;
};

/// Reads, makes or allocates each argument, and checks it against the
/// signature. Prints the scalars that it picks at random, and adds each file
/// that it reads to `inputFiles`.
FailureOr<interp::Arguments>
bindArguments(const KernelSource &source, const ArgumentRequest &request,
              std::vector<std::string> &inputFiles);

/// An argument's type as the signature spells it, such as "f16[M, K]".
std::string describeType(tile::KernelOp kernel, tile::ArgumentAttr argument);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_ARGUMENTS_H
