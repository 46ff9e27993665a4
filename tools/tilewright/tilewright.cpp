//===- tilewright.cpp - Compile, run and inspect kernels ------------------===//

#include "../main.h"
#include "Files.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Gpu/Gpu.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace tilewright;
using namespace tilewright::cli;

static constexpr StringLiteral help =
    R"(Tilewright compiles tile programs for NVIDIA GPUs.

Usage: tilewright COMMAND [OPTION]...

  compile   Compile a kernel to a module, or show its PTX
  run       Run a kernel or a module, on the GPU or the CPU
  check     Look for races and deadlocks, on the CPU
  tune      Find a kernel's quickest setting on the GPU
  inspect   Describe a module
  embed     Write a module as C source, with a typed header

  --help      Show this; after a command, show that command's options
  --version   Show the version

Examples:
  tilewright run kernels/int_matmul.mlir --random M=256,N=256,K=256 --out result
  tilewright compile kernels/gemm.mlir -D T=f16 -o gemm.twm
  tilewright inspect gemm.twm
)";

Error CommandLine::parse(ArrayRef<const char *> words) {
  TRY(success(cl::ParseCommandLineOptions(words.size(), words.data(), "",
                                          &llvm::errs())));
  if (path.empty())
    return fail(formatv("{0} needs {1}; see 'tilewright {0} --help'",
                        command.getName(), needs));
  return Error::success();
}

Expected<std::string> KernelOptions::findTuning(StringRef kernel,
                                                bool mustExist) const {
  if (mustExist && !tuning.empty())
    TAKE(readFile(tuning));
  return tuning.empty() ? getTuningPath(kernel) : tuning.getValue();
}

Expected<SizeRanges> cli::parseSizes(ArrayRef<std::string> ranges) {
  SizeRanges sizes;
  for (StringRef range : ranges) {
    auto [name, ends] = range.split('=');
    if (sizes.count(name.str()))
      return fail("--sizes gives " + name + " twice; give it one range");
    auto &[least, most] = sizes[name.str()];
    if (ends.split(':').first.getAsInteger(10, least) ||
        ends.split(':').second.getAsInteger(10, most))
      return fail("--sizes takes DIM=LEAST:MOST, not '" + range + "'");
  }
  return sizes;
}

static void printVersion(raw_ostream &out) {
  out << "tilewright " TILEWRIGHT_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
}

static Error dispatch(ArrayRef<const char *> words) {
  if (words.size() < 2)
    return fail(help);
  StringRef command = words[1];
  if (command == "compile")
    return compileCommand(words);
  if (command == "run")
    return runCommand(words);
  if (command == "check")
    return checkCommand(words);
  if (command == "tune")
    return tuneCommand(words);
  if (command == "inspect")
    return inspectCommand(words);
  if (command == "embed")
    return embedCommand(words);
  if (command == "--help" || command == "-h" || command == "help")
    outs() << help;
  else if (command == "--version")
    printVersion(outs());
  else
    return fail(
        "unknown command '" + command +
        "'; the commands are compile, run, check, tune, inspect and embed");
  return Error::success();
}

int tilewright_main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::setBugReportMsg("This crash is a bug in Tilewright.\n");
  cl::SetVersionPrinter(printVersion);
  Error result = dispatch(ArrayRef<const char *>(argv, argc));
  Gpu::closeAll();
  outs().flush();
  // Left set, a stream's error aborts the process as it exits.
  if (std::error_code error = outs().error()) {
    outs().clear_error();
    result =
        joinErrors(std::move(result),
                   fail("cannot write to standard output: " + error.message()));
  }
  bool hasFailed = bool(result);
  llvm::handleAllErrors(std::move(result), [](const llvm::ErrorInfoBase &each) {
    // Diagnostics are whole lines, which say themselves that they are errors.
    if (std::string text = each.message(); text.empty() || text.back() == '\n')
      llvm::errs() << text;
    else
      llvm::WithColor::error(llvm::errs(), "tilewright") << text << '\n';
  });
  llvm::errs().clear_error();
  return hasFailed;
}
