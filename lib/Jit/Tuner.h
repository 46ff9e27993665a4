//===- Tuner.h - Finding the quickest setting by measuring ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_JIT_TUNER_H
#define TILEWRIGHT_LIB_JIT_TUNER_H

#include "Testbed.h"
#include "tilewright/Driver/Compile.h"
#include "tilewright/Driver/Cost.h"
#include "tilewright/Jit/Facade.h"

namespace tilewright::jit {

/// Every setting that was tried, the quickest first. The first has a time.
/// They run in the current context.
Expected<std::vector<Trial>> tune(const KernelSource &source,
                                  const Facts &facts, const Problem &problem,
                                  const Target &target, Testbed &testbed,
                                  const TuneOptions &options);

} // namespace tilewright::jit

#endif // TILEWRIGHT_LIB_JIT_TUNER_H
