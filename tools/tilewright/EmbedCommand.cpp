//===- EmbedCommand.cpp - tilewright embed --------------------------------===//

#include "CBindings.h"
#include "Commands.h"
#include "Files.h"
#include "Program.h"

#include "llvm/Support/FileSystem.h"

using namespace tilewright;
using namespace tilewright::cli;

static constexpr StringLiteral helpText = R"(
Examples:
  tilewright embed gemm.twm --out generated
  tilewright embed gemm.twm --name gemm_bf16 --out generated
)";

namespace {
struct Options : CommandLine {
  Options()
      : CommandLine("embed", "Write a module as C source, with a typed header",
                    helpText) {}

  cl::opt<std::string> path{in, cl::Positional, cl::desc("K.twm")};
  cl::opt<std::string> name{
      "name", in, cl::value_desc("NAME"),
      cl::desc("The start of each C name; by default, the kernel's name")};
  cl::opt<std::string> folder{"out", in, cl::value_desc("DIR"),
                              cl::desc("The folder for NAME.h and NAME.c")};
};
} // namespace

LogicalResult cli::embedCommand(ArrayRef<const char *> words) {
  Options options;
  if (failed(options.parse(words)))
    return failure();
  if (options.path.empty())
    return fail("embed needs a module; see 'tilewright embed --help'");
  if (options.folder.empty())
    return fail("embed needs --out DIR, the folder to write to");
  auto file = orFail(readFile(options.path));
  if (failed(file))
    return failure();
  StringRef image = (*file)->getBuffer();
  FailureOr<Module> module = orFail(Module::open(options.path, image));
  std::unique_ptr<KernelSource> source =
      failed(module) ? nullptr : module->parseSource(llvm::errs());
  if (!source)
    return failure();

  tile::KernelOp kernel = source->getKernel();
  std::string name = options.name.getNumOccurrences()
                         ? options.name.getValue()
                         : kernel.getSymName().str();
  if (failed(checkCName(name)))
    return failure();
  std::string stem = options.folder + "/" + name;
  Output outputs[] = {
      {stem + ".h", [&](raw_ostream &out) { writeCHeader(out, kernel, name); }},
      {stem + ".c",
       [&](raw_ostream &out) { writeCSource(out, kernel, name, image); }}};
  if (failed(checkOutputs(outputs, options.path.getValue())))
    return failure();
  if (std::error_code error = llvm::sys::fs::create_directories(options.folder))
    return fail("cannot make " + options.folder + ": " + error.message());
  return writeOutputs(outputs);
}
