//===- Choices.h - Which settings are worth compiling -----------*- C++ -*-===//
//
// A choice is applied as `-D` settings are, so the passes
// only ever see one setting, and never know who made it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DRIVER_CHOICES_H
#define TILEWRIGHT_DRIVER_CHOICES_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/Policy/Cost.h"
#include "tilewright/Policy/Space.h"

namespace tilewright {

/// One way to settle what a kernel and its settings leave open.
struct Candidate {
  /// As for `-D`. Empty for the defaults.
  Settings choice;
  Cost cost;
  /// What planning made of it.
  tile::Schedule schedule;
  /// What the tuner may also try.
  std::vector<policy::Change> changes = {};
};

Settings applyChange(Settings choice, const policy::Change &change);

/// Each combination of declared values and open schedule settings that passes
/// planning and keeps the signature. The defaults come first, if they pass.
std::vector<Candidate> listCandidates(const KernelSource &source,
                                      const Facts &facts, const Target &target);

/// Launches that are typical of a model's layers. One dimension is a count of
/// tokens, of any size; the others are batches or widths. One that has a range
/// in `sizes` is drawn from that instead.
std::vector<Problem> sampleProblems(tile::KernelOp kernel,
                                    const SizeRanges &sizes = {});

/// The positions of up to `count` candidates, such that the best of them at
/// each problem is nearly the best of all. They start with the first, or if no
/// other sizes are expected, with the best whose cluster is no larger.
llvm::SmallVector<size_t> chooseFew(llvm::ArrayRef<Candidate> candidates,
                                    llvm::ArrayRef<Problem> problems,
                                    const Target &target, size_t count,
                                    bool expectsOthers = true);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_CHOICES_H
