//===- CheckCommand.cpp - tilewright check --------------------------------===//

#include "LaunchOptions.h"
#include "Reference.h"
#include "tilewright/Checker/Checker.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Jit/Facts.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Support/DebugStringHelper.h"

using namespace tilewright;
using namespace tilewright::cli;

static constexpr StringLiteral helpText = R"(
Runs the kernel's cta program on the CPU, with its warps and copies interleaved
from a seed. It reports deadlocks and races, and compares the results with the
interpreter's. The ARGs are those of 'tilewright run'.

Examples:
  tilewright check kernels/gemm.mlir --random M=300,N=300,K=200
  tilewright check edited.mlir --against kernels/gemm.mlir --random M=300,N=300,K=200
)";

/// With so few clusters, each takes several tiles, and its rings go round.
static constexpr uint64_t mostClusters = 3;

namespace {
struct Options : LaunchOptions {
  Options()
      : LaunchOptions("check", "Look for races and deadlocks, on the CPU",
                      helpText) {}

  cl::opt<std::string> against{
      "against", in, cl::value_desc("K.mlir"),
      cl::desc("For cta code: the kernel whose results it should give")};
  cl::opt<uint64_t> seed{"seed", in, cl::value_desc("N"),
                         cl::desc("The seed of the first run; by default 0")};
  cl::opt<unsigned> runs{"runs", in, cl::init(2), cl::value_desc("N"),
                         cl::desc("How many seeds to try; by default 2")};
  cl::opt<std::string> tuning{"tuning", in, cl::value_desc("FILE"),
                              cl::desc(tuningHelp)};
  cl::opt<bool> explain{"explain", in, cl::desc(explainHelp)};
};
} // namespace

/// The code that `run` would launch, with the kernel file's locations.
static OwningOpRef<ModuleOp> lower(const Options &options,
                                   const Program &program,
                                   const interp::Arguments &arguments) {
  FailureOr<Compilation> compiled = options.compileFor(
      program, arguments, options.tuning, OutputKind::LocatedCta);
  if (failed(compiled))
    return {};
  if (options.explain)
    outs() << compiled->explanation;
  return parseSourceString<ModuleOp>(compiled->output,
                                     program.source->getKernel().getContext());
}

/// What a module's launch would refuse: tensors other than the code assumes.
static LogicalResult checkFacts(tile::KernelOp code, ArrayRef<tw_arg> args) {
  for (unsigned index : llvm::seq(code.getNumArguments())) {
    tile::ArgumentAttr argument = code.getArgument(index);
    if (!argument.isTensor())
      continue;
    tile::FactsAttr assumed = code.getFactsOf(index);
    TensorFacts given =
        jit::getFacts(args[index].as.tensor, argument.getExpectedAxis());
    if ((assumed.getContiguous() >= 0 &&
         assumed.getContiguous() != given.contiguousAxis) ||
        (assumed.getAligned() && !given.aligned) ||
        (assumed.getWholeRows() && !given.wholeRows))
      return fail(formatv("the cta code is for a tensor {0} with {1}, unlike "
                          "the one that was given",
                          argument.getName(), debugString(assumed)));
  }
  return success();
}

static LogicalResult runSeeds(const Options &options, tile::KernelOp code,
                              const interp::Arguments &inputs,
                              const Reference *reference) {
  int64_t blocks = cta::getSchedule(code).getClusterSize();
  if (options.sms != 0 && options.sms < blocks)
    return fail(formatv("--sms {0} is too few for a cluster of {1} blocks",
                        options.sms.getValue(), blocks));
  for (unsigned run : llvm::seq(options.runs.getValue())) {
    uint64_t seed = options.seed + run;
    int64_t clusters = options.sms != 0 ? options.sms / blocks
                                        : int64_t(seed % mostClusters + 1);
    FailureOr<interp::Arguments> results = orFail(inputs.clone());
    if (failed(results))
      return failure();
    outs().flush();
    if (failed(checker::run(code, *results, clusters, seed)) ||
        (reference && failed(reference->compare(
                          *results, "in the cta program",
                          run + 1 == options.runs ? outs() : llvm::nulls()))))
      return fail(formatv("the check failed; --seed {0} repeats it", seed));
  }
  outs() << "check: no race and no deadlock in " << options.runs
         << (options.runs == 1 ? " run" : " runs")
         << (reference ? "\n" : "; --against would compare the results too\n");
  return success();
}

/// The tile kernel that `code` is checked against.
static FailureOr<Program> loadOriginal(const Options &options,
                                       const Program &code) {
  FailureOr<Program> original =
      Program::load(options.against, options.definitions);
  if (failed(original))
    return failure();
  if (!haveSameSignature(*original->source, *code.source))
    return fail(options.path + " and " + options.against +
                " have different signatures");
  return original;
}

LogicalResult cli::checkCommand(ArrayRef<const char *> words) {
  Options options;
  if (failed(options.parse(words)))
    return failure();
  if (options.path.empty())
    return fail("check needs a kernel; see 'tilewright check --help'");
  if (options.runs == 0)
    return fail("--runs must be at least 1");
  bool hasOriginal = !options.against.empty();
  FailureOr<Program> program = Program::load(
      options.path, hasOriginal ? ArrayRef<std::string>() : options.definitions,
      /*takesCta=*/true);
  if (failed(program))
    return failure();
  if (program->module)
    return fail("check takes a kernel's .mlir file, but " + options.path +
                " is a module");
  tile::KernelOp kernel = program->source->getKernel(), code = kernel;
  bool isCta = contains<cta::RoleOp>(kernel);
  if (hasOriginal && !isCta)
    return fail("--against is for cta code, but " + options.path +
                " has no cta.role");
  if (isCta && !(options.target.empty() && options.tuning.empty()))
    return fail("--target and --tuning cannot change " + options.path +
                ", which is already cta code");
  FailureOr<Program> original;
  if (hasOriginal && failed(original = loadOriginal(options, *program)))
    return failure();
  if (hasOriginal)
    kernel = original->source->getKernel();

  std::vector<std::string> inputFiles;
  FailureOr<interp::Arguments> inputs =
      options.bind(*(hasOriginal ? original : program)->source, inputFiles);
  if (failed(inputs))
    return failure();
  OwningOpRef<ModuleOp> lowered;
  if (!isCta && !(lowered = lower(options, *program, *inputs)))
    return failure();
  if (lowered)
    code = *lowered->getOps<tile::KernelOp>().begin();
  if (failed(checker::validate(code)) ||
      (isCta && failed(checkFacts(code, imagineOnGpu(*inputs)))))
    return failure();
  if (isCta && !hasOriginal)
    return runSeeds(options, code, *inputs, nullptr);
  FailureOr<Reference> reference = Reference::compute(kernel, *inputs);
  if (failed(reference))
    return failure();
  return runSeeds(options, code, *inputs, &*reference);
}
