//===- Build.cpp - From a recipe to a variant -----------------------------===//

#include "Variant.h"
#include "runtime/src/capacity.h"
#include "tilewright/Checker/Checker.h"
#include "tilewright/Lowering/Interface.h"
#include "tilewright/Policy/RegisterBudget.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>
#include <mutex>

using namespace mlir;
using namespace tilewright;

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

OwningOpRef<tile::KernelOp> tilewright::cloneExpanded(tile::KernelOp kernel) {
  OwningOpRef<tile::KernelOp> expanded = kernel.clone();
  [[maybe_unused]] LogicalResult result =
      runPass(createExpandPass(), *expanded);
  assert(succeeded(result) && "it refuses only calls, which are inlined");
  return expanded;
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

/// The one setting of the schedule that is made 1, or null.
using Concession = int64_t tile::Schedule::*;

static LogicalResult lowerToCta(Variant &variant, Concession concession) {
  tile::KernelOp source = variant.source->getKernel();
  MLIRContext *context = source.getContext();
  const Target &target = *variant.recipe.target;
  variant.cta = ModuleOp::create(source.getLoc());
  variant.cta->push_back(source.clone());
  setFactsAndTarget(variant.getKernel(), variant.recipe.facts, target);
  if (tile::GridOp grid = variant.getKernel().getGrid()) {
    auto schedule = tile::Schedule::of(grid.getScheduleAttr());
    if (variant.recipe.singleBlocks) {
      schedule.cluster.assign(grid.getSteps().size(), 1);
      schedule.split = 0;
      schedule.tail.reset();
    }
    if (concession)
      schedule.*concession = 1;
    grid.setScheduleAttr(schedule.toAttribute(context));
  }
  PassManager toCta(context);
  addTileToCtaPasses(toCta);
  return toCta.run(*variant.cta);
}

/// Null after an error.
static OwningOpRef<ModuleOp> lowerToNvvm(Variant &variant) {
  const Target &target = *variant.recipe.target;
  PassManager toNvvm(variant.cta->getContext());
  toNvvm.addPass(createLowerToNvvmPass());
  OwningOpRef<ModuleOp> nvvm = variant.cta->clone();
  if (failed(toNvvm.run(*nvvm)))
    return nullptr;
  Operation *module = &nvvm->getBody()->front();
  variant.launch = module->getAttrOfType<DictionaryAttr>(launchAttrName);
  if (failed(checkParameters(variant)))
    return nullptr;
  variant.ptxVersion = findPtxVersion(module, target);
  if (contains<tile::PtxOp>(*variant.cta))
    variant.ptxVersion = std::max(variant.ptxVersion, target.inlinePtxVersion);
  return nvvm;
}

static LogicalResult lowerToPtx(Variant &variant, bool keepNvvm) {
  OwningOpRef<ModuleOp> nvvm = lowerToNvvm(variant);
  if (!nvvm)
    return failure();
  if (keepNvvm)
    variant.nvvm = print(*nvvm);
  FailureOr<std::string> ptx = emitPtx(
      &nvvm->getBody()->front(), *variant.recipe.target, variant.ptxVersion);
  if (failed(ptx))
    return failure();
  variant.ptx = std::move(*ptx);
  return success();
}

/// An empty kernel that ptxas and the driver take only if they would take the
/// variant's own.
static std::string writeStandIn(const Variant &variant) {
  return llvm::formatv(".version {0}.{1}\n.target {2}\n.address_size 64\n"
                       ".visible .entry {3}()\n{{\n\tret;\n}\n",
                       variant.ptxVersion / 10, variant.ptxVersion % 10,
                       variant.recipe.target->name,
                       variant.launch.getAs<StringAttr>("entry").getValue());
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

static tile::Schedule getWrittenSchedule(const Variant &variant) {
  tile::GridOp grid = variant.source->getKernel().getGrid();
  return tile::Schedule::of(grid ? grid.getScheduleAttr() : nullptr);
}

static std::unique_ptr<Variant> planAsGiven(const KernelSource &source,
                                            const Recipe &recipe,
                                            Concession concession = nullptr) {
  auto variant = std::make_unique<Variant>();
  variant->recipe = recipe;
  variant->source = source.with(recipe.choice, variant->diagnosticStream,
                                /*shareContext=*/false);
  variant->isValid =
      variant->source && succeeded(lowerToCta(*variant, concession));
  if (!variant->isValid)
    return variant;
  variant->fits = policy::Budget::of(variant->getKernel()).fits();
  if (!concession && getWrittenSchedule(*variant).occupancy != 0 &&
      policy::givesUpOccupancy(variant->getKernel()))
    return planAsGiven(source, recipe, &tile::Schedule::occupancy);
  return variant;
}

/// If no choice fits, the first that compiles stands.
static std::unique_ptr<Variant> planFitting(const KernelSource &source,
                                            Recipe recipe) {
  std::unique_ptr<Variant> first = planAsGiven(source, recipe);
  if (first->fits || !recipe.choice.empty())
    return first;
  for (const Settings &choice : listSmallerChoices(source)) {
    recipe.choice = choice;
    std::unique_ptr<Variant> next = planAsGiven(source, recipe);
    if (!next->isValid || !haveSameSignature(*next->source, source))
      continue;
    if (next->fits)
      return next;
    if (!first->isValid)
      first = std::move(next);
  }
  return first;
}

/// Overlap holds slots for longer. Where shared memory has no room for that,
/// one stage may still do, though the cost model should look elsewhere.
static std::unique_ptr<Variant> planSomehow(const KernelSource &source,
                                            const Recipe &recipe) {
  std::unique_ptr<Variant> variant = planFitting(source, recipe);
  if (variant->isValid || !variant->source ||
      getWrittenSchedule(*variant).stages != 0)
    return variant;
  std::unique_ptr<Variant> plain =
      planAsGiven(source, recipe, &tile::Schedule::stages);
  plain->fits = false;
  return std::move(plain->isValid ? plain : variant);
}

static void assembleOne(Variant &variant) {
  tile::KernelOp kernel = variant.source->getKernel();
  Verdict verdict = assemble(
      variant.ptx, *variant.recipe.target,
      [&](StringRef ptx) { return findSuspect(kernel, ptx); },
      variant.assembly);
  variant.isAborted = verdict == Verdict::Aborted;
  variant.isValid = verdict == Verdict::Accepted;
  // A print needs a stack, and says itself that it is slow.
  if (contains<tile::PrintOp>(kernel))
    variant.assembly.complaints.clear();
}

void tilewright::runSideBySide(size_t count, function_ref<void(size_t)> task) {
  // LLVM's shared pool would not survive a fork of the process.
  llvm::DefaultThreadPool pool;
  for (size_t i : llvm::seq(count))
    pool.async(task, i);
  pool.wait();
}

Variants tilewright::plan(const KernelSource &source,
                          ArrayRef<Recipe> recipes) {
  Variants variants(recipes.size());
  runSideBySide(recipes.size(), [&](size_t i) {
    variants[i] = planSomehow(source, recipes[i]);
  });
  return variants;
}

std::unique_ptr<Variant> tilewright::adopt(const KernelSource &source) {
  auto variant = std::make_unique<Variant>();
  variant->recipe.target = &Target::of(source.getKernel());
  variant->source =
      source.with({}, variant->diagnosticStream, /*shareContext=*/false);
  tile::KernelOp kernel = variant->source->getKernel();
  variant->cta = ModuleOp::create(kernel.getLoc());
  variant->cta->push_back(kernel.clone());
  variant->isValid = succeeded(checker::validate(kernel));
  return variant;
}

/// Runs `step` on each valid variant, side by side, until one is aborted.
static void advance(ArrayRef<Variant *> variants,
                    function_ref<void(Variant &)> step) {
  std::atomic<const Variant *> aborted = nullptr;
  runSideBySide(variants.size(), [&](size_t i) {
    if (aborted || !variants[i]->isValid)
      return;
    step(*variants[i]);
    if (variants[i]->isAborted)
      aborted = variants[i];
  });
  if (!aborted)
    return;
  // A caller may drop any one variant, and must not go on without it.
  std::string why = aborted.load()->diagnostics;
  for (Variant *variant : variants) {
    variant->diagnostics = why;
    variant->isValid = false;
    variant->isAborted = true;
  }
}

void tilewright::finish(ArrayRef<Variant *> variants, bool keepNvvm) {
  advance(variants, [&](Variant &variant) {
    variant.isValid = succeeded(lowerToPtx(variant, keepNvvm));
    if (variant.isValid)
      assembleOne(variant);
  });
}

void tilewright::outline(ArrayRef<Variant *> variants) {
  // The first variant with each stand-in assembles it, while others go on.
  std::mutex lock;
  std::map<std::string, const Variant *> assembled;
  advance(variants, [&](Variant &variant) {
    variant.isValid = bool(lowerToNvvm(variant));
    if (!variant.isValid)
      return;
    variant.isPending = true;
    variant.ptx = writeStandIn(variant);
    std::unique_lock guard(lock);
    bool isFirst = assembled.emplace(variant.ptx, &variant).second;
    guard.unlock();
    if (isFirst)
      assembleOne(variant);
  });
  for (Variant *variant : variants)
    if (variant->isValid)
      variant->assembly = assembled[variant->ptx]->assembly;
}

void tilewright::reportComplaints(tile::KernelOp kernel, const Variant &variant,
                                  size_t number) {
  for (const std::string &complaint : variant.assembly.complaints)
    kernel.emitWarning() << "variant " << number
                         << " will be slow; ptxas says: " << complaint;
}
