//===- Arguments.h - From NAME=VALUE to a kernel's arguments ----*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_ARGUMENTS_H
#define TILEWRIGHT_TOOL_ARGUMENTS_H

#include "Commands.h"
#include "tilewright/Interpreter/Interpreter.h"
#include "tilewright/Jit/Kernel.h"

namespace tilewright::cli {

/// Reads, makes or allocates each argument. Prints the scalars that it picks at
/// random, and adds each file that it reads to `inputFiles`.
Expected<interp::Arguments> readArguments(const jit::Kernel &kernel,
                                          const LaunchOptions &options,
                                          std::vector<std::string> &inputFiles);

/// An argument's type as the signature spells it, such as "f16[M, K]".
std::string describeType(tile::KernelOp kernel, tile::ArgumentAttr argument);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_ARGUMENTS_H
