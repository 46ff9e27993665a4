//===- Facts.h - What the compiler may assume of given tensors --*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_FACTS_H
#define TILEWRIGHT_TOOL_FACTS_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/Interpreter/Interpreter.h"

namespace tilewright::cli {

/// The facts that will hold for each tensor once it is copied, with its
/// strides, to aligned memory. docs/module-format.md defines them.
std::map<std::string, TensorFacts> getFacts(tile::KernelOp kernel,
                                            const interp::Arguments &arguments);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_FACTS_H
