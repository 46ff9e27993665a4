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
  if (recipe.singleBlocks)
    kernel.walk([&](tile::GridOp grid) {
      auto schedule = tile::Schedule::of(grid.getScheduleAttr());
      schedule.cluster.assign(grid.getSteps().size(), 1);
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
  FailureOr<std::string> ptx = emitPtx(module, target);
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
  operandsOnly.singleBlocks = true;
  kernel.walk([&](tile::GridOp grid) {
    operandsOnly.singleBlocks =
        tile::Schedule::of(grid.getScheduleAttr()).cluster.empty();
  });
  if (operands.empty() && operandsOnly.singleBlocks)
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
    FailureOr<Variant> variant =
        lower(kernel, recipe, *target, options.output == OutputKind::Nvvm);
    if (failed(variant))
      return failure();
    FailureOr<Assembly> assembly =
        assemble(variant->ptx, *target, kernel.getLoc());
    if (failed(assembly))
      return failure();
    for (const std::string &complaint : assembly->complaints)
      kernel.emitWarning() << "variant " << variants.size()
                           << " will be slow; ptxas says: " << complaint;
    variant->assembly = std::move(*assembly);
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
