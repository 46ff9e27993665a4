//===- GpuLaunch.h - A module with its arguments on a GPU -------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_GPULAUNCH_H
#define TILEWRIGHT_TOOL_GPULAUNCH_H

#include "Program.h"
#include "tilewright/Gpu/Gpu.h"
#include "tilewright/Interpreter/Interpreter.h"

namespace tilewright::cli {

/// Copies every tensor to `gpu`.
FailureOr<std::vector<tw_arg>> upload(GpuScope &gpu, tile::KernelOp kernel,
                                      const interp::Arguments &arguments);

class GpuLaunch {
public:
  /// Loads the module, copies every tensor to `gpu` and makes any workspace
  /// there. `gpu` must outlive the result. `kernel` is the module's own.
  static FailureOr<GpuLaunch> prepare(GpuScope &gpu, const Module &module,
                                      tile::KernelOp kernel,
                                      const interp::Arguments &arguments,
                                      unsigned smBudget);

  /// Prints the variant, the grid and the workspace that a launch takes.
  void explain() const;
  /// Launches `count` times, and waits.
  LogicalResult run(int64_t count) const;
  /// Copies back the tensors that the kernel writes.
  LogicalResult download(interp::Arguments &arguments) const;

private:
  LogicalResult planWithWorkspace();

  GpuScope *gpu = nullptr;
  tile::KernelOp kernel;
  jit::LoadedKernel loaded{nullptr, tw_kernel_release};
  std::vector<tw_arg> args;
  tw_launch_options options{};
  tw_launch_plan plan{};
};

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_GPULAUNCH_H
