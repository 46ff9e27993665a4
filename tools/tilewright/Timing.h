//===- Timing.h - Measure and report a kernel's speed -----------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_TIMING_H
#define TILEWRIGHT_TOOL_TIMING_H

#include "Commands.h"
#include "tilewright/Interpreter/Interpreter.h"

namespace tilewright::cli {

/// Runs the kernel so many times, and waits until the last has finished.
using RunRepeatedly = function_ref<Error(int64_t)>;

/// Prints the time of one run, and the rates that follow from it.
Error reportTime(tile::KernelOp kernel, interp::Arguments &arguments,
                 RunRepeatedly run);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_TIMING_H
