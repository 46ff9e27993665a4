//===- Paces.h - How quickly one SM gets through its work -------*- C++ -*-===//

#ifndef TILEWRIGHT_POLICY_PACES_H
#define TILEWRIGHT_POLICY_PACES_H

#include "tilewright/Policy/Cost.h"

namespace tilewright {

/// How the blocks of a split hand their results to each other.
struct Combining {
  Combining(const BlockWork &work, const tile::Schedule &schedule,
            const Target &target);

  double bufferBytes = 0, rounds = 0;
};

/// The slots that allocation will give the loops' ring.
double countStages(const BlockWork &work, const tile::Schedule &schedule,
                   const Target &target);

/// As many blocks as the threads, registers and rings of an SM allow.
int64_t guessOccupancy(const BlockWork &work, const tile::Schedule &schedule,
                       const Target &target);

/// A time in nanoseconds, and what sets it.
using Pace = std::pair<double, llvm::StringRef>;

/// Of a trip, with `crowd` blocks on the SM.
Pace findPace(const Cost &cost, double crowd, const Target &target);

/// The time of what a work item does outside its loops.
double timeRest(const Cost &cost, double crowd, const Target &target);

} // namespace tilewright

#endif // TILEWRIGHT_POLICY_PACES_H
