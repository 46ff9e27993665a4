//===- Choices.cpp - Which settings are worth compiling -------------------===//

#include "tilewright/Driver/Choices.h"
#include "Variant.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace tilewright;

static constexpr size_t maxCombinations = 1024, sampleCount = 1500;
/// A further variant has to make the mean launch this much quicker.
static constexpr double leastGain = 0.0005;

namespace {
class Planner {
public:
  Planner(const KernelSource &source, const Facts &facts, const Target &target)
      : source(source), facts(facts), target(target) {}

  /// Adds the candidates that have these values of the parameters.
  void addCandidates(const Settings &values);

  std::vector<Candidate> candidates;

private:
  /// Leaves `expanded` as it is.
  bool add(tile::KernelOp expanded, const tile::Schedule &schedule,
           const Settings &choice);

  const KernelSource &source;
  const Facts &facts;
  const Target &target;
};
} // namespace

static LogicalResult run(std::unique_ptr<Pass> pass, tile::KernelOp kernel) {
  auto passes = PassManager::on<tile::KernelOp>(kernel.getContext());
  passes.enableVerifier(false);
  passes.addPass(std::move(pass));
  return passes.run(kernel);
}

static tile::GridOp getGrid(tile::KernelOp expanded) {
  return *expanded.getBody()->getOps<tile::GridOp>().begin();
}

bool Planner::add(tile::KernelOp expanded, const tile::Schedule &schedule,
                  const Settings &choice) {
  OwningOpRef<tile::KernelOp> kernel = expanded.clone();
  getGrid(*kernel).setScheduleAttr(schedule.toAttribute(kernel->getContext()));
  if (failed(run(createPlanPass(), *kernel)) ||
      (!choice.empty() && policy::padsEveryDot(getGrid(*kernel))))
    return false;
  Candidate candidate = {choice, Cost::of(*kernel), cta::getSchedule(*kernel)};
  if (schedule.split > 1 && failed(run(createSplitLoopsPass(), *kernel)))
    return false;
  candidates.push_back(std::move(candidate));
  return true;
}

void Planner::addCandidates(const Settings &values) {
  std::unique_ptr<KernelSource> set =
      source.with(values, source.getDiagnostics(), /*shareContext=*/true);
  if (!set ||
      set->getKernel().getSignature() != source.getKernel().getSignature())
    return;
  ScopedDiagnosticHandler silence(set->getKernel().getContext(),
                                  [](Diagnostic &) {});
  tile::KernelOp kernel = set->getKernel();
  bool hasGrid = contains<tile::GridOp>(kernel);
  setFactsAndTarget(kernel, facts, target);
  if (failed(run(createExpandPass(), kernel)))
    return;
  auto open = tile::Schedule::of(getGrid(kernel).getScheduleAttr());
  if (!add(kernel, open, values) || !hasGrid)
    return;

  size_t first = candidates.size() - 1;
  std::vector<policy::Change> changes =
      policy::listChanges(getGrid(kernel), candidates.back().schedule);
  for (const policy::Change &change : changes)
    if (change.isPriced) {
      Settings choice = values;
      choice[(schedulePrefix + change.key).str()] = change.value;
      add(kernel, change.schedule, choice);
    }
  for (Candidate &candidate : llvm::drop_begin(candidates, first))
    llvm::copy_if(changes, std::back_inserter(candidate.changes),
                  [&](const policy::Change &change) {
                    return change.key == "cluster"
                               ? candidate.schedule.split <= 1
                               : !change.isPriced;
                  });
}

/// The defaults first. Past the limit, combinations are drawn at random.
static std::vector<Settings> listCombinations(const KernelSource &source) {
  size_t count = 1;
  for (const auto &[name, values] : source.getChoices())
    count = llvm::SaturatingMultiply(count, values.size());
  std::vector<Settings> combinations(std::min(count, maxCombinations));
  std::mt19937_64 random;
  for (size_t i = 1; i < combinations.size(); ++i) {
    size_t rest = i;
    for (const auto &[name, listed] : source.getChoices()) {
      size_t draw = count > maxCombinations ? random() : rest;
      combinations[i][name] = std::to_string(listed[draw % listed.size()]);
      rest /= listed.size();
    }
  }
  return combinations;
}

std::vector<Settings>
tilewright::listSmallerChoices(const KernelSource &source) {
  constexpr size_t most = 32;
  std::multimap<double, Settings> byShrinkage;
  for (const Settings &values : listCombinations(source)) {
    if (values.empty())
      continue;
    double shrinkage = 1;
    for (const auto &[name, listed] : source.getChoices()) {
      double ratio = double(listed[0]) / std::stod(values.at(name));
      shrinkage *= ratio >= 1 ? ratio : NAN;
    }
    if (shrinkage > 1)
      byShrinkage.emplace(shrinkage, values);
  }
  std::vector<Settings> choices;
  llvm::append_range(choices, llvm::make_second_range(byShrinkage));
  choices.resize(std::min(choices.size(), most));
  return choices;
}

std::vector<Candidate> tilewright::listCandidates(const KernelSource &source,
                                                  const Facts &facts,
                                                  const Target &target) {
  // A new context takes as long as planning a few combinations.
  constexpr size_t batch = 8;
  std::vector<Settings> combinations = listCombinations(source);
  std::vector<std::vector<Candidate>> found(
      llvm::divideCeil(combinations.size(), batch));
  runSideBySide(found.size(), [&](size_t i) {
    llvm::raw_null_ostream nowhere;
    std::unique_ptr<KernelSource> own =
        source.with({}, nowhere, /*shareContext=*/false);
    Planner planner(*own, facts, target);
    for (const Settings &values :
         ArrayRef(combinations).drop_front(i * batch).take_front(batch))
      planner.addCandidates(values);
    found[i] = std::move(planner.candidates);
  });
  for (std::vector<Candidate> &more : llvm::drop_begin(found))
    llvm::append_range(found[0], more);
  return std::move(found[0]);
}

/// The first load of a matrix, or with a dot, the load of the first left
/// operand. Null if that is computed.
static tile::LoadOp findLeadingLoad(tile::GridOp grid,
                                    const Operands &operands) {
  if (!operands.getAll().empty())
    return operands.getAll()[0].getLoad();
  for (const Access &access : Access::collect(grid))
    if (auto load = dyn_cast<tile::LoadOp>(access.getOperation());
        load && load.getType().getRank() == 2)
      return load;
  return {};
}

static bool transposesProduct(tile::GridOp grid) {
  Dependents ofDots(grid, [](Value value) {
    return isa_and_present<tile::DotOp>(value.getDefiningOp());
  });
  bool transposes = false;
  grid.walk([&](tile::TransposeOp op) { transposes |= ofDots.contains(op); });
  return transposes;
}

/// The dimensions in an order that does not depend on the signature's, with the
/// likeliest to count tokens first.
static SmallVector<unsigned> orderDims(tile::KernelOp original) {
  OwningOpRef<tile::KernelOp> kernel = original.clone();
  [[maybe_unused]] LogicalResult result = run(createExpandPass(), *kernel);
  assert(succeeded(result) && "it refuses only calls, which are inlined");
  tile::GridOp grid = getGrid(*kernel);
  SetVector<unsigned> order;
  auto add = [&](AffineExpr size) {
    if (size)
      size.walk([&](AffineExpr part) {
        if (auto dim = dyn_cast<AffineSymbolExpr>(part))
          order.insert(dim.getPosition());
      });
  };
  auto addBound = [&](Value bound) { add(getHostSize(bound, *kernel)); };

  if (transposesProduct(grid)) {
    // The operands may have changed places, so only the grid can tell.
    for (auto [bound, step] : llvm::zip(grid.getBounds(), grid.getSteps()))
      if (step != 1 && order.empty())
        addBound(bound);
  } else {
    Operands operands(grid);
    if (tile::LoadOp load = findLeadingLoad(grid, operands)) {
      AffineMap shape =
          Access(load).getTensor().declaration.getShape().getValue();
      add(shape.getResults().take_back(2)[0]);
    }
    for (const Operand &left : operands.getAll().take_front())
      for (auto [bound, index] :
           llvm::zip(grid.getBounds(), grid.getBody()->getArguments()))
        if (Dependents(grid, index).contains(left.source))
          addBound(bound);
  }
  grid.walk([&](scf::ForOp loop) { addBound(loop.getUpperBound()); });
  llvm::for_each(grid.getBounds(), addBound);
  auto rest = llvm::to_vector(llvm::seq<unsigned>(original.getDims().size()));
  llvm::sort(rest, [&](unsigned a, unsigned b) {
    return original.getDimName(a) < original.getDimName(b);
  });
  order.insert_range(rest);
  return SmallVector<unsigned>(order.getArrayRef());
}

std::vector<Problem> tilewright::sampleProblems(tile::KernelOp kernel,
                                                const SizeRanges &sizes) {
  SmallVector<bool> isBatch(kernel.getDims().size());
  kernel.walk([&](tile::GridOp grid) {
    for (auto [bound, step] : llvm::zip(grid.getBounds(), grid.getSteps()))
      for (unsigned dim : llvm::seq<unsigned>(isBatch.size()))
        isBatch[dim] |= step == 1 && bound == kernel.getDimValue(dim);
  });
  // The standard fixes this engine's output, but not its distributions'.
  std::mt19937_64 random;
  auto draw = [&](double fewestBits, double mostBits) {
    double share = std::ldexp(double(random() >> 11), -53);
    return int64_t(std::exp2(fewestBits + share * (mostBits - fewestBits)));
  };
  auto drawWithin = [&](std::pair<int64_t, int64_t> range) {
    // Only a fallback takes a size that 32 bits cannot hold.
    auto least = std::clamp<int64_t>(range.first, 1, INT32_MAX);
    auto most = std::clamp<int64_t>(range.second, 1, INT32_MAX);
    return std::clamp(draw(std::log2(least), std::log2(most + 1)), least, most);
  };
  SmallVector<unsigned> order = orderDims(kernel);
  std::vector<Problem> problems;
  while (problems.size() < sampleCount) {
    SmallVector<int64_t> dims(order.size(), 1);
    bool hasTokens = false;
    for (unsigned dim : order) {
      bool isTokens = !isBatch[dim] && !std::exchange(hasTokens, true);
      if (auto range = sizes.find(kernel.getDimName(dim).str());
          range != sizes.end())
        dims[dim] = drawWithin(range->second);
      else if (!isBatch[dim])
        dims[dim] = isTokens ? draw(3, 14) : 256 * draw(2, 7);
    }
    problems.push_back(Problem::of(kernel, dims));
  }
  return problems;
}

SmallVector<size_t> tilewright::chooseFew(ArrayRef<Candidate> candidates,
                                          ArrayRef<Problem> problems,
                                          const Target &target, size_t count,
                                          bool expectsOthers) {
  auto times = llvm::map_to_vector(candidates, [&](const Candidate &each) {
    return llvm::map_to_vector<0>(problems, [&](const Problem &problem) {
      return each.cost
                 ? float(std::log(each.cost->estimate(problem, target) + 1e-9))
                 : INFINITY;
    });
  });
  // The first pick has to run on any budget and driver that the defaults do.
  size_t first = 0;
  auto total = [&](size_t i) { return llvm::sum_of(times[i], 0.0); };
  for (auto [i, each] : llvm::enumerate(candidates))
    if (!expectsOthers && each.cost &&
        each.cost->blocks <= candidates[0].cost->blocks &&
        total(i) < total(first))
      first = i;
  // The candidate that gains the most beside `others`, and its mean gain.
  auto findBest = [&](ArrayRef<size_t> others) {
    SmallVector<float, 0> least = times[first];
    for (size_t other : others)
      for (auto [sofar, time] : llvm::zip(least, times[other]))
        sofar = std::min(sofar, time);
    std::pair<size_t, double> best = {0, 0};
    for (auto [i, own] : llvm::enumerate(times)) {
      double gain = 0;
      for (auto [sofar, time] : llvm::zip(least, own))
        gain += time < sofar ? (sofar - time) / double(problems.size()) : 0;
      if (gain > best.second)
        best = {i, gain};
    }
    return best;
  };
  SmallVector<size_t> chosen = {first};
  while (chosen.size() < count) {
    auto [best, gain] = findBest(chosen);
    if (gain < leastGain)
      break;
    chosen.push_back(best);
  }
  // An early pick was a compromise, which the later ones may have made
  // needless.
  for (size_t &pick : llvm::drop_begin(chosen)) {
    size_t old = std::exchange(pick, first);
    auto [best, gain] = findBest(chosen);
    pick = gain > 0 ? best : expectsOthers ? old : first;
  }
  chosen.erase(std::remove(chosen.begin() + 1, chosen.end(), first),
               chosen.end());
  return chosen;
}
