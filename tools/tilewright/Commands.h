//===- Commands.h - The tool's subcommands ----------------------*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_COMMANDS_H
#define TILEWRIGHT_TOOL_COMMANDS_H

#include "Errors.h"

#include "llvm/Support/CommandLine.h"

namespace tilewright::cli {

namespace cl = llvm::cl;

/// The base of a subcommand's options. LLVM's own options belong to the top
/// level, so they stay out of a subcommand's help.
struct CommandLine {
  CommandLine(StringRef name, StringRef summary, StringRef examples)
      : command(name, summary), examples(examples) {}

  /// Exits after it prints the help, if that was asked for.
  LogicalResult parse(ArrayRef<const char *> words) {
    return success(cl::ParseCommandLineOptions(words.size(), words.data(), "",
                                               &llvm::errs()));
  }

  static constexpr StringLiteral tuningHelp =
      "Tuning results to use; by default K.tuning.json, if it exists";
  static constexpr StringLiteral explainHelp =
      "Print the schedule, each access's path and the resources";
  static constexpr StringLiteral definitionHelp =
      "Set a parameter, schedule.KEY or layout.TENSOR; may be repeated";

  cl::SubCommand command;
  cl::sub in{command};
  cl::extrahelp examples;
};

/// Each takes the whole command line.
LogicalResult compileCommand(ArrayRef<const char *> words);
LogicalResult runCommand(ArrayRef<const char *> words);
LogicalResult checkCommand(ArrayRef<const char *> words);
LogicalResult tuneCommand(ArrayRef<const char *> words);
LogicalResult embedCommand(ArrayRef<const char *> words);
LogicalResult inspectCommand(ArrayRef<const char *> words);

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_COMMANDS_H
