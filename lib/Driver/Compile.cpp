//===- Compile.cpp - Which variants a kernel gets, and making them --------===//

#include "Variant.h"
#include "tilewright/Lowering/Interface.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace tilewright;

namespace {
struct Recipe {
  /// Tensors that are not listed are as the kernel declares them.
  std::map<std::string, TensorFacts> facts;
  /// Leaves out clusters, so that the variant fits any SM budget.
  bool singleBlocks = false;
  /// Lets a block have all the registers that it can use.
  bool wholeSm = false;
};
} // namespace

static std::string print(Operation *op) {
  std::string text;
  llvm::raw_string_ostream out(text);
  op->print(out, OpPrintingFlags().assumeVerified());
  return text;
}

static void applyRecipe(tile::KernelOp kernel, const Recipe &recipe) {
  MLIRContext *context = kernel.getContext();
  NamedAttrList facts;
  for (const auto &[name, known] : recipe.facts)
    facts.set(name, tile::FactsAttr::get(context, known.contiguousAxis,
                                         known.aligned, known.wholeRows));
  kernel.setFactsAttr(facts.empty() ? nullptr : facts.getDictionary(context));
  kernel.walk([&](tile::GridOp grid) {
    auto schedule = tile::Schedule::of(grid.getScheduleAttr());
    if (recipe.singleBlocks) {
      schedule.cluster.assign(grid.getSteps().size(), 1);
      schedule.split = 0;
    }
    if (recipe.wholeSm)
      schedule.occupancy = 1;
    grid.setScheduleAttr(schedule.toAttribute(context));
  });
}

static FailureOr<Variant> lower(tile::KernelOp source, const Recipe &recipe,
                                const Target &target, bool keepNvvm) {
  MLIRContext *context = source.getContext();
  context->loadDialect<cta::CtaDialect>();
  Variant variant;
  variant.cta = ModuleOp::create(source.getLoc());
  variant.cta->push_back(source.clone());
  applyRecipe(variant.getKernel(), recipe);
  variant.getKernel()->setAttr(Target::attrName,
                               StringAttr::get(context, target.name));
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
  StringRef version = target.ptxVersion;
  variant.cta->walk(
      [&](cta::CombineOp) { version = target.combiningPtxVersion; });
  FailureOr<std::string> ptx = emitPtx(module, target, version);
  if (failed(ptx))
    return failure();
  variant.ptx = std::move(*ptx);
  return variant;
}

/// The tensors whose tiles go straight from memory to the tensor cores.
static DenseSet<unsigned> findOperands(tile::KernelOp kernel) {
  DenseSet<unsigned> operands;
  kernel.walk([&](tile::DotOp dot) {
    for (Value tile : {Value(dot.getLhs()), Value(dot.getRhs())}) {
      while (auto transpose = tile.getDefiningOp<tile::TransposeOp>())
        tile = transpose.getSource();
      if (auto load = tile.getDefiningOp<tile::LoadOp>())
        operands.insert(tile::TensorArgument::of(load.getAddress()).index);
    }
  });
  kernel.walk([&](tile::MatmulOp matmul) {
    for (Value tensor : {Value(matmul.getLhs()), Value(matmul.getRhs())})
      operands.insert(tile::TensorArgument::of(tensor).index);
  });
  return operands;
}

/// From the most demanding to one that takes anything. In between, an awkward
/// output or bias does not cost the operands their TMA.
static SmallVector<Recipe> chooseRecipes(tile::KernelOp kernel,
                                         const CompileOptions &options) {
  if (options.facts)
    return {{*options.facts, false}, {*options.facts, true}};
  Recipe operandsOnly, general = {{}, true};
  DenseSet<unsigned> operands = findOperands(kernel);
  for (unsigned i : llvm::seq(kernel.getNumArguments())) {
    if (!kernel.getArgument(i).isTensor())
      continue;
    std::string name = kernel.getArgument(i).getName().str();
    general.facts[name] = {};
    if (!operands.contains(i))
      operandsOnly.facts[name] = {};
  }
  bool hasCluster = false;
  kernel.walk([&](tile::GridOp grid) {
    hasCluster =
        tile::Schedule::of(grid.getScheduleAttr()).getClusterSize() > 1;
  });
  if (operands.empty() && !hasCluster)
    return {{}, general};
  return {{}, operandsOnly, general};
}

static int64_t getClusterSize(const Variant &variant) {
  return variant.launch.getAs<IntegerAttr>("cluster").getInt();
}

/// Whether `variant` takes every launch that `recipe` would.
static bool covers(const Variant &variant, const Recipe &made,
                   const Recipe &recipe) {
  auto same = [](const auto &a, const auto &b) {
    return a.first == b.first &&
           a.second.contiguousAxis == b.second.contiguousAxis;
  };
  return getClusterSize(variant) == 1 &&
         (variant.launch.getAs<ArrayAttr>("facts").empty() ||
          llvm::equal(made.facts, recipe.facts, same));
}

/// Where to report an error from ptxas: only inline PTX should cause one.
static Location findSuspect(tile::KernelOp kernel) {
  SmallVector<Location> suspects;
  kernel.walk([&](tile::PtxOp ptx) { suspects.push_back(ptx.getLoc()); });
  return suspects.size() == 1 ? suspects[0] : kernel.getLoc();
}

static FailureOr<Variant> build(tile::KernelOp kernel, Recipe recipe,
                                const Target &target,
                                const CompileOptions &options) {
  FailureOr<Variant> variant =
      lower(kernel, recipe, target, options.output == OutputKind::Nvvm);
  if (failed(variant))
    return failure();
  FailureOr<Assembly> assembly =
      assemble(variant->ptx, target, findSuspect(kernel));
  if (failed(assembly))
    return failure();
  variant->assembly = std::move(*assembly);
  // A print needs a stack, and says itself that it is slow.
  kernel.walk([&](tile::PrintOp) { variant->assembly.complaints.clear(); });

  // Left to itself, ptxas may spill to fit more blocks on an SM, which seldom
  // pays. An occupancy that was asked for is meant for aligned tensors.
  int64_t occupancy = cta::getSchedule(variant->getKernel()).occupancy;
  bool isFallback = llvm::any_of(recipe.facts, [](const auto &tensor) {
    return !tensor.second.aligned || !tensor.second.wholeRows;
  });
  if (variant->assembly.complaints.empty() || occupancy == 1 ||
      recipe.wholeSm || (occupancy != 0 && !isFallback))
    return variant;
  recipe.wholeSm = true;
  return build(kernel, recipe, target, options);
}

FailureOr<Compilation> tilewright::compile(tile::KernelOp kernel,
                                           const CompileOptions &options) {
  const Target *target = Target::find(options.target);
  if (!target) {
    InFlightDiagnostic error = emitError(UnknownLoc::get(kernel.getContext()));
    error << "unknown target '" << options.target << "'; the targets are:";
    for (const Target &known : Target::getAll())
      error << " " << known.name;
    return error;
  }

  SmallVector<Recipe> recipes = chooseRecipes(kernel, options);
  if (options.output != OutputKind::Module)
    recipes.truncate(1);
  std::vector<Variant> variants;
  const Recipe *made = nullptr;
  for (const Recipe &recipe : recipes) {
    if (made && covers(variants.back(), *made, recipe))
      continue;
    made = &recipe;
    FailureOr<Variant> variant = build(kernel, recipe, *target, options);
    if (failed(variant))
      return failure();
    for (const std::string &complaint : variant->assembly.complaints)
      kernel.emitWarning() << "variant " << variants.size()
                           << " will be slow; ptxas says: " << complaint;
    variants.push_back(std::move(*variant));
  }

  Compilation result = {"", explain(variants)};
  switch (options.output) {
  case OutputKind::Module:
    result.output = writeModule(kernel, variants, options);
    break;
  case OutputKind::Ptx:
    result.output = variants[0].ptx;
    break;
  case OutputKind::Cta:
    result.output = print(*variants[0].cta);
    break;
  case OutputKind::Nvvm:
    result.output = variants[0].nvvm;
    break;
  }
  return result;
}
