//===- Check.h - Compare the GPU with the interpreter -----------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_CHECK_H
#define TILEWRIGHT_TOOL_CHECK_H

#include "Errors.h"
#include "tilewright/Interpreter/Interpreter.h"

namespace tilewright::cli {

/// Runs the interpreter on `inputs`, and compares each tensor that the kernel
/// writes with the one in `results`, which has the same strides.
LogicalResult checkResults(tile::KernelOp kernel, interp::Arguments inputs,
                           const interp::Arguments &results);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_CHECK_H
