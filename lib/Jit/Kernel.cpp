//===- Kernel.cpp - A kernel that compiles when it is called --------------===//

#include "tilewright/Jit/Kernel.h"
#include "Cache.h"
#include "Tune.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Jit/Arguments.h"
#include "tilewright/Jit/Facts.h"
#include "tilewright/Support/ReplaceFile.h"

#include <list>
#include <shared_mutex>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;
using llvm::Expected;
using Fault = Report::Fault;

static LogicalResult fail(Report &report, Fault fault, const Twine &message) {
  report.fault = fault;
  report.message = StringRef(message.str()).rtrim();
  return failure();
}

template <typename T>
static FailureOr<T> orFail(Expected<T> value, Report &report, Fault fault) {
  if (!value)
    return fail(report, fault, toString(value.takeError()));
  return std::move(*value);
}

static LogicalResult check(tw_status status, Report &report) {
  if (status == TW_OK)
    return success();
  return fail(report,
              status == TW_INVALID_ARGUMENT ? Fault::Argument : Fault::Run,
              tw_last_error());
}

/// Devices stay open, since the driver may be gone when statics are destroyed.
static Expected<Gpu *> getGpu(int ordinal) {
  static std::mutex lock;
  static auto &opened = *new std::map<int, std::unique_ptr<Gpu>>;
  std::lock_guard guard(lock);
  std::unique_ptr<Gpu> &gpu = opened[ordinal];
  if (!gpu)
    if (llvm::Error error = Gpu::open(ordinal).moveInto(gpu))
      return error;
  return gpu.get();
}

namespace {
/// The code for one device and one set of facts.
struct Code {
  Gpu *gpu;
  LoadedKernel kernel;
  bool mayNeedWorkspace;
};

/// A device, and then each tensor's facts.
using Key = SmallVector<int16_t, 16>;
} // namespace

class Kernel::State {
public:
  LogicalResult open(StringRef name, StringRef bytes, Report &report);
  void interpret(ArrayRef<tw_arg> args, Report &report);
  void launch(ArrayRef<tw_arg> args, const Placement &placement,
              Report &report);
  FailureOr<std::vector<Trial>> tune(ArrayRef<tw_arg> args,
                                     const Placement &placement,
                                     const TuneOptions &how, Report &report);
  /// These two need `sourceLock`.
  CompileOptions getCompileOptions(StringRef target) const;
  FailureOr<Compilation> compile(const CompileOptions &how, Report &report);

  KernelOptions options;
  std::string said;
  llvm::raw_string_ostream diagnostics{said};
  /// MLIR's context serves one thread at a time.
  std::mutex sourceLock;
  std::unique_ptr<KernelSource> source;
  /// The module that was opened, or else one that has only the signature.
  std::optional<Module> module;
  bool isCompiled = false;

private:
  std::optional<Key> getKey(ArrayRef<tw_arg> args, int device) const;
  FailureOr<Module> compileOrRecall(ArrayRef<tw_arg> args, const Gpu &gpu,
                                    Report &report);
  const Code *find(const Key &key);
  const Code *load(const Key &key, ArrayRef<tw_arg> args, Report &report);

  /// By argument: its rank, and the axis that is expected to be contiguous.
  SmallVector<std::pair<int, int>> axes;
  std::shared_mutex codeLock;
  /// Code stays loaded when tuning replaces it, since a graph may hold it.
  std::list<Code> everLoaded;
  std::map<Key, const Code *> loaded;
  std::vector<TunedChoice> tuned;
};

CompileOptions Kernel::State::getCompileOptions(StringRef target) const {
  CompileOptions how;
  how.target = chooseTargets(options.target, target);
  how.variants = options.variants ? options.variants : how.variants;
  how.tuned = tuned;
  return how;
}

LogicalResult Kernel::State::open(StringRef name, StringRef bytes,
                                  Report &report) {
  FailureOr<Settings> settings =
      orFail(parseSettings(options.definitions), report, Fault::Compile);
  if (failed(settings))
    return failure();
  isCompiled = Module::isOne(name, bytes);
  if (isCompiled) {
    if (!settings->empty() || !options.target.empty() || options.variants != 0)
      return fail(report, Fault::Compile,
                  name + " is already compiled, so it takes no settings");
    module = orFail(Module::open(name, bytes), report, Fault::Compile);
    if (!module)
      return failure();
  }
  source = isCompiled
               ? module->parseSource(diagnostics)
               : KernelSource::parse(name, bytes, *settings, diagnostics);
  if (!source)
    return fail(report, Fault::Compile, said);
  tile::KernelOp kernel = source->getKernel();
  if (!isCompiled &&
      findTargets(*source,
                  chooseTargets(options.target, CompileOptions().target))
          .empty())
    return fail(report, Fault::Compile, said);
  for (auto argument : kernel.getSignature().getAsRange<tile::ArgumentAttr>())
    axes.emplace_back(argument.getRank(), argument.getExpectedAxis());
  if (isCompiled)
    return success();
  if (llvm::Error error =
          readTuning(options.tuningPath, *source).moveInto(tuned))
    return fail(report, Fault::Compile, toString(std::move(error)));
  report.warnings = std::exchange(said, {});
  module = orFail(Module::open(name, describeSignature(*source)), report,
                  Fault::Compile);
  return success(module.has_value());
}

void Kernel::State::interpret(ArrayRef<tw_arg> args, Report &report) {
  int64_t dims[TW_MAX_DIMS];
  if (failed(
          check(tw_module_bind(module->get(), args.data(), args.size(), dims),
                report)))
    return;
  std::lock_guard guard(sourceLock);
  tile::KernelOp kernel = source->getKernel();
  FailureOr<interp::Arguments> arguments =
      orFail(borrow(kernel, args, ArrayRef(dims, kernel.getDims().size())),
             report, Fault::Run);
  llvm::raw_string_ostream prints(report.printed);
  if (succeeded(arguments) &&
      failed(interp::run(kernel, *arguments, interp::Fp8Sums::InF32, prints)))
    (void)fail(report, Fault::Run, std::exchange(said, {}));
}

FailureOr<Compilation> Kernel::State::compile(const CompileOptions &how,
                                              Report &report) {
  FailureOr<Compilation> compiled = tilewright::compile(*source, how);
  if (failed(compiled))
    return fail(report, Fault::Compile, std::exchange(said, {}));
  report.warnings += std::exchange(said, {});
  return compiled;
}

FailureOr<Module> Kernel::State::compileOrRecall(ArrayRef<tw_arg> args,
                                                 const Gpu &gpu,
                                                 Report &report) {
  tile::KernelOp kernel = source->getKernel();
  CompileOptions how = getCompileOptions(gpu.getTarget().name);
  how.facts = getFacts(kernel, args);
  bool usesCache = !options.cacheFolder.empty();
  CacheEntry entry(options.cacheFolder, *source, how);
  if (std::optional<Module> cached = usesCache ? entry.read() : std::nullopt)
    return std::move(*cached);
  FailureOr<Compilation> compiled = compile(how, report);
  if (failed(compiled))
    return failure();
  if (std::error_code error =
          usesCache ? entry.write(compiled->output) : std::error_code())
    report.warnings += llvm::formatv("cannot write to the cache in {0}: {1}\n",
                                     options.cacheFolder, error.message());
  return orFail(Module::open(kernel.getSymName(), compiled->output), report,
                Fault::Compile);
}

/// None if `args` is too far from the signature to have facts.
std::optional<Key> Kernel::State::getKey(ArrayRef<tw_arg> args,
                                         int device) const {
  if (args.size() != axes.size())
    return std::nullopt;
  Key key = {int16_t(device)};
  for (auto [arg, declared] : llvm::zip(args, axes)) {
    auto [rank, expected] = declared;
    if (rank == 0 || isCompiled)
      continue;
    if (arg.kind != TW_ARG_TENSOR || arg.as.tensor.rank != rank)
      return std::nullopt;
    TensorFacts facts = getFacts(arg.as.tensor, expected);
    key.push_back(int16_t(facts.contiguousAxis * 4 + int(facts.aligned) * 2 +
                          int(facts.wholeRows)));
  }
  return key;
}

const Code *Kernel::State::find(const Key &key) {
  std::shared_lock guard(codeLock);
  auto found = loaded.find(key);
  return found == loaded.end() ? nullptr : found->second;
}

const Code *Kernel::State::load(const Key &key, ArrayRef<tw_arg> args,
                                Report &report) {
  std::lock_guard guard(sourceLock);
  if (const Code *code = find(key))
    return code;
  FailureOr<Gpu *> gpu = orFail(getGpu(key[0]), report, Fault::Run);
  FailureOr<Module> made;
  if (failed(gpu) ||
      (!isCompiled && failed(made = compileOrRecall(args, **gpu, report))))
    return nullptr;
  const Module &chosen = isCompiled ? *module : *made;
  FailureOr<LoadedKernel> kernel =
      orFail(chosen.load(key[0]), report, Fault::Run);
  if (failed(kernel))
    return nullptr;
  bool mayNeedWorkspace = llvm::any_of(
      *chosen.getManifest().getArray("variants"), [](const auto &variant) {
        return variant.getAsObject()->get("workspace");
      });
  std::unique_lock writing(codeLock);
  everLoaded.push_back({*gpu, std::move(*kernel), mayNeedWorkspace});
  return loaded[key] = &everLoaded.back();
}

static llvm::Error launchWithWorkspace(const Code &code, ArrayRef<tw_arg> args,
                                       tw_launch_options options,
                                       Report &report) {
  auto scope = GpuScope::enter(*code.gpu);
  if (!scope)
    return scope.takeError();
  return (*scope)->withScratch(
      options.workspace_bytes, options.stream, [&](void *workspace) {
        options.workspace = workspace;
        (void)check(tw_kernel_launch(code.kernel.get(), args.data(),
                                     args.size(), &options),
                    report);
      });
}

void Kernel::State::launch(ArrayRef<tw_arg> args, const Placement &placement,
                           Report &report) {
  std::optional<Key> key = getKey(args, placement.device);
  const Code *code = key ? find(*key) : nullptr;
  // Arguments with no key fail this check, which is cheaper than compiling.
  if (!code &&
      succeeded(check(
          tw_module_bind(module->get(), args.data(), args.size(), nullptr),
          report)) &&
      key)
    code = load(*key, args, report);
  if (!code)
    return;

  tw_launch_options how = {sizeof how, placement.smBudget, placement.stream,
                           nullptr, 0};
  tw_launch_plan plan = {sizeof plan, 0, 0, 0, 0};
  if (code->mayNeedWorkspace &&
      failed(check(tw_kernel_plan(code->kernel.get(), args.data(), args.size(),
                                  &how, &plan),
                   report)))
    return;
  how.workspace_bytes = plan.workspace_bytes;
  if (how.workspace_bytes == 0)
    (void)check(
        tw_kernel_launch(code->kernel.get(), args.data(), args.size(), &how),
        report);
  else if (llvm::Error error = launchWithWorkspace(*code, args, how, report))
    (void)fail(report, Fault::Run, toString(std::move(error)));
}

/// `asked`, and only its own size for each other dimension.
static Expected<SizeRanges> completeRanges(tile::KernelOp kernel,
                                           ArrayRef<int64_t> dims,
                                           SizeRanges asked) {
  SizeRanges ranges;
  for (auto [dim, size] : llvm::enumerate(dims)) {
    std::string name = kernel.getDimName(dim).str();
    auto given = asked.extract(name);
    auto [least, most] = given ? given.mapped() : std::pair(size, size);
    if (least < 0 || size < least || size > most)
      return llvm::createStringError(
          llvm::formatv("the sizes for {0}, {1} to {2}, must be 0 or more and "
                        "include its own, {3}",
                        name, least, most, size));
    ranges[name] = {least, most};
  }
  if (!asked.empty())
    return llvm::createStringError("the kernel has no dimension '" +
                                   asked.begin()->first + "'");
  return ranges;
}

FailureOr<std::vector<Trial>> Kernel::State::tune(ArrayRef<tw_arg> args,
                                                  const Placement &placement,
                                                  const TuneOptions &how,
                                                  Report &report) {
  if (isCompiled)
    return fail(report, Fault::Compile,
                "a module is already compiled; tune its .mlir file");
  if (isSpecialFile(options.tuningPath))
    return fail(report, Fault::Argument,
                "cannot save to " + options.tuningPath +
                    ", which is not a regular file");
  if (how.candidates == 0 || how.repeats == 0)
    return fail(report, Fault::Argument,
                "candidates and repeats must be 1 or more");
  SmallVector<int64_t> dims(TW_MAX_DIMS);
  if (failed(check(
          tw_module_bind(module->get(), args.data(), args.size(), dims.data()),
          report)))
    return failure();
  if (placement.device < 0)
    return fail(report, Fault::Argument, "tuning needs tensors on a GPU");
  std::lock_guard guard(sourceLock);
  tile::KernelOp kernel = source->getKernel();
  dims.truncate(kernel.getDims().size());
  FailureOr<SizeRanges> sizes =
      orFail(completeRanges(kernel, dims, how.sizes), report, Fault::Argument);
  if (failed(sizes))
    return failure();
  FailureOr<Gpu *> gpu = orFail(getGpu(placement.device), report, Fault::Run);
  if (failed(gpu))
    return failure();
  auto scope = orFail(GpuScope::enter(**gpu), report, Fault::Run);
  if (failed(scope))
    return failure();

  SmallVector<const Target *> targets =
      findTargets(*source, getCompileOptions((*gpu)->getTarget().name).target);
  if (targets.size() != 1)
    return fail(report, Fault::Argument, "tuning takes one target at a time");
  const Target &target = *targets[0];
  Problem problem = Problem::of(kernel, dims);
  problem.smBudget = placement.smBudget;
  Facts facts = getFacts(kernel, args);
  Testbed testbed(**scope, kernel, args, placement.smBudget);
  FailureOr<std::vector<Trial>> trials =
      orFail(jit::tune(*source, facts, problem, target, placement.device,
                       testbed, how),
             report, Fault::Run);
  if (failed(trials))
    return failure();

  const Trial &best = trials->front();
  TunedChoice result = {target.name.str(), facts, *sizes, best.choice};
  llvm::erase_if(tuned, [&](const TunedChoice &old) {
    return std::tie(old.target, old.facts, old.sizes) ==
           std::tie(result.target, result.facts, result.sizes);
  });
  tuned.insert(tuned.begin(), result);
  std::unique_lock writing(codeLock);
  loaded.clear();
  if (options.tuningPath.empty())
    return trials;
  if (llvm::Error error = saveTuning(options.tuningPath, *source, result,
                                     (*gpu)->getName(), best.microseconds))
    return fail(report, Fault::Run,
                toString(std::move(error)) +
                    "; the best setting was: " + spellChoice(best.choice));
  return trials;
}

Kernel::Kernel(std::unique_ptr<State> state) : state(std::move(state)) {}
Kernel::~Kernel() = default;

std::unique_ptr<Kernel> Kernel::open(const std::string &name,
                                     const std::string &bytes,
                                     const KernelOptions &options,
                                     Report &report) {
  auto state = std::make_unique<State>();
  state->options = options;
  if (failed(state->open(name, bytes, report)))
    return nullptr;
  return std::unique_ptr<Kernel>(new Kernel(std::move(state)));
}

std::string Kernel::getManifest() const {
  return tw_module_manifest(state->module->get(), nullptr);
}

const Settings &Kernel::getParameters() const {
  return state->source->getParameters();
}

void Kernel::run(const tw_arg *args, size_t count, const Placement &placement,
                 Report &report) {
  if (placement.device < 0)
    state->interpret(ArrayRef(args, count), report);
  else
    state->launch(ArrayRef(args, count), placement, report);
}

std::vector<Trial> Kernel::tune(const tw_arg *args, size_t count,
                                const Placement &placement,
                                const TuneOptions &options, Report &report) {
  return state->tune(ArrayRef(args, count), placement, options, report)
      .value_or(std::vector<Trial>());
}

std::pair<std::string, std::string> Kernel::compile(Report &report) {
  if (state->isCompiled) {
    (void)fail(report, Fault::Compile,
               "a module is already compiled; load its .mlir file");
    return {};
  }
  std::lock_guard guard(state->sourceLock);
  FailureOr<Compilation> compiled =
      state->compile(state->getCompileOptions(CompileOptions().target), report);
  if (failed(compiled))
    return {};
  return {std::move(compiled->output), std::move(compiled->explanation)};
}
