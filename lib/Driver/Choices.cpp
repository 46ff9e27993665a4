//===- Choices.cpp - Which settings are worth compiling -------------------===//

#include "tilewright/Driver/Choices.h"
#include "Variant.h"
#include "tilewright/Policy/Dots.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace tilewright;

static constexpr size_t maxCombinations = 1024;
/// A further variant has to make the mean launch this much quicker. With no
/// dot, the estimates are too rough for small gains to be real.
static constexpr double leastGain = 0.0002, leastPlainGain = 0.002;

namespace {
class Planner {
public:
  Planner(const KernelSource &source, const Facts &facts, const Target &target)
      : source(source), facts(facts), target(target) {}

  /// Adds the candidates that have these values of the parameters.
  void addCandidates(const Settings &values);

  std::vector<Candidate> candidates;

private:
  /// Adds the candidates that have the teams of `open`, and gives the plan.
  /// Leaves `expanded` as it is.
  std::optional<tile::Schedule> add(tile::KernelOp expanded,
                                    const tile::Schedule &open,
                                    const Settings &choice, bool hasGrid);

  const KernelSource &source;
  const Facts &facts;
  const Target &target;
};
} // namespace

LogicalResult tilewright::runPass(std::unique_ptr<Pass> pass,
                                  tile::KernelOp kernel) {
  auto passes = PassManager::on<tile::KernelOp>(kernel.getContext());
  passes.enableVerifier(false);
  passes.addPass(std::move(pass));
  return passes.run(kernel);
}

Settings tilewright::applyChange(Settings choice,
                                 const policy::Change &change) {
  for (const auto &[key, value] : change.settings)
    choice[(schedulePrefix + key).str()] = value;
  return choice;
}

static bool canSplit(tile::KernelOp planned, const tile::Schedule &schedule) {
  OwningOpRef<tile::KernelOp> kernel = planned.clone();
  cta::setSchedule(*kernel, schedule);
  return succeeded(runPass(createSplitLoopsPass(), *kernel));
}

std::optional<tile::Schedule> Planner::add(tile::KernelOp expanded,
                                           const tile::Schedule &open,
                                           const Settings &choice,
                                           bool hasGrid) {
  OwningOpRef<tile::KernelOp> kernel = expanded.clone();
  tile::GridOp grid = kernel->getGrid();
  grid.setScheduleAttr(open.toAttribute(kernel->getContext()));
  if (failed(runPass(createPlanPass(), *kernel)) ||
      (!choice.empty() && policy::padsEveryDot(grid)))
    return std::nullopt;
  tile::Schedule planned = cta::getSchedule(*kernel);
  if (planned.split > 1 && !canSplit(*kernel, planned))
    return std::nullopt;
  Candidate plain = {choice, Cost::of(*kernel), planned};
  if (choice.empty()) {
    plain.cost.isDefault = true;
    plain.cost.price(target);
  }
  if (hasGrid)
    plain.changes = policy::listUnpriced(grid, open, planned);
  candidates.push_back(plain);
  if (!hasGrid)
    return planned;

  std::optional<bool> splits;
  for (const policy::Change &change :
       policy::listClusters(grid, open, planned)) {
    if (change.schedule.split > 1 && !splits)
      splits = canSplit(*kernel, change.schedule);
    if (change.schedule.split > 1 && splits == false)
      continue;
    candidates.push_back({applyChange(choice, change),
                          Cost(plain.cost.work, change.schedule, target),
                          change.schedule, plain.changes});
  }
  return planned;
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
  if (failed(runPass(createExpandPass(), kernel)))
    return;
  auto open = tile::Schedule::of(kernel.getGrid().getScheduleAttr());
  std::optional<tile::Schedule> planned = add(kernel, open, values, hasGrid);
  if (planned && hasGrid)
    for (const policy::Change &change :
         policy::listTeams(kernel.getGrid(), open, *planned))
      add(kernel, change.schedule, applyChange(values, change), hasGrid);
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
  // The nearest half of them, and then an even spread down to the smallest.
  auto all = llvm::to_vector<0>(llvm::make_second_range(byShrinkage));
  std::vector<Settings> choices;
  for (size_t i = 0; i < all.size();) {
    choices.push_back(all[i]);
    size_t left = most - choices.size();
    i += choices.size() < most / 2 || left == 0
             ? 1
             : std::max<size_t>((all.size() - 1 - i) / left, 1);
  }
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

SmallVector<size_t> tilewright::chooseFew(ArrayRef<Candidate> candidates,
                                          ArrayRef<Problem> problems,
                                          const Target &target, size_t count,
                                          bool expectsOthers) {
  // Logarithms, in a row for each problem. As whole numbers, their sums can be
  // kept up to date with no drift.
  constexpr double unit = 1 << 20, longest = 256;
  std::vector<std::vector<int32_t>> times(problems.size());
  constexpr size_t batch = 32;
  runSideBySide(llvm::divideCeil(problems.size(), batch), [&](size_t b) {
    for (size_t p = b * batch; p < std::min((b + 1) * batch, times.size()); ++p)
      for (const Candidate &each : candidates) {
        double time = each.cost.estimate(problems[p], target);
        times[p].push_back(
            int32_t(unit * std::min(std::log(time + 1e-9), longest)));
      }
  });
  // The first pick has to run on any budget and driver that the defaults do.
  size_t first = 0;
  if (!expectsOthers) {
    std::vector<int64_t> totals(candidates.size());
    for (const std::vector<int32_t> &row : times)
      for (auto [total, time] : llvm::zip(totals, row))
        total += time;
    for (auto [i, each] : llvm::enumerate(candidates))
      if (each.cost.blocks <= candidates[0].cost.blocks &&
          totals[i] < totals[first])
        first = i;
  }
  // Each candidate's gain over `least`. Few problems change between picks.
  std::vector<int64_t> gains(candidates.size());
  std::vector<int32_t> least(problems.size(), int32_t(-unit * longest));
  // The candidate that gains the most beside `others`, and its mean gain.
  auto findBest = [&](ArrayRef<size_t> others) {
    for (auto [row, kept] : llvm::zip(times, least)) {
      int32_t now = row[first];
      for (size_t other : others)
        now = std::min(now, row[other]);
      if (int32_t old = std::exchange(kept, now); old != now)
        for (size_t i = 0; i < row.size(); ++i)
          gains[i] += std::max(now - row[i], 0) - std::max(old - row[i], 0);
    }
    auto best = llvm::max_element(gains);
    return std::pair(size_t(best - gains.begin()),
                     double(*best) / unit / double(problems.size()));
  };
  SmallVector<size_t> chosen = {first};
  while (chosen.size() < count) {
    auto [best, gain] = findBest(chosen);
    if (gain < (candidates[0].cost.work.hasDot ? leastGain : leastPlainGain))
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
