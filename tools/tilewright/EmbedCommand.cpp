//===- EmbedCommand.cpp - tilewright embed --------------------------------===//

#include "CBindings.h"
#include "Files.h"
#include "tilewright/Jit/Module.h"
#include "tilewright/Support/Folders.h"

using namespace tilewright;
using namespace tilewright::cli;
using jit::Module;

static constexpr StringLiteral helpText = R"(
Examples:
  tilewright embed gemm.twm --out generated
  tilewright embed gemm.twm --name gemm_bf16 --out generated
)";

namespace {
struct Options : CommandLine {
  Options()
      : CommandLine("embed", "Write a module as C source, with a typed header",
                    helpText, "a module") {}

  cl::opt<std::string> name{
      "name", in, cl::value_desc("NAME"),
      cl::desc("The start of each C name; by default, the kernel's name")};
  cl::opt<std::string> folder{"out", in, cl::value_desc("DIR"),
                              cl::desc("The folder for NAME.h and NAME.c")};
};
} // namespace

Error cli::embedCommand(ArrayRef<const char *> words) {
  Options options;
  TRY(options.parse(words));
  if (options.folder.empty())
    return fail("embed needs --out DIR, the folder to write to");
  auto file = TAKE(readFile(options.path));
  StringRef image = file->getBuffer();
  auto source =
      TAKE(Module::open(options.path, image)).parseSource(llvm::errs());
  TRY(success(source != nullptr));

  tile::KernelOp kernel = source->getKernel();
  std::string name = options.name.getNumOccurrences()
                         ? options.name.getValue()
                         : kernel.getSymName().str();
  TRY(checkCName(name));
  std::string stem = options.folder + "/" + name;
  Output outputs[] = {
      {stem + ".h", [&](raw_ostream &out) { writeCHeader(out, kernel, name); }},
      {stem + ".c",
       [&](raw_ostream &out) { writeCSource(out, kernel, name, image); }}};
  TRY(checkOutputs(outputs, options.path.getValue()));
  TRY(makeFolder(options.folder));
  return writeOutputs(outputs);
}
