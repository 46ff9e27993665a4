//===- Build.cpp - From a recipe to a variant -----------------------------===//

#include "Variant.h"
#include "runtime/src/capacity.h"
#include "tilewright/Lowering/Interface.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>

using namespace mlir;
using namespace tilewright;

/// How many smaller choices may spill before the search for one is given up.
static constexpr int maxSpills = 6;

std::string tilewright::print(Operation *op, bool withLocations) {
  std::string text;
  llvm::raw_string_ostream out(text);
  op->print(out,
            OpPrintingFlags().assumeVerified().enableDebugInfo(withLocations));
  return text;
}

void tilewright::setFactsAndTarget(tile::KernelOp kernel, const Facts &facts,
                                   const Target &target) {
  MLIRContext *context = kernel.getContext();
  NamedAttrList list;
  for (const auto &[name, known] : facts)
    list.set(name, tile::FactsAttr::get(context, known.contiguousAxis,
                                        known.aligned, known.wholeRows));
  kernel.setFactsAttr(list.empty() ? nullptr : list.getDictionary(context));
  kernel->setAttr(Target::attrName, StringAttr::get(context, target.name));
}

static LogicalResult checkParameters(const Variant &variant) {
  auto parameters = variant.launch.getAs<ArrayAttr>("params");
  auto maps = llvm::count_if(
      parameters.getAsRange<DictionaryAttr>(), [](DictionaryAttr parameter) {
        return parameter.getAs<StringAttr>("kind") == "tensor_map";
      });
  if (maps > MAX_TENSOR_MAPS)
    return variant.getKernel().emitError()
           << "the kernel needs " << maps << " tensor maps, one for each "
           << "tensor and shape of tile that TMA moves; the limit is "
           << int(MAX_TENSOR_MAPS);
  if (parameters.size() > MAX_PARAMS)
    return variant.getKernel().emitError()
           << "the kernel needs " << parameters.size() << " parameters for its "
           << "pointers, strides, dimensions and scalars; the limit is "
           << int(MAX_PARAMS);
  return success();
}

/// An `occupancy` other than zero replaces the schedule's.
static LogicalResult lower(Variant &variant, int64_t occupancy, bool keepNvvm) {
  tile::KernelOp source = variant.source->getKernel();
  MLIRContext *context = source.getContext();
  const Target &target = *variant.recipe.target;
  variant.cta = ModuleOp::create(source.getLoc());
  variant.cta->push_back(source.clone());
  setFactsAndTarget(variant.getKernel(), variant.recipe.facts, target);
  variant.getKernel().walk([&](tile::GridOp grid) {
    auto schedule = tile::Schedule::of(grid.getScheduleAttr());
    if (variant.recipe.singleBlocks) {
      schedule.cluster.assign(grid.getSteps().size(), 1);
      schedule.split = 0;
    }
    if (occupancy)
      schedule.occupancy = occupancy;
    grid.setScheduleAttr(schedule.toAttribute(context));
  });
  PassManager toCta(context), toNvvm(context);
  addTileToCtaPasses(toCta);
  toNvvm.addPass(createLowerToNvvmPass());
  if (failed(toCta.run(*variant.cta)))
    return failure();

  OwningOpRef<ModuleOp> nvvm = variant.cta->clone();
  if (failed(toNvvm.run(*nvvm)))
    return failure();
  if (keepNvvm)
    variant.nvvm = print(*nvvm);
  Operation *module = &nvvm->getBody()->front();
  variant.launch = module->getAttrOfType<DictionaryAttr>(launchAttrName);
  if (failed(checkParameters(variant)))
    return failure();
  int version = findPtxVersion(module, target);
  if (contains<tile::PtxOp>(*variant.cta))
    version = std::max(version, target.inlinePtxVersion);
  FailureOr<std::string> ptx = emitPtx(module, target, version);
  if (failed(ptx))
    return failure();
  variant.ptx = std::move(*ptx);
  return success();
}

/// Only inline PTX should cause an error from ptxas, so the suspect is the op
/// that comes last in `ptx`.
static Location findSuspect(tile::KernelOp kernel, StringRef ptx) {
  Location suspect = kernel.getLoc();
  kernel.walk([&](tile::PtxOp op) {
    if (size_t at = ptx.rfind(getPtxMarker(op.getLoc()));
        at != StringRef::npos) {
      suspect = op.getLoc();
      ptx = ptx.drop_front(at);
    }
  });
  return suspect;
}

static std::unique_ptr<Variant> buildOnce(const KernelSource &source,
                                          const Recipe &recipe,
                                          int64_t occupancy, bool keepNvvm) {
  auto variant = std::make_unique<Variant>();
  variant->recipe = recipe;
  variant->source = source.with(recipe.choice, variant->diagnosticStream,
                                /*shareContext=*/false);
  if (!variant->source || failed(lower(*variant, occupancy, keepNvvm)))
    return variant;
  tile::KernelOp kernel = variant->source->getKernel();
  Verdict verdict = assemble(
      variant->ptx, *recipe.target,
      [&](StringRef ptx) { return findSuspect(kernel, ptx); },
      variant->assembly);
  variant->isAborted = verdict == Verdict::Aborted;
  if (verdict != Verdict::Accepted)
    return variant;
  // A print needs a stack, and says itself that it is slow.
  if (contains<tile::PrintOp>(kernel))
    variant->assembly.complaints.clear();
  variant->isValid = true;
  return variant;
}

/// Whether a few registers are all that keeps a second block off an SM.
static bool nearlyFitsTwice(const Variant &variant) {
  const Target &target = *variant.recipe.target;
  int64_t threads = 2 * variant.getNumber("threads");
  int64_t room = target.getRegistersAtLaunch(threads);
  return threads <= target.threadsPerSm &&
         variant.getNumber("shared_bytes") <= target.getSharedBytes(2) &&
         variant.assembly.registers > room &&
         variant.assembly.registers <= room + room / 4;
}

/// Corrects the trade of registers for blocks that ptxas makes by itself.
static std::unique_ptr<Variant> buildBest(const KernelSource &source,
                                          const Recipe &recipe, bool keepNvvm) {
  std::unique_ptr<Variant> variant = buildOnce(source, recipe, 0, keepNvvm);
  if (!variant->isValid)
    return variant;
  int64_t occupancy = cta::getSchedule(variant->getKernel()).occupancy;
  if (variant->assembly.complaints.empty()) {
    if (occupancy != 0 || !nearlyFitsTwice(*variant))
      return variant;
    std::unique_ptr<Variant> paired = buildOnce(source, recipe, 2, keepNvvm);
    return std::move(paired->isClean() ? paired : variant);
  }
  // Spilling to fit more blocks seldom pays. An occupancy that was asked for is
  // meant for aligned tensors.
  bool isUnaligned = llvm::any_of(recipe.facts, [](const auto &tensor) {
    return !tensor.second.aligned || !tensor.second.wholeRows;
  });
  if (occupancy == 1 || (occupancy != 0 && !isUnaligned))
    return variant;
  return buildOnce(source, recipe, 1, keepNvvm);
}

/// If every choice spills, the first that compiles stands.
static std::unique_ptr<Variant> buildFitting(const KernelSource &source,
                                             Recipe recipe, bool keepNvvm) {
  std::unique_ptr<Variant> first = buildBest(source, recipe, keepNvvm);
  if (first->isClean() || !recipe.choice.empty())
    return first;
  int spills = 0;
  for (const Settings &choice : listSmallerChoices(source)) {
    recipe.choice = choice;
    std::unique_ptr<Variant> next = buildBest(source, recipe, keepNvvm);
    if (next->isAborted)
      return next;
    if (!next->isValid || !haveSameSignature(*next->source, source))
      continue;
    if (next->isClean())
      return next;
    if (!first->isValid)
      first = std::move(next);
    if (++spills == maxSpills)
      break;
  }
  return first;
}

void tilewright::runSideBySide(size_t count, function_ref<void(size_t)> task) {
  // LLVM's shared pool would not survive a fork of the process.
  llvm::DefaultThreadPool pool;
  for (size_t i : llvm::seq(count))
    pool.async(task, i);
  pool.wait();
}

Variants tilewright::build(const KernelSource &source, ArrayRef<Recipe> recipes,
                           bool keepNvvm) {
  Variants variants(recipes.size());
  std::atomic<const Variant *> aborted = nullptr;
  runSideBySide(recipes.size(), [&](size_t i) {
    if (aborted)
      return;
    variants[i] = buildFitting(source, recipes[i], keepNvvm);
    if (variants[i]->isAborted)
      aborted = variants[i].get();
  });
  if (!aborted)
    return variants;
  // A caller may drop any one variant, and must not go on without it.
  std::string why = aborted.load()->diagnostics;
  for (auto [variant, recipe] : llvm::zip(variants, recipes)) {
    variant = std::make_unique<Variant>();
    variant->recipe = recipe;
    variant->diagnostics = why;
    variant->isAborted = true;
  }
  return variants;
}
