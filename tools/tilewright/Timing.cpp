//===- Timing.cpp - Measure and report a kernel's speed -------------------===//

#include "Timing.h"

#include <chrono>

using namespace tilewright;
using namespace tilewright::cli;

/// Long enough that waiting for a GPU, once a batch, adds under 0.1%.
static constexpr double batchSeconds = 0.02;
static constexpr double totalSeconds = 2;
static constexpr size_t maxBatches = 7;

/// The seconds that one run takes: the median over several batches.
static Expected<double> measure(RunRepeatedly run) {
  using Clock = std::chrono::steady_clock;
  auto time = [&](int64_t count) -> Expected<double> {
    Clock::time_point start = Clock::now();
    TRY(run(count));
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  // Finding the size of a batch also warms the device up.
  int64_t count = 1;
  while (TAKE(time(count)) < batchSeconds)
    count *= 2;
  SmallVector<double> samples;
  for (double spent = 0; samples.size() < maxBatches && spent < totalSeconds;
       spent += samples.back() * count)
    samples.push_back(TAKE(time(count)) / count);
  llvm::sort(samples);
  return samples[samples.size() / 2];
}

/// Four significant digits, since a CPU and a GPU are orders of magnitude
/// apart.
static std::string formatFigure(double value) {
  int decimals = value > 0 ? 3 - int(std::floor(std::log10(value))) : 0;
  return formatv("{0}", llvm::format("%.*f", std::max(decimals, 0), value));
}

Error cli::reportTime(tile::KernelOp kernel, interp::Arguments &arguments,
                      RunRepeatedly run) {
  interp::Work work = TAKE(interp::countWork(kernel, arguments));
  double seconds = TAKE(measure(run));
  outs() << formatv("time: {0} µs, {1} TFLOPS, {2} GB/s\n",
                    formatFigure(seconds * 1e6),
                    formatFigure(work.operations / seconds / 1e12),
                    formatFigure(work.bytes / seconds / 1e9));
  return Error::success();
}
