//===- tilewright.cpp - Compile, run and inspect kernels ------------------===//

#include "../main.h"
#include "Commands.h"
#include "tilewright/Gpu/Gpu.h"

#include "llvm/Support/InitLLVM.h"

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

static void printVersion(raw_ostream &out) {
  out << "tilewright " TILEWRIGHT_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
}

static LogicalResult dispatch(ArrayRef<const char *> words) {
  if (words.size() < 2) {
    llvm::errs() << help;
    return failure();
  }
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
  return success();
}

int tilewright_main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  llvm::setBugReportMsg("This crash is a bug in Tilewright.\n");
  cl::SetVersionPrinter(printVersion);
  LogicalResult result = dispatch(ArrayRef<const char *>(argv, argc));
  tilewright::Gpu::closeAll();
  outs().flush();
  // Left set, a stream's error aborts the process as it exits.
  if (std::error_code error = outs().error()) {
    outs().clear_error();
    result = fail("cannot write to standard output: " + error.message());
  }
  llvm::errs().clear_error();
  return failed(result);
}
