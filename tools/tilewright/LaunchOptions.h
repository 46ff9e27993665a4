//===- LaunchOptions.h - What run, check and tune take ----------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_LAUNCHOPTIONS_H
#define TILEWRIGHT_TOOL_LAUNCHOPTIONS_H

#include "Arguments.h"
#include "Commands.h"
#include "Program.h"

namespace tilewright::cli {

/// `arguments` with null data, which is aligned as their copies on a GPU are.
SmallVector<tw_arg, 0> imagineOnGpu(const interp::Arguments &arguments);

struct LaunchOptions : CommandLine {
  using CommandLine::CommandLine;

  /// Adds each file that it reads, and the kernel's, to `inputFiles`.
  FailureOr<interp::Arguments> bind(const KernelSource &source,
                                    std::vector<std::string> &inputFiles) const;

  /// The variant that these arguments would take on a GPU, with no GPU.
  /// `tuning` is as for Program::readTuning.
  FailureOr<Compilation> compileFor(const Program &program,
                                    const interp::Arguments &arguments,
                                    StringRef tuning, OutputKind output) const;

  cl::opt<std::string> path{in, cl::Positional, cl::desc("KERNEL")};
  cl::list<std::string> bindings{in, cl::Positional, cl::desc("ARG...")};
  cl::list<std::string> definitions{"D", in, cl::Prefix,
                                    cl::value_desc("NAME=VALUE"),
                                    cl::desc(definitionHelp)};
  cl::list<std::string> transposed{
      "transpose", in, cl::value_desc("NAME"),
      cl::desc("Swap the last two axes of NAME's file; may be repeated")};
  cl::opt<std::string> random{
      "random", in, cl::value_desc("M=...,N=..."),
      cl::desc("Make the inputs that are not given, with these dimensions")};
  cl::opt<std::string> target{
      "target", in, cl::value_desc("NAME"),
      cl::desc(
          "The GPU to compile for; by default the device's, or else sm_90a")};
  cl::opt<unsigned> sms{"sms", in, cl::value_desc("N"),
                        cl::desc("Use at most N of the GPU's SMs")};
};

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_LAUNCHOPTIONS_H
