//===- Commands.h - The tool's subcommands, and their options ---*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_COMMANDS_H
#define TILEWRIGHT_TOOL_COMMANDS_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/Support/Errors.h"

#include "mlir/Support/LLVM.h"
#include "llvm/Support/CommandLine.h"

namespace tilewright::cli {

namespace cl = llvm::cl;
using llvm::outs;
using namespace mlir;

/// The base of a subcommand's options. LLVM's own options belong to the top
/// level, so they stay out of a subcommand's help.
struct CommandLine {
  /// `needs` says what `path` is.
  CommandLine(StringRef name, StringRef summary, StringRef examples,
              StringRef needs)
      : command(name, summary), examples(examples), needs(needs) {}

  /// Exits after it prints the help, if that was asked for.
  Error parse(ArrayRef<const char *> words);

  cl::SubCommand command;
  cl::sub in{command};
  cl::extrahelp examples;
  StringRef needs;
  cl::opt<std::string> path{in, cl::Positional, cl::desc("FILE")};
};

/// Those of a command that may compile.
struct KernelOptions : CommandLine {
  using CommandLine::CommandLine;

  /// The file of tuning results for `kernel`.
  Expected<std::string> findTuning(StringRef kernel, bool mustExist) const;

  std::vector<std::string> definitions;
  cl::list<std::string, std::vector<std::string>> define{
      "D",
      in,
      cl::Prefix,
      cl::value_desc("NAME=VALUE"),
      cl::location(definitions),
      cl::desc(
          "Set a parameter, schedule.KEY or layout.TENSOR; may be repeated")};
  cl::opt<std::string> kernelName{
      "kernel", in, cl::value_desc("NAME"),
      cl::desc("Which kernel to take, of a file that has several")};
  cl::list<std::string> targets{
      "target", in, cl::value_desc("sm_90a,..."),
      cl::desc("The GPUs to compile for; by default "
               "the one that runs it, or else sm_90a")};
  cl::opt<std::string> tuning{
      "tuning", in, cl::value_desc("FILE"),
      cl::desc("The file of tuning results; by default K.tuning.json")};
};

/// Those of a command that takes a kernel's arguments.
struct LaunchOptions : KernelOptions {
  using KernelOptions::KernelOptions;

  cl::list<std::string> bindings{in, cl::Positional, cl::desc("ARG...")};
  cl::list<std::string> transposed{
      "transpose", in, cl::value_desc("NAME"),
      cl::desc("Swap the last two axes of NAME's file; may be repeated")};
  cl::opt<std::string> random{
      "random", in, cl::value_desc("M=...,N=..."),
      cl::desc("Make the inputs that are not given, with these dimensions")};
  cl::opt<unsigned> sms{"sms", in, cl::value_desc("N"),
                        cl::desc("Use at most N of the GPU's SMs")};
};

constexpr StringLiteral explainHelp =
    "Print the schedule, each access's path and the resources";

/// What `--sizes` was given.
Expected<SizeRanges> parseSizes(ArrayRef<std::string> ranges);

/// Each takes the whole command line.
Error compileCommand(ArrayRef<const char *> words);
Error runCommand(ArrayRef<const char *> words);
Error checkCommand(ArrayRef<const char *> words);
Error tuneCommand(ArrayRef<const char *> words);
Error embedCommand(ArrayRef<const char *> words);
Error inspectCommand(ArrayRef<const char *> words);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_COMMANDS_H
