//===- Checker.h - Find a cta program's races on the CPU --------*- C++ -*-===//

#ifndef TILEWRIGHT_CHECKER_CHECKER_H
#define TILEWRIGHT_CHECKER_CHECKER_H

#include "tilewright/Interpreter/Interpreter.h"

namespace tilewright::checker {

/// Whether a verified kernel is `cta` code that `run` can take: in roles, with
/// its shared memory placed and no area on top of another.
mlir::LogicalResult validate(tile::KernelOp kernel);

/// Runs a valid kernel, which writes its results into `arguments`. `clusters`
/// run at a time, and `seed` interleaves their teams and copies. The first
/// fault ends the run, with a diagnostic.
mlir::LogicalResult run(tile::KernelOp kernel, interp::Arguments &arguments,
                        int64_t clusters, uint64_t seed);

} // namespace tilewright::checker

#endif // TILEWRIGHT_CHECKER_CHECKER_H
