//===- CheckCommand.cpp - tilewright check --------------------------------===//

#include "Call.h"
#include "Reference.h"
#include "tilewright/Checker/Checker.h"
#include "tilewright/IR/Cta.h"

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
                      helpText, "a kernel") {}

  cl::opt<std::string> against{
      "against", in, cl::value_desc("K.mlir"),
      cl::desc("For cta code: the kernel whose results it should give")};
  cl::opt<uint64_t> seed{"seed", in, cl::value_desc("N"),
                         cl::desc("The seed of the first run; by default 0")};
  cl::opt<unsigned> runs{"runs", in, cl::init(2), cl::value_desc("N"),
                         cl::desc("How many seeds to try; by default 2")};
  cl::opt<bool> explain{"explain", in, cl::desc(explainHelp)};
};
} // namespace

/// What a module's launch would refuse: tensors other than the code assumes.
static Error checkFacts(tile::KernelOp code, ArrayRef<tw_arg> args) {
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
  return Error::success();
}

static Error runSeeds(const Options &options, tile::KernelOp code,
                      const interp::Arguments &inputs, Reference *reference) {
  int64_t blocks = cta::getSchedule(code).getClusterSize();
  if (options.sms != 0 && options.sms < blocks)
    return fail(formatv("--sms {0} is too few for a cluster of {1} blocks",
                        options.sms.getValue(), blocks));
  for (unsigned run : llvm::seq(options.runs.getValue())) {
    uint64_t seed = options.seed + run;
    int64_t clusters = options.sms != 0 ? options.sms / blocks
                                        : int64_t(seed % mostClusters + 1);
    interp::Arguments results = TAKE(inputs.clone());
    outs().flush();
    Error fault = toError(checker::run(code, results, clusters, seed));
    if (!fault && reference)
      fault =
          reference->compare(results, "in the cta program",
                             run + 1 == options.runs ? outs() : llvm::nulls());
    if (fault)
      return joinErrors(
          std::move(fault),
          fail(formatv("the check failed; --seed {0} repeats it", seed)));
  }
  outs() << "check: no race and no deadlock in " << options.runs
         << (options.runs == 1 ? " run" : " runs")
         << (reference ? "\n" : "; --against would compare the results too\n");
  return Error::success();
}

Error cli::checkCommand(ArrayRef<const char *> words) {
  Options options;
  TRY(options.parse(words));
  if (options.runs == 0)
    return fail("--runs must be at least 1");
  bool hasOriginal = !options.against.empty();
  jit::KernelOptions how = {options.definitions};
  how.definitions.resize(hasOriginal ? 0 : how.definitions.size());
  how.takesCta = true;
  Call given, original;
  TRY(given.open(options, options.path, how));
  if (given.kernel->getModule())
    return fail("check takes a kernel's .mlir file, but " + options.path +
                " is a module");
  tile::KernelOp code = given.op;
  bool isCta = given.kernel->getSource().isCta();
  if (hasOriginal && !isCta)
    return fail("--against is for cta code, but " + options.path +
                " has no cta.role");
  if (isCta && !(options.targets.empty() && options.tuning.empty()))
    return fail("--target and --tuning cannot change " + options.path +
                ", which is already cta code");
  if (hasOriginal)
    TRY(original.open(options, options.against, {options.definitions}));
  Call &call = hasOriginal ? original : given;
  if (!haveSameSignature(call.kernel->getSource(), given.kernel->getSource()))
    return fail(options.path + " and " + options.against +
                " have different signatures");
  TRY(call.bind(options));

  // This is the code that `run` would launch, with the kernel file's locations.
  OwningOpRef<ModuleOp> lowered;
  if (!isCta) {
    std::string text =
        TAKE(call.compile(OutputKind::LocatedCta, options.explain));
    lowered = parseSourceString<ModuleOp>(text, code.getContext());
    TRY(success(bool(lowered)));
    code = *lowered->getOps<tile::KernelOp>().begin();
  }
  TRY(checker::validate(code));
  if (isCta)
    TRY(checkFacts(code, call.args));
  if (isCta && !hasOriginal)
    return runSeeds(options, code, call.arguments, nullptr);
  Reference reference = TAKE(Reference::compute(call.op, call.arguments));
  return runSeeds(options, code, call.arguments, &reference);
}
