//===- Launch.cpp - From a call's tensors to code, and to a launch --------===//

#include "Cache.h"
#include "State.h"
#include "tilewright/Support/Locks.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;

Code::~Code() {
  // Any other context may be gone by now, and has then taken its code along.
  if (isInPrimaryContext)
    gpu->retire(std::move(kernel));
  std::ignore = kernel.release();
}

FailureOr<Module> Kernel::State::compileOrRecall(ArrayRef<tw_arg> args,
                                                 const Placement &placement,
                                                 const Gpu &gpu,
                                                 bool forAllSizes,
                                                 Report &report) {
  std::shared_ptr<Parsed> own = borrowSource();
  tile::KernelOp kernel = own->source->getKernel();
  CompileOptions how = getCompileOptions(gpu.getTarget().name);
  if (!forAllSizes) {
    how.smBudget = placement.smBudget;
    (void)bind(args, how.dims.emplace(kernel.getDims().size()).data(), report);
  }
  facts->specialize(how, args);
  bool usesCache = !options.cacheFolder.empty() && forAllSizes;
  CacheEntry entry(options.cacheFolder, *own->source, how);
  if (std::optional<Module> cached = usesCache ? entry.read() : std::nullopt)
    return std::move(*cached);
  FailureOr<Compilation> made = compile(*own, how, report);
  if (failed(made))
    return failure();
  if (std::error_code error =
          usesCache ? entry.write(made->output) : std::error_code())
    report.warnings += llvm::formatv("cannot write to the cache in {0}: {1}\n",
                                     options.cacheFolder, error.message());
  return orFail(Module::open(kernel.getSymName(), made->output), report,
                Fault::Compile);
}

std::shared_ptr<const Code> Kernel::State::find(const Key &key) const {
  auto guard = lockTables();
  auto found = loaded.find(key);
  return found == loaded.end() ? nullptr : found->second;
}

std::shared_ptr<const Code> Kernel::State::load(const Key &key,
                                                ArrayRef<tw_arg> args,
                                                const Placement &placement,
                                                Gpu &gpu, Report &report) {
  auto delay = delayFork();
  std::lock_guard alone(loading);
  if (std::shared_ptr<const Code> code = find(key))
    return code;
  bool isInPrimaryContext = key[1] == 0;
  FailureOr<Module> made;
  auto attempt = [&](bool forAllSizes) -> FailureOr<LoadedKernel> {
    if (!compiled && failed(made = compileOrRecall(args, placement, gpu,
                                                   forAllSizes, report)))
      return failure();
    auto scope =
        orFail(GpuScope::enter(gpu, placement.stream), report, Fault::Run);
    if (failed(scope))
      return failure();
    return orFail(
        (compiled ? *compiled : *made)
            .load(isInPrimaryContext ? gpu.getOrdinal() : TW_CURRENT_CONTEXT,
                  report.explanation),
        report, Fault::Run);
  };
  FailureOr<LoadedKernel> kernel = attempt(!options.isForOneCall);
  // The one variant that these sizes would take may be too new for the driver.
  if (failed(kernel) && succeeded(made) && options.isForOneCall &&
      made->getManifest()
          .getArray("variants")
          ->back()
          .getAsObject()
          ->get("choice")) {
    report = {};
    kernel = attempt(/*forAllSizes=*/true);
  }
  if (failed(kernel))
    return nullptr;
  bool mayNeedWorkspace = llvm::any_of(
      *(compiled ? *compiled : *made).getManifest().getArray("variants"),
      [](const auto &variant) {
        return variant.getAsObject()->get("workspace");
      });
  std::shared_ptr<const Code> code(
      new Code{&gpu, isInPrimaryContext, mayNeedWorkspace, std::move(*kernel)});
  auto guard = lockTables();
  return loaded[key] = code;
}

static bool shareABase(ArrayRef<tw_arg> args) {
  for (auto [i, arg] : llvm::enumerate(args))
    for (const tw_arg &other : args.take_front(i))
      if (arg.kind == TW_ARG_TENSOR && other.kind == TW_ARG_TENSOR &&
          arg.as.tensor.data == other.as.tensor.data)
        return true;
  return false;
}

std::shared_ptr<const Code> Kernel::State::getCode(ArrayRef<tw_arg> args,
                                                   const Placement &placement,
                                                   Report &report) {
  Gpu *gpu = nullptr;
  Gpu::Context context = {};
  if (failed(check(Gpu::get(placement.device).moveInto(gpu), report)) ||
      failed(check(gpu->locate(placement.stream).moveInto(context), report)))
    return nullptr;
  Key key = {placement.device, int64_t(context.codeSpace)};
  // The compiler that made a module may have known less about aliasing.
  bool isPlausible = compiled ? !shareABase(args) : facts->summarize(args, key);
  if (std::shared_ptr<const Code> code = isPlausible ? find(key) : nullptr)
    return code;
  if (failed(bind(args, nullptr, report)))
    return nullptr;
  if (std::shared_ptr<const Code> code = find(key))
    return code;
  // Waiting for the device would spoil a capture.
  FailureOr<void *> graph =
      orFail(Gpu::findCapture(placement.stream), report, Fault::Run);
  if (failed(graph) || (!*graph && failed(check(gpu->unloadRetired(), report))))
    return nullptr;
  return load(key, args, placement, *gpu, report);
}

tw_launch_plan Kernel::plan(const tw_arg *args, size_t count,
                            const Placement &placement, Report &report) {
  tw_launch_options how = {sizeof how, placement.smBudget, placement.stream,
                           nullptr, 0};
  tw_launch_plan plan = {sizeof plan, 0, 0, 0, 0};
  if (placement.device < 0)
    (void)fail(report, Fault::Argument, "a plan needs tensors on a GPU");
  else if (auto code = state->getCode(ArrayRef(args, count), placement, report))
    (void)check(tw_kernel_plan(code->kernel.get(), args, count, &how, &plan),
                report);
  return plan;
}

void Kernel::run(const tw_arg *args, size_t count, const Placement &placement,
                 Report &report) {
  if (placement.device < 0)
    return state->interpret(ArrayRef(args, count), placement, report);
  std::shared_ptr<const Code> code =
      state->getCode(ArrayRef(args, count), placement, report);
  void *graph = nullptr;
  if (!code ||
      failed(
          check(Gpu::findCapture(placement.stream).moveInto(graph), report)) ||
      (graph && failed(check(Gpu::attach(graph, code), report))))
    return;

  tw_launch_options how = {sizeof how, placement.smBudget, placement.stream,
                           nullptr, 0};
  tw_launch_plan plan = {sizeof plan, 0, 0, 0, 0};
  if (code->mayNeedWorkspace &&
      failed(check(tw_kernel_plan(code->kernel.get(), args, count, &how, &plan),
                   report)))
    return;
  auto launch = [&](void *workspace) {
    how.workspace = workspace;
    how.workspace_bytes = plan.workspace_bytes;
    (void)check(tw_kernel_launch(code->kernel.get(), args, count, &how),
                report);
  };
  if (plan.workspace_bytes == 0)
    return launch(nullptr);
  auto scope = GpuScope::enter(*code->gpu, placement.stream);
  (void)check(scope ? (*scope)->withScratch(plan.workspace_bytes, launch)
                    : scope.takeError(),
              report);
}

void Stream::waitFor(void *other, Report &report) const {
  llvm::Expected<Gpu *> gpu = Gpu::get(device);
  (void)check(gpu ? (*gpu)->order(other, handle) : gpu.takeError(), report);
}

void Stream::synchronize(Report &report) const {
  llvm::Expected<Gpu *> gpu = Gpu::get(device);
  (void)check(gpu ? (*gpu)->synchronize(handle) : gpu.takeError(), report);
}

void *Stream::mark(Report &report) const {
  llvm::Expected<Gpu *> gpu = Gpu::get(device);
  return orFail(gpu ? (*gpu)->mark(handle) : gpu.takeError(), report,
                Fault::Run)
      .value_or(nullptr);
}

bool Stream::pass(void *mark) { return Gpu::pass(mark); }
