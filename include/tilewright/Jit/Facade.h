//===- Facade.h - A kernel, for callers that cannot link LLVM ---*- C++ -*-===//
//
// This is all that the compiler's shared library shows to Python. It names
// nothing of LLVM's, which stays hidden, so that another copy of LLVM can live
// in the same process.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_JIT_FACADE_H
#define TILEWRIGHT_JIT_FACADE_H

#include "tilewright/runtime.h"

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tilewright::jit {

/// What a call has to say. Any of the texts may be empty.
struct Report {
  enum class Fault : uint8_t { None, Argument, Compile, Run };
  Fault fault = Fault::None;
  /// The fault's cause, the compiler's warnings, and what `tile.print` wrote.
  std::string message, warnings, printed;
  /// What `--explain` says of any code that the call compiled and loaded.
  std::string explanation;
};

struct KernelOptions {
  /// What `-D` takes.
  std::vector<std::string> definitions;
  /// Empty for the target of each device.
  std::string target = {};
  /// Empty for no cache on disk.
  std::string cacheFolder = {};
  /// The file of tuning results; empty for none.
  std::string tuningPath = {};
  /// The most variants for different sizes; zero for the default.
  unsigned variants = 0;
  /// The least and the most that they are chosen for, by dimension.
  std::map<std::string, std::pair<int64_t, int64_t>> sizes = {};
  /// Which of a file's kernels; empty if it has only one.
  std::string kernel = {};
  /// How many variants to compile at a time, before any call needs them.
  unsigned backgroundThreads = 0;
  /// Every call will have the sizes of the first, so one variant is enough.
  bool isForOneCall = false;
  /// As for ParseOptions.
  bool takesCta = false;
};

/// One setting that the tuner tried.
struct Trial {
  /// As for `-D`.
  std::map<std::string, std::string> choice;
  /// As measured, and by the cost model. Zero where there is none.
  double microseconds = 0, estimate = 0;
  /// Why it was not timed: it was refused, or its result was wrong.
  std::string fault;
};

/// What a filter is told of the schedule, beside each declared choice.
constexpr const char *tunedScheduleKeys[] = {
    "schedule.cluster", "schedule.pingpong", "schedule.split",
    "schedule.stages",  "schedule.swizzle",  "schedule.warpgroups"};

struct TuneOptions {
  /// Given the value of each choice, says whether to try a setting.
  std::function<bool(const std::map<std::string, std::string> &)> filter;
  /// Given each trial, its number and how many there are so far, says whether
  /// to go on.
  std::function<bool(const Trial &, size_t, size_t)> progress;
  /// How many of the cost model's best are tried, and how often each is run
  /// before it is timed, and to time it.
  unsigned candidates = 20, warmup = 1, repeats = 5;
  /// The sizes that the result is for, by dimension; by default, only its own.
  std::map<std::string, std::pair<int64_t, int64_t>> sizes;
};

/// Where a call's tensors are, and how to launch there.
struct Placement {
  /// A CUDA ordinal; negative for the host.
  int device = -1;
  void *stream = nullptr;
  uint32_t smBudget = 0;
  /// The interpreter asks this often, and gives up with a fault if it is true.
  std::function<bool()> isStopped = nullptr;
};

/// Kernel.h and Gpu.h say what these methods do. A fault goes to `report`.
class __attribute__((visibility("default"))) Facade {
public:
  void open(const std::string &name, const std::string &bytes,
            const KernelOptions &options, Report &report);

  /// Gives each tensor that is absent, which is one of kind zero, its type and
  /// its sizes.
  void complete(std::vector<tw_arg> &args, Report &report) const;
  void run(const std::vector<tw_arg> &args, const Placement &placement,
           Report &report) const;
  tw_launch_plan plan(const std::vector<tw_arg> &args,
                      const Placement &placement, Report &report) const;
  std::vector<Trial> tune(const std::vector<tw_arg> &args,
                          const Placement &placement,
                          const TuneOptions &options, Report &report) const;
  std::string compile(Report &report) const;

  static void order(int device, uintptr_t first, uintptr_t second,
                    Report &report);
  static void synchronize(int device, uintptr_t stream, Report &report);
  /// Zero during a capture.
  static uintptr_t mark(int device, uintptr_t stream, Report &report);
  static bool pass(uintptr_t mark);
  static void setPackageFolders(const std::vector<std::string> &folders);
  /// Whether variants are being compiled in the background.
  static bool isCompiling();
  /// Ends that for good, once the variants in hand are done.
  static void stopCompiling();

  /// The signature, in the form of a module's manifest.
  std::string manifest;
  /// The value of every parameter, whether it was set or not.
  std::map<std::string, std::string> parameters;

private:
  struct __attribute__((visibility("hidden"))) State;
  std::shared_ptr<State> state;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_JIT_FACADE_H
