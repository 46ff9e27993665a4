//===- Compile.cpp - Which variants a module gets, in which order ---------===//

#include "Variant.h"
#include "runtime/src/capacity.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Support/Errors.h"

#include "llvm/Support/Process.h"

#include <set>

using namespace mlir;
using namespace tilewright;

static_assert(tile::maxArguments == MAX_ARGUMENTS &&
                  tile::maxDims == TW_MAX_DIMS &&
                  tile::maxTensorRank == MAX_TENSOR_RANK,
              "the runtime has to take what the verifier does");

/// Text for no particular launch shows the defaults.
static bool choosesBySize(const CompileOptions &options) {
  return options.output == OutputKind::Module || options.dims;
}

/// The tensors whose tiles go straight from memory to the tensor cores.
static DenseSet<unsigned> findOperands(tile::KernelOp kernel) {
  DenseSet<unsigned> operands;
  Operands all(kernel);
  for (const Operand &operand : all.getAll())
    if (Operation *read = operand.getRead())
      operands.insert(tile::TensorArgument::of(read->getOperand(0)).index);
  kernel.walk([&](tile::MatmulOp matmul) {
    for (Value tensor : {Value(matmul.getLhs()), Value(matmul.getRhs())})
      operands.insert(tile::TensorArgument::of(tensor).index);
  });
  return operands;
}

static bool asksForCluster(tile::KernelOp kernel, const Target *target) {
  tile::GridOp grid = kernel.getGrid();
  return target->maxClusterSize > 1 && grid &&
         tile::Schedule::of(grid.getScheduleAttr()).getClusterSize() > 1;
}

/// What is left of `facts` when each tensor that may have any length has an odd
/// one.
static Facts cutShort(Facts facts, const CompileOptions &options) {
  for (const std::string &name : options.anyLength)
    facts[name].wholeRows = false;
  return facts;
}

/// For what the expected tensors' variants do not take, down to one that takes
/// anything. In between, an awkward output or bias does not cost the operands
/// their TMA.
static SmallVector<Recipe, 2> listFallbacks(tile::KernelOp kernel,
                                            const CompileOptions &options,
                                            const Target *target) {
  if (options.facts) {
    SmallVector<Recipe, 2> recipes;
    Facts ragged = cutShort(*options.facts, options);
    if (ragged != *options.facts)
      recipes.push_back({target, ragged});
    if (asksForCluster(kernel, target))
      recipes.push_back({target, ragged, {}, /*singleBlocks=*/true});
    return recipes;
  }
  Recipe operandsOnly = {target}, general = {target, {}, {}, true};
  DenseSet<unsigned> operands = findOperands(kernel);
  for (unsigned i : llvm::seq(kernel.getNumArguments())) {
    if (!kernel.getArgument(i).isTensor())
      continue;
    std::string name = kernel.getArgument(i).getName().str();
    general.facts[name] = {};
    if (!operands.contains(i))
      operandsOnly.facts[name] = {};
  }
  if (operands.empty() && !asksForCluster(kernel, target))
    return {general};
  return {operandsOnly, general};
}

/// Whether `variant` takes every launch that `recipe` would.
static bool covers(const Variant &variant, const Recipe &recipe) {
  return variant.getNumber("cluster") == 1 &&
         (variant.launch.getAs<ArrayAttr>("facts").empty() ||
          variant.recipe.facts == recipe.facts);
}

static bool intersect(const SizeRanges &a, const SizeRanges &b) {
  return llvm::all_of(a, [&](const auto &own) {
    auto other = b.find(own.first);
    return other == b.end() || (own.second.first <= other->second.second &&
                                other->second.first <= own.second.second);
  });
}

/// A result joins an earlier one with its choice, unless it would then take
/// launches from one that stands between them.
static void addTuned(SmallVectorImpl<Recipe> &recipes, const TunedChoice &tuned,
                     const Target *target) {
  for (Recipe &recipe : llvm::reverse(recipes)) {
    if (recipe.choice == tuned.choice && recipe.facts == tuned.facts)
      return recipe.sizes.push_back(tuned.sizes);
    if (llvm::any_of(recipe.sizes, [&](const SizeRanges &sizes) {
          return intersect(sizes, tuned.sizes);
        }))
      break;
  }
  recipes.push_back({target, tuned.facts, tuned.choice, false, {tuned.sizes}});
}

static SmallVector<Recipe, 0> listTuned(tile::KernelOp kernel,
                                        const CompileOptions &options,
                                        const Target *target) {
  SmallVector<Recipe, 0> recipes;
  for (const TunedChoice &tuned : options.tuned) {
    bool applies = tuned.target == target->name && choosesBySize(options) &&
                   intersect(tuned.sizes, options.sizes) &&
                   cutShort(options.facts.value_or(tuned.facts), options) ==
                       cutShort(tuned.facts, options);
    for (auto [dim, size] :
         llvm::enumerate(options.dims.value_or(SmallVector<int64_t>())))
      if (auto range = tuned.sizes.find(kernel.getDimName(dim).str());
          range != tuned.sizes.end())
        applies &= range->second.first <= size && size <= range->second.second;
    if (applies)
      addTuned(recipes, tuned, target);
  }
  return recipes;
}

static LogicalResult appendIfValid(const KernelSource &source,
                                   std::unique_ptr<Variant> &variant,
                                   Variants &variants) {
  source.getDiagnostics() << variant->diagnostics;
  if (!variant->isValid)
    return failure();
  reportComplaints(source.getKernel(), *variant, variants.size());
  variants.push_back(std::move(variant));
  return success();
}

namespace {
/// Makes one target's variants.
class TargetCompiler {
public:
  TargetCompiler(const KernelSource &source, const CompileOptions &options,
                 const Target *target);

  /// Appends them, in the order in which a launch should try them.
  LogicalResult compile(Variants &variants, std::string &explanation);

private:
  /// The defaults first, unless only some sizes' variants are wanted.
  SmallVector<Recipe, 0> choose();
  /// Plans what `choose` gives, once it gives nothing that does not fit.
  Variants planChoices();
  /// Corrects the cost of defaults that had to shrink.
  void price(Recipe &recipe) const;

  const KernelSource &source;
  const CompileOptions &options;
  Recipe defaults;
  std::vector<Candidate> candidates;
  std::vector<Problem> problems;
  std::string reasons;
};
} // namespace

TargetCompiler::TargetCompiler(const KernelSource &source,
                               const CompileOptions &options,
                               const Target *target)
    : source(source), options(options),
      defaults{target, options.facts.value_or(Facts())} {
  if (choosesBySize(options) &&
      (options.variants > 1 || !options.sizes.empty()))
    candidates = listCandidates(source, defaults.facts, *target);
  if (candidates.size() < 2)
    return;
  problems = sampleProblems(source.getKernel(), options.sizes);
  // Defaults that do not fit are still built, and shrink.
  if (!candidates[0].choice.empty()) {
    candidates.insert(candidates.begin(), Candidate(candidates[0]));
    candidates[0].choice = {};
  }
}

SmallVector<Recipe, 0> TargetCompiler::choose() {
  if (problems.empty())
    return {defaults};
  const Target &target = *defaults.target;
  SmallVector<Recipe, 0> recipes;
  for (size_t i : chooseFew(candidates, problems, target, options.variants,
                            /*expectsOthers=*/options.sizes.empty()))
    recipes.push_back({&target, defaults.facts, candidates[i].choice, false,
                       /*sizes=*/{}, candidates[i].cost});
  if (options.isOutline)
    return recipes;
  if (!options.dims) {
    reasons =
        explainChoice(source.getKernel(), candidates.size(), recipes, problems);
    return recipes;
  }
  Problem problem = Problem::of(source.getKernel(), *options.dims);
  problem.smBudget = options.smBudget;
  llvm::stable_sort(recipes, [&](const Recipe &a, const Recipe &b) {
    return a.cost->estimate(problem, target) <
           b.cost->estimate(problem, target);
  });
  reasons =
      explainChoice(source.getKernel(), candidates.size(), recipes, problem);
  return {recipes[0]};
}

Variants TargetCompiler::planChoices() {
  std::map<Settings, std::unique_ptr<Variant>> planned;
  // The defaults have to work, and say so if they do not.
  auto isUnfit = [&](const Candidate &each) {
    auto found = planned.find(each.choice);
    return !each.choice.empty() && found != planned.end() &&
           !found->second->fits;
  };
  SmallVector<Recipe, 0> chosen;
  for (size_t before = SIZE_MAX; candidates.size() != before;
       llvm::erase_if(candidates, isUnfit)) {
    before = candidates.size();
    chosen = choose();
    auto wanted = llvm::filter_to_vector<0>(chosen, [&](const Recipe &each) {
      return !planned.count(each.choice);
    });
    Variants made = plan(source, wanted);
    for (auto [recipe, variant] : llvm::zip(wanted, made))
      planned[recipe.choice] = std::move(variant);
  }
  // Defaults that have shrunk may be another of the choices.
  Variants variants;
  std::set<Settings> taken;
  for (const Recipe &recipe : chosen)
    if (std::unique_ptr<Variant> &variant = planned[recipe.choice];
        taken.insert(variant->recipe.choice).second) {
      price(variant->recipe);
      variants.push_back(std::move(variant));
    }
  return variants;
}

void TargetCompiler::price(Recipe &recipe) const {
  for (const Candidate &each : candidates)
    if (each.choice == recipe.choice)
      recipe.cost = each.cost;
}

LogicalResult TargetCompiler::compile(Variants &variants,
                                      std::string &explanation) {
  tile::KernelOp kernel = source.getKernel();
  SmallVector<Recipe, 0> fixed = listTuned(kernel, options, defaults.target);
  size_t tuned = fixed.size();
  if (options.output == OutputKind::Module)
    llvm::append_range(fixed, listFallbacks(kernel, options, defaults.target));
  if (variants.size() + fixed.size() >= MAX_VARIANTS)
    return kernel.emitError()
           << "a module is limited to " << int(MAX_VARIANTS) << " variants, "
           << "and the tuning results alone ask for " << tuned << " on "
           << defaults.target->name;
  Variants others = plan(source, fixed), chosen = planChoices();
  auto all = llvm::map_to_vector(
      llvm::concat<std::unique_ptr<Variant>>(others, chosen),
      std::mem_fn(&std::unique_ptr<Variant>::get));
  if (options.isOutline && all.size() > 1)
    outline(all);
  else
    finish(all, options.output == OutputKind::Nvvm);
  if (chosen.size() == 1)
    chosen[0]->recipe.cost.reset();
  explanation += reasons;

  auto append = [&](std::unique_ptr<Variant> &variant) {
    return appendIfValid(source, variant, variants);
  };
  for (std::unique_ptr<Variant> &variant :
       MutableArrayRef(others).take_front(tuned)) {
    bool keepsSignature =
        !variant->source || haveSameSignature(*variant->source, source);
    std::string choice = spellChoice(variant->recipe.choice);
    if (variant->isAborted)
      return append(variant);
    if (!keepsSignature || failed(append(variant)))
      return kernel.emitError()
             << "the tuning results choose " << choice << ", which "
             << (keepsSignature ? "does not compile" : "changes the signature")
             << "; tune again, or remove that result";
  }
  const Variant *widest = chosen[0].get();
  for (std::unique_ptr<Variant> &variant : chosen)
    if (failed(append(variant)))
      return failure();
  for (std::unique_ptr<Variant> &variant : llvm::drop_begin(others, tuned)) {
    if (covers(*widest, variant->recipe))
      continue;
    widest = variant.get();
    if (failed(append(variant)))
      return failure();
  }
  return success();
}

Error tilewright::checkSizes(tile::KernelOp kernel, const SizeRanges &sizes) {
  auto names = llvm::to_vector(kernel.getDims().getAsValueRange<StringAttr>());
  for (const auto &[name, range] : sizes) {
    if (!llvm::is_contained(names, name))
      return fail(formatv("the kernel has no dimension '{0}'; it has {1}", name,
                          names.empty() ? "none" : llvm::join(names, ", ")),
                  badArgument);
    if (range.first < 0 || range.first > range.second)
      return fail(formatv("the sizes for {0}, {1} to {2}, must be 0 or more, "
                          "with the least first",
                          name, range.first, range.second),
                  badArgument);
  }
  return Error::success();
}

static LogicalResult compileCta(const KernelSource &source,
                                const CompileOptions &options,
                                const Target *target, Variants &variants) {
  tile::KernelOp kernel = source.getKernel();
  if (target != &Target::of(kernel))
    return kernel.emitError()
           << "this is cta code for " << Target::of(kernel).name << "; for "
           << target->name << ", start from the kernel that it was made of";
  std::unique_ptr<Variant> variant = adopt(source);
  finish(variant.get(), options.output == OutputKind::Nvvm);
  return appendIfValid(source, variant, variants);
}

std::string tilewright::chooseTargets(StringRef asked, StringRef otherwise) {
  std::string inherited =
      llvm::sys::Process::GetEnv("TILEWRIGHT_TARGET").value_or("");
  return (!asked.empty()       ? asked
          : !inherited.empty() ? StringRef(inherited)
                               : otherwise)
      .str();
}

SmallVector<const Target *> tilewright::findTargets(const KernelSource &source,
                                                    StringRef names) {
  SmallVector<const Target *> targets;
  for (StringRef name : llvm::split(names, ',')) {
    targets.push_back(Target::find(name.trim()));
    if (targets.back())
      continue;
    InFlightDiagnostic error =
        emitError(UnknownLoc::get(source.getKernel().getContext()));
    error << "unknown target '" << name.trim() << "'; the targets are:";
    for (const Target &known : Target::getAll())
      error << " " << known.name;
    return {};
  }
  llvm::sort(targets, [](const Target *a, const Target *b) {
    return std::pair(a->major, a->minor) > std::pair(b->major, b->minor);
  });
  targets.erase(llvm::unique(targets), targets.end());
  return targets;
}

/// The runtime has the last word on a module's limits.
static LogicalResult checkOpens(StringRef image, tile::KernelOp kernel) {
  tw_module *module = nullptr;
  if (tw_module_open(image.data(), image.size(), &module) != TW_OK)
    return kernel.emitError() << "the runtime would refuse this kernel's "
                              << "module: " << StringRef(tw_last_error());
  tw_module_release(module);
  return success();
}

FailureOr<Compilation> tilewright::compile(const KernelSource &source,
                                           const CompileOptions &options) {
  SmallVector<const Target *> targets = findTargets(source, options.target);
  if (targets.empty())
    return failure();
  if (targets.size() > 1 && options.output != OutputKind::Module)
    return emitError(UnknownLoc::get(source.getKernel().getContext()),
                     "only a module can hold several targets");
  Variants variants;
  Compilation result;
  for (const Target *target : targets)
    if (failed(source.isCta() ? compileCta(source, options, target, variants)
                              : TargetCompiler(source, options, target)
                                    .compile(variants, result.explanation)))
      return failure();
  if (source.hasLostChoices() && !source.isCta() && choosesBySize(options) &&
      options.variants > 1)
    emitWarning(source.getKernel().getLoc())
        << "'" << source.getKernel().getSymName()
        << "' has lost its open choices: in IR, each #tile.any_of is fixed at "
           "its first size. Compile the original file to choose among them, or "
           "ask for one variant";

  if (!options.isOutline)
    result.explanation += explain(variants);
  switch (options.output) {
  case OutputKind::Module:
    result.output = writeModule(source, variants);
    if (failed(checkOpens(result.output, source.getKernel())))
      return failure();
    break;
  case OutputKind::Ptx:
    result.output = variants[0]->ptx;
    break;
  case OutputKind::Cta:
  case OutputKind::LocatedCta:
    result.output =
        print(*variants[0]->cta, options.output == OutputKind::LocatedCta);
    break;
  case OutputKind::Nvvm:
    result.output = variants[0]->nvvm;
    break;
  }
  // Ending a context takes half a millisecond.
  runSideBySide(variants.size(), [&](size_t i) { variants[i].reset(); });
  return result;
}

llvm::Expected<std::vector<llvm::Expected<std::string>>>
tilewright::compileEach(const KernelSource &source, const Facts &facts,
                        const Target &target, ArrayRef<Settings> choices,
                        bool withReference) {
  auto recipes = llvm::map_to_vector<0>(choices, [&](const Settings &choice) {
    return Recipe{&target, facts, choice};
  });
  if (withReference)
    recipes.insert(recipes.begin(),
                   {&target, facts, {}, /*singleBlocks=*/true});
  std::vector<llvm::Expected<std::string>> modules;
  Variants variants = plan(source, recipes);
  finish(llvm::to_vector(
      llvm::make_pointer_range(llvm::make_pointee_range(variants))));
  for (const std::unique_ptr<Variant> &variant : variants)
    if (variant->isAborted)
      return llvm::createStringError(variant->diagnostics);
  for (const std::unique_ptr<Variant> &variant : variants)
    if (variant->isValid)
      modules.emplace_back(writeModule(source, variant));
    else
      modules.emplace_back(llvm::createStringError(variant->diagnostics));
  return modules;
}
