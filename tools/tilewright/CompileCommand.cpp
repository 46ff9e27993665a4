//===- CompileCommand.cpp - tilewright compile ----------------------------===//

#include "Files.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Jit/Bytecode.h"
#include "tilewright/Jit/Module.h"

using namespace tilewright;
using namespace tilewright::cli;

static constexpr StringLiteral helpText = R"(
Examples:
  tilewright compile kernels/gemm.mlir -o gemm.twm
  tilewright compile kernels/gemm.mlir -D T=f16 -D BN=128 --explain -o gemm.twm
  tilewright compile kernels/gemm.mlir --sizes M=1:64,K=4096:4096 -o gemm.twm
  tilewright compile kernels/gemm.mlir -D schedule.stages=3 --emit ptx -o -
)";

namespace {
struct Options : KernelOptions {
  Options()
      : KernelOptions("compile",
                      "Compile a kernel to a module, or show its code",
                      helpText, "a kernel file") {}

  cl::opt<OutputKind> emit{
      "emit", in, cl::desc("Write text instead of a module"),
      cl::init(OutputKind::Module),
      cl::values(
          clEnumValN(OutputKind::Ptx, "ptx", "PTX"),
          clEnumValN(OutputKind::Cta, "cta", "One block's program, scheduled"),
          clEnumValN(OutputKind::Nvvm, "nvvm", "One thread's program"))};
  cl::opt<unsigned> variants{
      "variants", in, cl::value_desc("N"), cl::init(CompileOptions().variants),
      cl::desc("The most variants for different sizes; 1 takes the defaults")};
  cl::list<std::string> sizes{
      "sizes", in, cl::value_desc("DIM=LEAST:MOST"), cl::CommaSeparated,
      cl::desc("Keep only the variants for this range of a dimension")};
  cl::opt<bool> explain{"explain", in, cl::desc(explainHelp)};
  cl::opt<std::string> output{
      "o", in, cl::value_desc("OUT"),
      cl::desc("The file to write, or - to print the text of --emit")};
};
} // namespace

Error cli::compileCommand(ArrayRef<const char *> words) {
  Options options;
  TRY(options.parse(words));
  if (options.output.empty())
    return fail("compile needs -o OUT, the file to write");
  if (options.variants == 0)
    return fail("--variants must be at least 1");
  bool prints = options.output == "-";
  if (prints && options.emit == OutputKind::Module)
    return fail("a module is not text, so -o - needs --emit ptx, cta or nvvm");

  Settings definitions = TAKE(parseSettings(options.definitions));
  auto file = TAKE(readFile(options.path));
  if (jit::Module::isOne(options.path, file->getBuffer()))
    return fail(options.path + " is already compiled; give a .mlir file");
  std::string text = TAKE(jit::decodeBytecode(options.path, file->getBuffer()));
  auto source = KernelSource::parse(
      options.path, text, definitions, llvm::errs(),
      {/*takesCta=*/true, /*context=*/nullptr, options.kernelName});
  TRY(success(source != nullptr));

  if (source->isCta() && !(options.sizes.empty() && options.tuning.empty()))
    return fail("--sizes and --tuning cannot change " + options.path +
                ", which is already cta code");

  Compilation compiled;
  Output output{options.output,
                [&](raw_ostream &out) { out << compiled.output; }};
  if (!prints)
    TRY(checkOutputs(output, options.path.getValue()));

  CompileOptions settings;
  settings.target =
      chooseTargets(llvm::join(options.targets, ","),
                    source->isCta() ? Target::of(source->getKernel()).name
                                    : StringRef(settings.target));
  settings.output = options.emit;
  settings.variants = options.variants;
  settings.sizes = TAKE(parseSizes(options.sizes));
  TRY(checkSizes(source->getKernel(), settings.sizes));
  std::string results =
      TAKE(options.findTuning(options.path, /*mustExist=*/true));
  settings.tuned = TAKE(readTuning(results, *source));
  compiled = TAKE(compile(*source, settings));
  if (options.explain)
    (prints ? llvm::errs() : outs()) << compiled.explanation;
  if (!prints)
    return writeOutputs(output);
  output.write(outs());
  return Error::success();
}
