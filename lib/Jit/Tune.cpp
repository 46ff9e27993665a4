//===- Tune.cpp - Finding the quickest setting by measuring ---------------===//
//
// The cost model picks the likeliest settings. The quickest of those are tried
// again with changes to the schedule that the model knows nothing about.
//
//===----------------------------------------------------------------------===//

#include "Testbed.h"
#include "tilewright/Driver/Choices.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Jit/Kernel.h"
#include "tilewright/Support/Locks.h"
#include "tilewright/Support/ReplaceFile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;

/// How many of the quickest are varied further, and how many run a last race.
static constexpr size_t varied = 4, finalists = 4;

namespace {
struct Entrant {
  Trial trial;
  /// What the filter sees.
  Settings values;
  std::vector<policy::Change> changes = {};
  LoadedKernel code{nullptr, tw_kernel_release};
  Testbed::Replay replay = {};
};

struct Tuner {
  /// Every setting that was tried, the quickest first. The first has a time.
  Expected<std::vector<Trial>> run(const Problem &problem);
  bool admits(const Settings &values) const {
    return !options.filter || options.filter(values);
  }
  void enterLikeliest(const Problem &problem);
  void enterVariations();
  /// Compiles and checks the entrants from `first` on. Before the first, it
  /// runs the defaults, for their results.
  Error qualify(size_t first);
  Error qualify(Entrant &entrant, Expected<std::string> module);
  /// Times the first `count` in turns, and sorts them.
  Error race(size_t count);

  const KernelSource &source;
  const Facts &facts;
  const Target &target;
  Testbed &testbed;
  const TuneOptions &options;
  std::vector<Entrant> entrants = {};
};
} // namespace

/// Each declared parameter's value, and the schedule as planning left it.
static Settings getValues(const KernelSource &source, const Candidate &each) {
  Settings values = each.choice;
  for (const auto &[name, listed] : source.getChoices())
    values.emplace(name, std::to_string(listed[0]));
  const tile::Schedule &schedule = each.schedule;
  values.insert(
      {{"schedule.cluster", policy::spellCluster(schedule.cluster)},
       {"schedule.occupancy", std::to_string(schedule.occupancy)},
       {"schedule.tail", schedule.tail == true ? "true" : "false"},
       {"schedule.stages", std::to_string(schedule.stages)},
       {"schedule.swizzle", std::to_string(schedule.swizzle)},
       {"schedule.pingpong", schedule.getTeams() > 1 ? "true" : "false"},
       {"schedule.split", std::to_string(std::max<int64_t>(schedule.split, 1))},
       {"schedule.warpgroups", std::to_string(schedule.warpgroups)}});
  return values;
}

void Tuner::enterLikeliest(const Problem &problem) {
  std::vector<Candidate> candidates =
      ((void)delayFork(), listCandidates(source, facts, target));
  for (const Candidate &each : candidates)
    if (Settings values = getValues(source, each); admits(values))
      entrants.push_back(
          {{each.choice, 0, each.cost.estimate(problem, target), ""},
           std::move(values),
           each.changes});
  llvm::stable_sort(entrants, [](const Entrant &a, const Entrant &b) {
    return a.trial.estimate < b.trial.estimate;
  });
  size_t count = std::min<size_t>(options.candidates, entrants.size());
  entrants.erase(entrants.begin() + ptrdiff_t(count), entrants.end());
}

void Tuner::enterVariations() {
  for (size_t i : llvm::seq(std::min(varied, entrants.size())))
    for (const policy::Change &change :
         std::exchange(entrants[i].changes, {})) {
      Entrant next = {{entrants[i].trial.choice, 0, 0, ""}, entrants[i].values};
      next.values = applyChange(std::move(next.values), change);
      next.trial.choice = applyChange(std::move(next.trial.choice), change);
      bool isNew = llvm::none_of(entrants, [&](const Entrant &other) {
        return other.values == next.values;
      });
      if (entrants[i].code && isNew && admits(next.values))
        entrants.push_back(std::move(next));
    }
}

static Expected<LoadedKernel> load(Expected<std::string> bytes) {
  Module module = TAKE(Module::open("candidate", TAKE(std::move(bytes))));
  std::string passedOver;
  return module.load(TW_CURRENT_CONTEXT, passedOver);
}

Error Tuner::qualify(Entrant &entrant, Expected<std::string> module) {
  Expected<LoadedKernel> code = load(std::move(module));
  if (!code) {
    std::string message = toString(code.takeError());
    auto [line, rest] = StringRef(message).split('\n');
    entrant.trial.fault =
        line.contains("error: ")              ? line.split("error: ").second
        : rest.consume_front("  variant 0: ") ? rest.split('\n').first
                                              : line;
    return Error::success();
  }
  entrant.trial.fault = TAKE(testbed.check(code->get()));
  if (!entrant.trial.fault.empty())
    return Error::success();
  entrant.code = std::move(*code);
  entrant.replay = TAKE(testbed.capture(entrant.code.get()));
  return testbed.time(entrant.replay).moveInto(entrant.trial.microseconds);
}

Error Tuner::qualify(size_t first) {
  std::vector<Settings> choices;
  for (const Entrant &entrant : llvm::drop_begin(entrants, first))
    choices.push_back(entrant.trial.choice);
  std::vector<Expected<std::string>> modules =
      TAKE((void)delayFork(),
           compileEach(source, facts, target, choices, first == 0));
  if (first == 0) {
    LoadedKernel code = TAKE(load(std::move(modules[0])));
    if (std::string fault = TAKE(testbed.check(code.get())); !fault.empty())
      return fail(fault);
    modules.erase(modules.begin());
  }
  for (auto [i, module] : llvm::enumerate(modules)) {
    Entrant &entrant = entrants[first + i];
    TRY(qualify(entrant, std::move(module)));
    if (options.progress &&
        !options.progress(entrant.trial, first + i + 1, entrants.size()))
      return fail("tuning was stopped");
  }
  return Error::success();
}

Error Tuner::race(size_t count) {
  MutableArrayRef<Entrant> field = MutableArrayRef(entrants).take_front(count);
  std::vector<SmallVector<double>> times(field.size());
  for (uint64_t round : llvm::seq(uint64_t(options.warmup) + options.repeats))
    for (size_t turn : llvm::seq(field.size())) {
      // The clocks that one leaves to the next should not always favour one.
      size_t i = round % 2 ? field.size() - 1 - turn : turn;
      if (!field[i].code)
        continue;
      double time = TAKE(testbed.time(field[i].replay));
      if (round >= options.warmup)
        times[i].push_back(time);
    }
  for (auto [entrant, own] : llvm::zip(field, times)) {
    llvm::sort(own);
    entrant.trial.microseconds = own.empty() ? 0 : own[own.size() / 2];
  }
  llvm::stable_sort(field, [](const Entrant &a, const Entrant &b) {
    return std::pair(!a.code, a.trial.microseconds) <
           std::pair(!b.code, b.trial.microseconds);
  });
  return Error::success();
}

Expected<std::vector<Trial>> Tuner::run(const Problem &problem) {
  enterLikeliest(problem);
  size_t likeliest = entrants.size();
  TRY(qualify(0));
  if (entrants.empty())
    return fail("the filter leaves no setting to try; it only "
                "removes settings, so set a value to impose it");
  TRY(race(likeliest));
  enterVariations();
  TRY(qualify(likeliest));
  for (size_t count : {entrants.size(), finalists})
    TRY(race(count));
  if (!entrants[0].code)
    return fail("no setting that was tried works: " + entrants[0].trial.fault);
  std::vector<Trial> trials;
  for (Entrant &entrant : entrants)
    trials.push_back(std::move(entrant.trial));
  return trials;
}

/// `asked`, and only its own size for each other dimension.
static Expected<SizeRanges> completeRanges(tile::KernelOp kernel,
                                           ArrayRef<int64_t> dims,
                                           SizeRanges asked) {
  SizeRanges ranges;
  for (auto [dim, size] : llvm::enumerate(dims)) {
    std::string name = kernel.getDimName(dim).str();
    auto given = asked.extract(name);
    auto [least, most] = given ? given.mapped() : std::pair(size, size);
    if (least < 0 || size < least || size > most)
      return fail(
          formatv("the sizes for {0}, {1} to {2}, must be 0 or more and "
                  "include its own, {3}",
                  name, least, most, size),
          badArgument);
    ranges[name] = {least, most};
  }
  TRY(checkSizes(kernel, asked));
  return ranges;
}

Expected<std::vector<Trial>> Kernel::tune(Args args, const Placement &placement,
                                          const TuneOptions &how) {
  if (isSpecialFile(options.tuningPath))
    return fail("cannot save to " + options.tuningPath +
                    ", which is not a regular file",
                badArgument);
  if (how.candidates == 0 || how.repeats == 0)
    return fail("candidates and repeats must be 1 or more", badArgument);
  Gpu *gpu = placement.device < 0 ? nullptr : TAKE(Gpu::get(placement.device));
  CompileOptions exact = TAKE(specialize(gpu, args, placement.smBudget, true));
  if (!gpu)
    return fail("tuning needs tensors on a GPU", badArgument);
  std::shared_ptr<SourceCopy> own = borrowSource();
  tile::KernelOp kernel = own->source->getKernel();
  SizeRanges sizes = TAKE(completeRanges(kernel, *exact.dims, how.sizes));
  for (const auto &[name, range] : options.sizes)
    if (sizes[name].second < range.first || sizes[name].first > range.second)
      return fail(formatv("the kernel was loaded for {0} from {1} to {2}, so "
                          "it would not use a result for other sizes",
                          name, range.first, range.second),
                  badArgument);
  SmallVector<const Target *> targets = findTargets(*own->source, exact.target);
  if (targets.size() != 1)
    return fail("tuning takes one target at a time", badArgument);

  auto scope = TAKE(GpuScope::enter(*gpu, placement.stream));
  Problem problem = Problem::of(kernel, *exact.dims);
  problem.smBudget = placement.smBudget;
  Testbed testbed(*scope, kernel, args, placement.smBudget);
  TRY(testbed.prepare());
  std::vector<Trial> trials =
      TAKE(Tuner{*own->source, *exact.facts, *targets[0], testbed, how}.run(
          problem));
  const Trial &best = trials.front();
  TunedChoice result = {targets[0]->name.str(), *exact.facts, sizes,
                        best.choice};

  auto delay = delayFork();
  // Code takes the tables' lock when it ends, so it must outlast the guard.
  decltype(loaded) outdated;
  {
    std::lock_guard alone(loading);
    auto guard = lockTables();
    llvm::erase_if(tuned, [&](const TunedChoice &old) {
      return std::tie(old.target, old.facts, old.sizes) ==
             std::tie(result.target, result.facts, result.sizes);
    });
    tuned.insert(tuned.begin(), result);
    outdated.swap(loaded);
  }
  if (options.tuningPath.empty())
    return trials;
  if (Error error = saveTuning(options.tuningPath, *source, result,
                               gpu->getName(), best.microseconds))
    return fail(toString(std::move(error)) +
                "; the best setting was: " + spellChoice(best.choice));
  return trials;
}
