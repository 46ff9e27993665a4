//===- Kernel.cpp - Opening, compiling and interpreting a kernel ----------===//

#include "State.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Jit/Arguments.h"
#include "tilewright/Support/Locks.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;

LogicalResult Kernel::State::open(StringRef name, StringRef bytes,
                                  Report &report) {
  auto delay = delayFork();
  FailureOr<Settings> settings =
      orFail(parseSettings(options.definitions), report, Fault::Compile);
  if (failed(settings))
    return failure();
  if (Module::isOne(name, bytes)) {
    if (!settings->empty() || !options.target.empty() || options.variants != 0)
      return fail(report, Fault::Compile,
                  name + " is already compiled, so it takes no settings");
    if (!(compiled = orFail(Module::open(name, bytes), report, Fault::Compile)))
      return failure();
  }
  std::unique_ptr<KernelSource> &source = original.source;
  source = compiled ? compiled->parseSource(original.diagnostics)
                    : KernelSource::parse(name, bytes, *settings,
                                          original.diagnostics);
  if (!source ||
      (!compiled && findTargets(*source, getCompileOptions().target).empty()))
    return fail(report, Fault::Compile, original.said);
  if (!compiled &&
      failed(check(readTuning(options.tuningPath, *source).moveInto(tuned),
                   report, Fault::Compile)))
    return failure();
  report.warnings = original.takeSaid();
  facts.emplace(source->getKernel());
  signature = orFail(Module::describe(*source), report, Fault::Compile);
  return success(signature.has_value());
}

std::shared_ptr<Parsed> Kernel::State::borrowSource() {
  if (auto guard = lockTables(); spare.use_count() == 1)
    return spare;
  auto delay = delayFork();
  auto own = std::make_shared<Parsed>();
  own->source =
      original.source->with({}, own->diagnostics, /*shareContext=*/false);
  auto guard = lockTables();
  return spare = own;
}

CompileOptions Kernel::State::getCompileOptions(StringRef target) const {
  CompileOptions how;
  how.target =
      chooseTargets(options.target, target.empty() ? how.target : target);
  how.variants = options.variants ? options.variants : how.variants;
  auto guard = lockTables();
  how.tuned = tuned;
  return how;
}

FailureOr<Compilation>
Kernel::State::compile(Parsed &own, const CompileOptions &how, Report &report) {
  FailureOr<Compilation> made = tilewright::compile(*own.source, how);
  if (failed(made))
    return fail(report, Fault::Compile, own.takeSaid());
  report.warnings += own.takeSaid();
  report.explanation = std::move(made->explanation);
  return made;
}

LogicalResult Kernel::State::bind(ArrayRef<tw_arg> args, int64_t *dims,
                                  Report &report) const {
  return check(tw_module_bind(signature->get(), args.data(), args.size(), dims),
               report);
}

void Kernel::State::interpret(ArrayRef<tw_arg> args, const Placement &placement,
                              Report &report) {
  int64_t dims[TW_MAX_DIMS];
  if (failed(bind(args, dims, report)))
    return;
  std::shared_ptr<Parsed> own = borrowSource();
  tile::KernelOp kernel = own->source->getKernel();
  FailureOr<interp::Arguments> arguments =
      orFail(borrow(kernel, args, ArrayRef(dims, kernel.getDims().size())),
             report, Fault::Run);
  llvm::raw_string_ostream prints(report.printed);
  auto isStopped = [&] { return placement.isStopped && placement.isStopped(); };
  if (succeeded(arguments) &&
      failed(interp::run(kernel, *arguments, interp::Fp8Sums::InF32, prints,
                         isStopped)))
    (void)fail(report, Fault::Run, own->takeSaid());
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
  const Module &module = state->compiled ? *state->compiled : *state->signature;
  return tw_module_manifest(module.get(), nullptr);
}

const Settings &Kernel::getParameters() const {
  return state->original.source->getParameters();
}

void Kernel::complete(tw_arg *args, Report &report) const {
  SmallVector<int64_t, TW_MAX_DIMS> dims(TW_MAX_DIMS, -1);
  (void)check(state->signature->complete(args, dims.data(), nullptr), report,
              Fault::Argument);
}

std::string Kernel::compile(Report &report) {
  if (state->compiled) {
    (void)fail(report, Fault::Compile,
               "a module is already compiled; load its .mlir file");
    return {};
  }
  auto delay = delayFork();
  return state
      ->compile(*state->borrowSource(), state->getCompileOptions(), report)
      .value_or(Compilation())
      .output;
}
