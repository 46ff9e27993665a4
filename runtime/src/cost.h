//===- cost.h - How long a launch should take -----------------------------===//
// The compiler uses this too, to choose which variants a module gets.
// docs/module-format.md defines the terms and the formula.

#ifndef TILEWRIGHT_RUNTIME_COST_H
#define TILEWRIGHT_RUNTIME_COST_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// X(name) for each of the manifest's terms.
#define TWI_COST_TERMS(X)                                                      \
  X(start) X(item) X(trip) X(least) X(shared) X(kib) X(uneven) X(held) X(cache)

struct CostTerms {
#define TWI_DECLARE(name) int name;
  TWI_COST_TERMS(TWI_DECLARE)
#undef TWI_DECLARE
  /// Optional.
  int crowding, item_crowding, longest;
};

struct Workload {
  int64_t items, trips;
  /// How many clusters can run at once, and the blocks in each.
  int64_t clusters, blocks;
  /// The size of all the tensors.
  double bytes;
  /// The blocks on each SM, when that many clusters run.
  int64_t occupancy;
};

/// In picoseconds.
double twi_estimate(const struct CostTerms *terms, const struct Workload *load);

#ifdef __cplusplus
}
#endif

#endif // TILEWRIGHT_RUNTIME_COST_H
