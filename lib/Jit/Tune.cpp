//===- Tune.cpp - Tuning a call, and keeping the result -------------------===//

#include "State.h"
#include "Tuner.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Support/Locks.h"
#include "tilewright/Support/ReplaceFile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;
using llvm::Expected;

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
      return llvm::createStringError(
          llvm::formatv("the sizes for {0}, {1} to {2}, must be 0 or more and "
                        "include its own, {3}",
                        name, least, most, size));
    ranges[name] = {least, most};
  }
  if (!asked.empty())
    return llvm::createStringError("the kernel has no dimension '" +
                                   asked.begin()->first + "'");
  return ranges;
}

FailureOr<std::vector<Trial>> Kernel::State::tune(ArrayRef<tw_arg> args,
                                                  const Placement &placement,
                                                  const TuneOptions &how,
                                                  Report &report) {
  if (compiled)
    return fail(report, Fault::Compile,
                "a module is already compiled; tune its .mlir file");
  if (isSpecialFile(options.tuningPath))
    return fail(report, Fault::Argument,
                "cannot save to " + options.tuningPath +
                    ", which is not a regular file");
  if (how.candidates == 0 || how.repeats == 0)
    return fail(report, Fault::Argument,
                "candidates and repeats must be 1 or more");
  SmallVector<int64_t> dims(TW_MAX_DIMS);
  if (failed(bind(args, dims.data(), report)))
    return failure();
  if (placement.device < 0)
    return fail(report, Fault::Argument, "tuning needs tensors on a GPU");
  std::shared_ptr<Parsed> own = borrowSource();
  const KernelSource *source = own->source.get();
  tile::KernelOp kernel = source->getKernel();
  dims.truncate(kernel.getDims().size());
  FailureOr<SizeRanges> sizes =
      orFail(completeRanges(kernel, dims, how.sizes), report, Fault::Argument);
  if (failed(sizes))
    return failure();
  FailureOr<Gpu *> gpu = orFail(Gpu::get(placement.device), report, Fault::Run);
  if (failed(gpu))
    return failure();
  auto scope =
      orFail(GpuScope::enter(**gpu, placement.stream), report, Fault::Run);
  if (failed(scope))
    return failure();

  CompileOptions exact = getCompileOptions((*gpu)->getTarget().name);
  exact.dims = dims;
  facts->specialize(exact, args);
  SmallVector<const Target *> targets = findTargets(*source, exact.target);
  if (targets.size() != 1)
    return fail(report, Fault::Argument, "tuning takes one target at a time");
  const Target &target = *targets[0];
  Problem problem = Problem::of(kernel, dims);
  problem.smBudget = placement.smBudget;
  Testbed testbed(**scope, kernel, args, placement.smBudget);
  FailureOr<std::vector<Trial>> trials =
      orFail(jit::tune(*source, *exact.facts, problem, target, testbed, how),
             report, Fault::Run);
  if (failed(trials))
    return failure();

  const Trial &best = trials->front();
  TunedChoice result = {target.name.str(), *exact.facts, *sizes, best.choice};
  // Code takes the tables' lock when it ends, so it must outlast the guard.
  decltype(loaded) outdated;
  {
    auto delay = delayFork();
    std::lock_guard alone(loading);
    auto guard = lockTables();
    llvm::erase_if(tuned, [&](const TunedChoice &old) {
      return std::tie(old.target, old.facts, old.sizes) ==
             std::tie(result.target, result.facts, result.sizes);
    });
    tuned.insert(tuned.begin(), result);
    outdated.swap(loaded);
  }
  auto delay = delayFork();
  if (options.tuningPath.empty())
    return trials;
  if (llvm::Error error = saveTuning(options.tuningPath, *source, result,
                                     (*gpu)->getName(), best.microseconds))
    return fail(report, Fault::Run,
                toString(std::move(error)) +
                    "; the best setting was: " + spellChoice(best.choice));
  return trials;
}

std::vector<Trial> Kernel::tune(const tw_arg *args, size_t count,
                                const Placement &placement,
                                const TuneOptions &options, Report &report) {
  return state->tune(ArrayRef(args, count), placement, options, report)
      .value_or(std::vector<Trial>());
}
