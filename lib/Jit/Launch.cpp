//===- Launch.cpp - From a call's tensors to code, and to a launch --------===//

#include "tilewright/Jit/Kernel.h"
#include "tilewright/Support/Locks.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;

Kernel::Code::~Code() {
  // Any other context may be gone by now, and has then taken its code along.
  if (isInPrimaryContext)
    gpu->retire(std::move(kernel));
  std::ignore = kernel.release();
}

Kernel::CodeRef Kernel::find(const Key &key) const {
  auto guard = lockTables();
  auto found = loaded.find(key);
  return found == loaded.end() ? nullptr : found->second;
}

static bool shareABase(Args args) {
  for (auto [i, arg] : llvm::enumerate(args))
    for (const tw_arg &other : args.take_front(i))
      if (arg.kind == TW_ARG_TENSOR && other.kind == TW_ARG_TENSOR &&
          arg.as.tensor.data == other.as.tensor.data)
        return true;
  return false;
}

Expected<Kernel::CodeRef> Kernel::getCode(Args args, const Placement &placement,
                                          Report &report) {
  Gpu *gpu = TAKE(Gpu::get(placement.device));
  uint64_t space = TAKE(gpu->locate(placement.stream)).codeSpace;
  Key key = {placement.device, int64_t(space)};
  // The compiler that made a module may have known less about aliasing.
  if (compiled ? shareABase(args) : !facts->summarize(args, key))
    TAKE(bind(args));
  if (CodeRef code = find(key))
    return code;

  TAKE(bind(args));
  // Waiting for the device would spoil a capture.
  if (!TAKE(Gpu::findCapture(placement.stream)))
    TRY(gpu->unloadRetired());
  auto delay = delayFork();
  std::lock_guard alone(loading);
  if (CodeRef code = find(key))
    return code;
  auto load = [&](std::optional<Args> only) -> Expected<CodeRef> {
    std::optional<Module> made;
    if (!compiled)
      made = TAKE(compileOrRecall(
          TAKE(specialize(gpu, only, placement.smBudget, options.isForOneCall)),
          report));
    const Module &module = compiled ? *compiled : *made;
    auto scope = TAKE(GpuScope::enter(*gpu, placement.stream));
    LoadedKernel kernel =
        TAKE(module.load(space == 0 ? gpu->getOrdinal() : TW_CURRENT_CONTEXT,
                         report.explanation));
    bool mayNeedWorkspace =
        llvm::any_of(module.getVariants(), [](const auto &variant) {
          return variant.getAsObject()->get("workspace");
        });
    CodeRef code(
        new Code{gpu, space == 0, mayNeedWorkspace, std::move(kernel)});
    auto guard = lockTables();
    return loaded[key] = code;
  };
  // A module for any tensors ends in a variant that needs only the oldest
  // driver.
  Expected<CodeRef> code = load(args);
  if (code || compiled)
    return code;
  return llvm::handleExpected(
      std::move(code), [&] { return load(std::nullopt); },
      [](std::unique_ptr<llvm::StringError> error) {
        return error->convertToErrorCode() == noVariant
                   ? Error::success()
                   : Error(std::move(error));
      });
}

static tw_launch_options getOptions(const Placement &placement) {
  return {sizeof(tw_launch_options), placement.smBudget, placement.stream,
          nullptr, 0};
}

Expected<tw_launch_plan> Kernel::plan(Args args, const Placement &placement,
                                      Report &report) {
  if (placement.device < 0)
    return fail("a plan needs tensors on a GPU", badArgument);
  CodeRef code = TAKE(getCode(args, placement, report));
  return makePlan(code->kernel.get(), args, getOptions(placement));
}

Error Kernel::run(Args args, const Placement &placement, Report &report) {
  if (placement.device < 0)
    return interpret(args, placement, report);
  CodeRef code = TAKE(getCode(args, placement, report));
  if (void *graph = TAKE(Gpu::findCapture(placement.stream)))
    TRY(Gpu::attach(graph, code));
  tw_launch_options how = getOptions(placement);
  if (code->mayNeedWorkspace)
    how.workspace_bytes =
        TAKE(makePlan(code->kernel.get(), args, how)).workspace_bytes;
  auto launch = [&](void *workspace) {
    how.workspace = workspace;
    return toError(
        tw_kernel_launch(code->kernel.get(), args.data(), args.size(), &how));
  };
  if (how.workspace_bytes == 0)
    return launch(nullptr);
  auto scope = TAKE(GpuScope::enter(*code->gpu, placement.stream));
  return scope->withScratch(how.workspace_bytes, launch);
}
