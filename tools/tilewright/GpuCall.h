//===- GpuCall.h - A kernel, with its arguments copied to a GPU -*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_GPUCALL_H
#define TILEWRIGHT_TOOL_GPUCALL_H

#include "LaunchOptions.h"
#include "tilewright/Jit/Kernel.h"

namespace tilewright::cli {

class GpuCall {
public:
  static FailureOr<GpuCall> prepare(Gpu &gpu, const LaunchOptions &options,
                                    const Program &program,
                                    const interp::Arguments &arguments,
                                    StringRef tuningPath);

  /// Prints the code, the grid and the workspace that a launch takes.
  LogicalResult explain();
  /// Launches `count` times, and waits.
  LogicalResult run(int64_t count);
  FailureOr<jit::Trial> tune(const jit::TuneOptions &how);
  /// Copies back the tensors that the kernel writes.
  LogicalResult download(interp::Arguments &arguments) const;

private:
  tile::KernelOp source;
  std::unique_ptr<GpuScope> scope;
  std::unique_ptr<jit::Kernel> kernel;
  SmallVector<tw_arg, 0> args;
  jit::Placement placement;
};

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_GPUCALL_H
