//===- Tune.cpp - Tuning a call, and keeping the result -------------------===//

#include "Tuner.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Jit/Kernel.h"
#include "tilewright/Support/Locks.h"
#include "tilewright/Support/ReplaceFile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;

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
  if (!asked.empty())
    return fail("the kernel has no dimension '" + asked.begin()->first + "'",
                badArgument);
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
  SmallVector<const Target *> targets = findTargets(*own->source, exact.target);
  if (targets.size() != 1)
    return fail("tuning takes one target at a time", badArgument);

  auto scope = TAKE(GpuScope::enter(*gpu, placement.stream));
  Problem problem = Problem::of(kernel, *exact.dims);
  problem.smBudget = placement.smBudget;
  Testbed testbed(*scope, kernel, args, placement.smBudget);
  std::vector<Trial> trials = TAKE(jit::tune(
      *own->source, *exact.facts, problem, *targets[0], testbed, how));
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
