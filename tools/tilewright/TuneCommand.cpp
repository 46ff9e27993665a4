//===- TuneCommand.cpp - tilewright tune ----------------------------------===//

#include "Call.h"

using namespace tilewright;
using namespace tilewright::cli;

static constexpr StringLiteral helpText = R"(
An ARG is as for 'tilewright run'. The best setting is added to the results,
where 'tilewright compile', 'tilewright run' and Python's load find it.

Examples:
  tilewright tune kernels/gemm.mlir --random M=64,N=4096,K=4096 alpha=1 beta=0
  tilewright tune kernels/int_matmul.mlir --random M=16,N=4096,K=4096 \
      --sizes M=1:16 --only 'BN=64|128' --only schedule.split=1
)";

namespace {
struct Options : LaunchOptions {
  Options()
      : LaunchOptions("tune", "Find a kernel's quickest setting on the GPU",
                      helpText, "a kernel file") {}

  cl::list<std::string> only{
      "only", in, cl::value_desc("NAME=A|B"),
      cl::desc("Try only these values of a choice; may be repeated")};
  cl::list<std::string> sizes{
      "sizes", in, cl::value_desc("DIM=LEAST:MOST"), cl::CommaSeparated,
      cl::desc("Use the result for this range of a dimension")};
  cl::opt<unsigned> candidates{
      "candidates", in, cl::value_desc("N"),
      cl::init(jit::TuneOptions().candidates),
      cl::desc("How many of the cost model's best settings to try")};
  cl::opt<unsigned> warmup{"warmup", in, cl::value_desc("N"),
                           cl::init(jit::TuneOptions().warmup),
                           cl::desc("Rounds to run before timing")};
  cl::opt<unsigned> repeats{"repeats", in, cl::value_desc("N"),
                            cl::init(jit::TuneOptions().repeats),
                            cl::desc("Rounds to time; the median counts")};
};
} // namespace

static std::string describe(const jit::Trial &trial) {
  std::string choice = spellChoice(trial.choice);
  if (!trial.fault.empty())
    return choice + ": passed over: " + trial.fault;
  return formatv("{0}: {1:f1} µs", choice, trial.microseconds);
}

static Error readFilter(const Options &options, const KernelSource &source,
                        jit::TuneOptions &how) {
  std::multimap<std::string, std::string> allowed;
  for (StringRef rule : options.only) {
    auto [name, values] = rule.split('=');
    if (values.empty() || !(source.getChoices().count(name.str()) ||
                            llvm::is_contained(jit::tunedScheduleKeys, name)))
      return fail(formatv("--only takes NAME=A|B, where NAME is an open "
                          "#tile.any_of or one of {0}, not '{1}'",
                          llvm::iterator_range(jit::tunedScheduleKeys), rule));
    allowed.emplace(name, values);
  }
  how.filter = [allowed](const Settings &values) {
    return llvm::all_of(allowed, [&](const auto &rule) {
      return llvm::is_contained(llvm::split(rule.second, '|'),
                                values.at(rule.first));
    });
  };
  return Error::success();
}

static Expected<jit::TuneOptions> readOptions(const Options &options,
                                              const KernelSource &source) {
  jit::TuneOptions how;
  how.candidates = options.candidates;
  how.warmup = options.warmup;
  how.repeats = options.repeats;
  how.sizes = TAKE(parseSizes(options.sizes));
  how.progress = [](const jit::Trial &trial, size_t number, size_t count) {
    outs() << formatv("[{0}/{1}] {2}\n", number, count, describe(trial));
    outs().flush();
    return true;
  };
  TRY(readFilter(options, source, how));
  return how;
}

Error cli::tuneCommand(ArrayRef<const char *> words) {
  Options options;
  TRY(options.parse(words));
  Call call;
  TRY(call.open(options, options.path, {options.definitions},
                /*addsResults=*/true));
  if (call.kernel->getModule())
    return fail(options.path + " is already compiled; give a .mlir file");
  jit::TuneOptions how = TAKE(readOptions(options, call.kernel->getSource()));
  TRY(call.bind(options));
  if (call.tuningPath.empty())
    return fail("TILEWRIGHT_TUNING is empty, so tune needs --tuning FILE");
  bool present = false;
  Gpu *gpu = TAKE(restate(Gpu::getFirst(present), "tune needs a GPU: "));
  TRY(call.moveTo(*gpu));
  outs() << "device: cuda (" << gpu->getName() << ")\n";
  std::vector<jit::Trial> trials =
      TAKE(call.kernel->tune(call.args, call.placement, how));
  outs() << "best: " << describe(trials[0]) << "\nwrote " << call.tuningPath
         << '\n';
  return Error::success();
}
