//===- Call.h - The kernel and arguments of run, check and tune -*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_CALL_H
#define TILEWRIGHT_TOOL_CALL_H

#include "Commands.h"
#include "tilewright/Interpreter/Interpreter.h"
#include "tilewright/Jit/Kernel.h"

namespace tilewright::cli {

struct Call {
  /// Opens a kernel file with its settings, or a module with none. Unless the
  /// command adds to it, a file of tuning results that is named has to exist.
  Error open(const LaunchOptions &options, StringRef path,
             jit::KernelOptions how, bool addsResults = false);
  /// Reads or makes the arguments, and prints the scalars that it picks at
  /// random.
  Error bind(const LaunchOptions &options);

  /// The variant that the arguments would take, with no GPU.
  Expected<std::string> compile(OutputKind output, bool explains);

  /// Copies the arguments there, for the methods that follow.
  Error moveTo(Gpu &gpu);
  /// Prints the code, the grid and the workspace that a launch takes.
  Error explain();
  /// Launches `count` times, and waits.
  Error launch(int64_t count);
  /// Copies back the tensors that the kernel writes.
  Error download();

  std::unique_ptr<jit::Kernel> kernel;
  tile::KernelOp op;
  std::string tuningPath;
  /// The kernel's, and those of its arguments.
  std::vector<std::string> inputFiles;
  interp::Arguments arguments;
  /// Until they move, these have their facts on a GPU, but no memory.
  std::vector<tw_arg> args;
  jit::Placement placement;
  std::unique_ptr<GpuScope> scope;
};

/// An argument's type as the signature spells it, such as "f16[M, K]".
std::string describeType(tile::KernelOp kernel, tile::ArgumentAttr argument);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_CALL_H
