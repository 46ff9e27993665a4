//===- select.h - Choose a launch's variant and grid ----------------------===//

#ifndef TILEWRIGHT_RUNTIME_SELECT_H
#define TILEWRIGHT_RUNTIME_SELECT_H

#include "arguments.h"
#include "kernel.h"

/// What a launch's variant has to suit.
typedef struct Request {
  const tw_kernel *kernel;
  Binding binding;
  /// Its context is current.
  Place place;
  /// Zero is no limit.
  uint32_t sm_budget;
} Request;

typedef struct Selection {
  int variant;
  const LoadedVariant *code;
  /// Zero if there is no work.
  unsigned clusters;
} Selection;

/// Takes the first variant that applies, or a cheaper one that follows it. If
/// there is none, it says why each does not apply.
tw_status twi_pick(const Request *request, int *variant);

/// Picks the variant, and finds its code and its grid.
tw_status twi_select(const Request *request, Selection *out);

#endif // TILEWRIGHT_RUNTIME_SELECT_H
