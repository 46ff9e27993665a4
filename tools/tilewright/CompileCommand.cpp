//===- CompileCommand.cpp - tilewright compile ----------------------------===//

#include "Commands.h"
#include "Files.h"
#include "Program.h"
#include "tilewright/Driver/Compile.h"

using namespace tilewright;
using namespace tilewright::cli;

static constexpr StringLiteral helpText = R"(
Examples:
  tilewright compile kernels/gemm.mlir -o gemm.twm
  tilewright compile kernels/gemm.mlir -D T=f16 -D BN=128 --explain -o gemm.twm
  tilewright compile kernels/gemm.mlir -D schedule.stages=3 --emit ptx -o -
)";

namespace {
struct Options : CommandLine {
  Options()
      : CommandLine("compile", "Compile a kernel to a module, or show its code",
                    helpText) {}

  cl::opt<std::string> path{in, cl::Positional, cl::desc("K.mlir")};
  cl::list<std::string> definitions{"D", in, cl::Prefix,
                                    cl::value_desc("NAME=VALUE"),
                                    cl::desc(definitionHelp)};
  cl::opt<std::string> target{
      "target", in, cl::value_desc("sm_90a,..."),
      cl::desc("The GPUs to compile for; by default sm_90a")};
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
  cl::opt<std::string> tuning{"tuning", in, cl::value_desc("FILE"),
                              cl::desc(tuningHelp)};
  cl::opt<bool> explain{"explain", in, cl::desc(explainHelp)};
  cl::opt<std::string> output{
      "o", in, cl::value_desc("OUT"),
      cl::desc("The file to write, or - to print the text of --emit")};
};
} // namespace

LogicalResult cli::compileCommand(ArrayRef<const char *> words) {
  Options options;
  if (failed(options.parse(words)))
    return failure();
  if (options.path.empty())
    return fail("compile needs a kernel file; see 'tilewright compile --help'");
  if (options.output.empty())
    return fail("compile needs -o OUT, the file to write");
  if (options.variants == 0)
    return fail("--variants must be at least 1");
  bool prints = options.output == "-";
  if (prints && options.emit == OutputKind::Module)
    return fail("a module is not text, so -o - needs --emit ptx, cta or nvvm");

  FailureOr<Program> program = Program::load(options.path, options.definitions);
  if (failed(program))
    return failure();
  if (program->module)
    return fail(options.path + " is already compiled; give a .mlir file");

  FailureOr<Compilation> compiled;
  Output output{options.output,
                [&](raw_ostream &out) { out << compiled->output; }};
  if (!prints && failed(checkOutputs(output, options.path.getValue())))
    return failure();

  CompileOptions settings;
  settings.target = chooseTargets(options.target, settings.target);
  settings.output = options.emit;
  settings.variants = options.variants;
  if (failed(program->readTuning(options.path, options.tuning, settings)))
    return failure();
  compiled = compile(*program->source, settings);
  if (failed(compiled))
    return failure();
  if (options.explain)
    (prints ? llvm::errs() : outs()) << compiled->explanation;
  if (!prints)
    return writeOutputs(output);
  output.write(outs());
  return success();
}
