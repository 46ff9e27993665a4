//===- Explain.cpp - What the compiler decided, and why -------------------===//

#include "Variant.h"
#include "tilewright/Policy/RegisterBudget.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

static unsigned getLine(Operation *op) {
  auto location = op->getLoc()->findInstanceOf<FileLineColLoc>();
  return location ? location.getLine() : 0;
}

static std::string describeLine(const Variant &variant, Operation *op) {
  ArrayRef<Origin> stack = variant.source->getOrigins().find(op->getLoc());
  if (stack.empty())
    return formatv("line {0}", getLine(op));
  return formatv("{0} (line {1})", stack.back().place, getLine(op));
}

static void explainFacts(raw_ostream &out, const Variant &variant) {
  if (auto pairs = variant.launch.getAs<ArrayAttr>("distinct"))
    for (auto pair : pairs.getAsRange<DictionaryAttr>()) {
      auto name = [&](StringRef side) {
        return variant.getKernel()
            .getArgument(pair.getAs<IntegerAttr>(side).getInt())
            .getName()
            .getValue();
      };
      out << formatv("  needs {0} and {1} not to be one view\n", name("read"),
                     name("written"));
    }
  auto facts = variant.launch.getAs<ArrayAttr>("facts");
  if (facts.empty())
    out << "  takes any strides and alignment\n";
  for (auto fact : facts.getAsRange<DictionaryAttr>()) {
    auto number = [&](StringRef name) {
      return fact.getAs<IntegerAttr>(name).getValue().getZExtValue();
    };
    out << "  needs "
        << variant.getKernel()
               .getArgument(number("argument"))
               .getName()
               .getValue()
        << " contiguous along axis " << number("contiguous_axis")
        << (number("aligned") ? ", aligned to 16 bytes" : "")
        << (number("whole_rows") ? ", with rows of whole 16 bytes" : "")
        << "\n";
  }
}

static void explainSchedule(raw_ostream &out, tile::KernelOp kernel) {
  out << "  schedule:";
  for (NamedAttribute setting :
       cta::getSchedule(kernel).toAttribute(kernel.getContext())) {
    out << " " << setting.getName().getValue() << "=";
    setting.getValue().print(out, /*elideType=*/true);
  }
  out << "\n";
}

static StringRef describePath(Operation *op) {
  if (cta::getRoute(op))
    return "cp.async";
  auto fill = dyn_cast<cta::FillOp>(op);
  if (!fill)
    return isa<cta::TmaStoreOp>(op) ? "TMA" : "direct";
  if (fill.getPath() == cta::Path::Tma)
    return fill.getMulticast().empty() ? "TMA" : "TMA with multicast";
  return fill.getPath() == cta::Path::Async
             ? "cp.async"
             : "copied by the producer's threads";
}

static void explainAccesses(raw_ostream &out, const Variant &variant) {
  // The chunks of one access read alike, and are counted.
  std::map<std::pair<unsigned, std::string>, int> lines;
  variant.getKernel().walk([&](Operation *op) {
    auto reason = op->getAttrOfType<StringAttr>(cta::attr::reason);
    if (!reason)
      return;
    StringRef path = describePath(op);
    bool onDevice = path.starts_with("TMA") &&
                    op->getOperand(0).getDefiningOp<tile::ViewOp>();
    ++lines[{
        getLine(op),
        formatv("{0}, {1} {2}: {3}{4} ({5})", describeLine(variant, op),
                tile::isPerElement(op) ? op->getName().stripDialect()
                : isa<cta::TmaStoreOp>(op) && op->hasAttr("adds") ? "atomic"
                : isa<tile::StoreOp, cta::TmaStoreOp>(op)         ? "store"
                                                                  : "load",
                tile::TensorArgument::of(op->getOperand(0)).getName(), path,
                onDevice ? ", by a descriptor made on the device" : "",
                reason.getValue())}];
  });
  for (const auto &[line, count] : lines) {
    out << "  " << line.second;
    out << (count > 1 ? formatv(", in {0} chunks\n", count).str() : "\n");
  }
}

static void explainCliffs(raw_ostream &out, const Variant &variant) {
  std::set<std::pair<unsigned, std::string>> lines;
  variant.getKernel().walk([&](Operation *op) {
    if (std::optional<Cliff> cliff = findCliff(op))
      lines.emplace(getLine(op),
                    formatv("  slow: {0}: {1}\n    to avoid it, {2}\n",
                            describeLine(variant, op), cliff->cost,
                            cliff->remedy));
  });
  for (const auto &line : lines)
    out << line.second;
}

static void explainRegisters(raw_ostream &out, const Variant &variant) {
  out << "  " << variant.launch.getAs<IntegerAttr>("threads").getInt()
      << " threads; registers: ";
  if (variant.assembly.cubin.empty())
    out << "unknown, since ptxas was not found";
  else
    out << variant.assembly.registers << " each at launch";
  for (auto role : variant.getKernel().getBody()->getOps<cta::RoleOp>())
    if (std::optional<uint64_t> registers = role.getRegisters())
      out << ", " << *registers
          << (role->getNextNode() ? " for producers" : " for consumers");
  auto budget = policy::Budget::of(variant.getKernel());
  out << "\n    by the compiler's count, a consumer needs " << budget.needed
      << " of " << budget.available << "\n";
  for (const std::string &complaint : variant.assembly.complaints)
    out << "    ptxas: " << complaint << "\n";
}

static void explainSharedMemory(raw_ostream &out, const Variant &variant) {
  tile::KernelOp kernel = variant.getKernel();
  out << "  shared memory: "
      << kernel->getAttrOfType<IntegerAttr>(cta::attr::sharedBytes).getInt()
      << " of " << Target::of(kernel).sharedBytes << " bytes\n";
  for (Operation &op : *kernel.getBody()) {
    if (auto ring = dyn_cast<cta::RingOp>(op))
      out << formatv("    {0}, ring: {1} x {2} bytes\n",
                     describeLine(variant, ring), ring.getDepthAttr().getInt(),
                     ring.getSlotBytes());
    else if (auto staging = dyn_cast<cta::StagingOp>(op))
      out << formatv("    {0}, output staging: {1} x {2} bytes a warp\n",
                     describeLine(variant, staging),
                     staging.getDepthAttr().getInt(), staging.getSlotBytes());
    else if (auto alloc = dyn_cast<cta::AllocOp>(op))
      out << formatv("    {0}, a tile from registers: {1} bytes\n",
                     describeLine(variant, alloc), alloc.getType().getBytes());
  }
}

static void explainRecipe(raw_ostream &out, const Recipe &recipe) {
  bool isTuned = !recipe.sizes.empty();
  if (isTuned || recipe.cost || !recipe.choice.empty())
    out << (isTuned ? "  tuned: " : "  chosen: ") << spellChoice(recipe.choice)
        << "\n";
  for (auto [i, sizes] : llvm::enumerate(recipe.sizes)) {
    out << (i == 0 ? "" : "  or\n");
    for (const auto &[name, range] : sizes)
      out << formatv("  needs {0} from {1} to {2}\n", name, range.first,
                     range.second);
  }
}

std::string tilewright::explain(ArrayRef<std::unique_ptr<Variant>> variants) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (auto [i, variant] :
       llvm::enumerate(llvm::make_pointee_range(variants))) {
    tile::KernelOp kernel = variant.getKernel();
    out << kernel.getSymName() << ", variant " << i << ", for "
        << Target::of(kernel).name << "\n";
    explainRecipe(out, variant.recipe);
    explainFacts(out, variant);
    explainSchedule(out, kernel);
    explainAccesses(out, variant);
    explainCliffs(out, variant);
    explainRegisters(out, variant);
    explainSharedMemory(out, variant);
  }
  return text;
}

static std::string describeWork(const Recipe &recipe, const Problem &problem) {
  const Cost &cost = *recipe.cost;
  double items = 1;
  for (Count count : cost.grid)
    items *= double(count.evaluate(problem.dims));
  double time = cost.estimate(problem, *recipe.target);
  int64_t trips = cost.trips.evaluate(problem.dims);
  if (trips == 0)
    return formatv("{0:f1} µs, from {1:f0} x {2} ns", time, items,
                   cost.terms.item / 1000);
  return formatv("{0:f1} µs, from {1:f0} x ({2} trips x {3} ns + {5} ns); "
                 "a trip waits for {4}",
                 time, items, trips, cost.terms.trip / 1000, cost.limit,
                 cost.terms.item / 1000);
}

static std::string spellSizes(tile::KernelOp kernel, const Problem &problem) {
  SmallVector<std::string> items;
  for (auto [dim, size] : llvm::enumerate(problem.dims))
    items.push_back(formatv("{0}={1}", kernel.getDimName(dim), size));
  return llvm::join(items, ",");
}

std::string tilewright::explainChoice(tile::KernelOp kernel, size_t considered,
                                      ArrayRef<Recipe> chosen,
                                      ArrayRef<Problem> problems) {
  const Target &target = *chosen[0].target;
  std::string text =
      formatv("cost model, for {0}: {1} of {2} settings are kept\n",
              target.name, chosen.size(), considered);
  if (problems.size() == 1) {
    for (const Recipe &recipe : chosen)
      text += formatv("  {0}: {1}\n", spellChoice(recipe.choice),
                      describeWork(recipe, problems[0]));
    return text;
  }
  std::map<const Recipe *, SmallVector<const Problem *>> wins;
  for (const Problem &problem : problems)
    wins[llvm::min_element(chosen, [&](const Recipe &a, const Recipe &b) {
      return a.cost->estimate(problem, target) <
             b.cost->estimate(problem, target);
    })].push_back(&problem);
  for (auto &[recipe, won] : wins) {
    llvm::sort(won, [](auto *a, auto *b) { return a->dims < b->dims; });
    const Problem &typical = *won[won.size() / 2];
    text +=
        formatv("  {0}: best for {1:P0} of typical sizes\n    at {2}, {3}\n",
                spellChoice(recipe->choice),
                double(won.size()) / double(problems.size()),
                spellSizes(kernel, typical), describeWork(*recipe, typical));
  }
  return text;
}
