//===- Launch.cpp - From a call's tensors to code, and to a launch --------===//

#include "Cache.h"
#include "Outline.h"
#include "tilewright/Jit/Kernel.h"
#include "tilewright/Support/Locks.h"

extern "C" {
#include "runtime/src/internal.h"
}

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

Expected<Kernel::CodeRef> Kernel::load(Gpu &gpu, uint64_t space,
                                       std::optional<Args> args,
                                       const Placement &placement,
                                       Report &report) {
  CompileOptions how;
  std::optional<Module> made;
  if (!compiled) {
    how =
        TAKE(specialize(&gpu, args, placement.smBudget, options.isForOneCall));
    how.isOutline = !options.isForOneCall;
    // These are not embedded, and no call waits for another's.
    if (how.isOutline && options.variants == 0)
      how.variants *= 2;
    made = TAKE(
        CacheEntry(options.cacheFolder, *source, how)
            .recall([&] { return compile(how, report); }, report.warnings));
  }
  const Module &module = compiled ? *compiled : *made;
  auto scope = TAKE(GpuScope::enter(gpu, placement.stream));
  LoadedKernel kernel = TAKE(module.load(
      space == 0 ? gpu.getOrdinal() : TW_CURRENT_CONTEXT, report.explanation));
  bool mayNeedWorkspace =
      llvm::any_of(module.getVariants(), [](const auto &variant) {
        return variant.getAsObject()->get("workspace");
      });
  std::shared_ptr<Outline> outline;
  if (made && Outline::isOne(*made)) {
    // The background may still be at work when this kernel ends.
    std::shared_ptr<SourceCopy> own = borrowSource();
    outline = std::make_shared<Outline>(
        std::move(*made),
        std::shared_ptr<const KernelSource>(own, own->source.get()),
        std::move(how), options.cacheFolder);
  }
  return CodeRef(new Code{&gpu, space == 0, mayNeedWorkspace, std::move(kernel),
                          std::move(outline)});
}

Expected<Kernel::CodeRef> Kernel::getCode(Args args, const Placement &placement,
                                          Report &report) {
  Gpu *gpu = TAKE(Gpu::get(placement.device));
  uint64_t space = TAKE(gpu->locate(placement.stream)).codeSpace;
  Key key = {placement.device, int64_t(space)};
  // This is for modules of 0.1, which may lack `apart_from`.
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
  auto keep = [&](std::optional<Args> only) -> Expected<CodeRef> {
    CodeRef code = TAKE(load(*gpu, space, only, placement, report));
    auto guard = lockTables();
    return loaded[key] = code;
  };
  // A module for any tensors ends in a variant that needs only the oldest
  // driver.
  Expected<CodeRef> code = keep(args);
  if (code || compiled)
    return code;
  return llvm::handleExpected(
      std::move(code), [&] { return keep(std::nullopt); },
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

Error Kernel::call(const Code &code, Args args, const tw_launch_options &how,
                   Report &report, function_ref<tw_status()> runtime) const {
  tw_status status = runtime();
  if (status != TW_UNSUPPORTED || !code.outline)
    return toError(status);
  int variant = -1;
  TRY(twi_find_pending(code.kernel.get(), args.data(), args.size(), &how,
                       &variant));
  if (variant >= 0) {
    auto delay = delayFork();
    const Module *part = TAKE(code.outline->getPart(variant, report.warnings));
    TRY(twi_supply(code.kernel.get(), variant, part->get()));
    code.outline->compileRest(options.backgroundThreads);
  }
  return toError(runtime());
}

Expected<tw_launch_plan> Kernel::plan(const Code &code, Args args,
                                      const tw_launch_options &how,
                                      Report &report) const {
  tw_launch_plan made = {sizeof made, 0, 0, 0, 0};
  TRY(call(code, args, how, report, [&] {
    return tw_kernel_plan(code.kernel.get(), args.data(), args.size(), &how,
                          &made);
  }));
  return made;
}

Expected<tw_launch_plan> Kernel::plan(Args args, const Placement &placement,
                                      Report &report) {
  if (placement.device < 0)
    return fail("a plan needs tensors on a GPU", badArgument);
  CodeRef code = TAKE(getCode(args, placement, report));
  return plan(*code, args, getOptions(placement), report);
}

Error Kernel::run(Args args, const Placement &placement, Report &report) {
  if (placement.device < 0)
    return interpret(args, placement, report);
  CodeRef code = TAKE(getCode(args, placement, report));
  if (void *graph = TAKE(Gpu::findCapture(placement.stream)))
    TRY(Gpu::attach(graph, code));
  tw_launch_options how = getOptions(placement);
  if (code->mayNeedWorkspace)
    how.workspace_bytes = TAKE(plan(*code, args, how, report)).workspace_bytes;
  auto launch = [&](void *workspace) {
    how.workspace = workspace;
    return call(*code, args, how, report, [&] {
      return tw_kernel_launch(code->kernel.get(), args.data(), args.size(),
                              &how);
    });
  };
  if (how.workspace_bytes == 0)
    return launch(nullptr);
  auto scope = TAKE(GpuScope::enter(*code->gpu, placement.stream));
  return scope->withScratch(how.workspace_bytes, launch);
}
