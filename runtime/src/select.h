//===- select.h - Choose a launch's variant and grid ----------------------===//

#ifndef TILEWRIGHT_RUNTIME_SELECT_H
#define TILEWRIGHT_RUNTIME_SELECT_H

#include "arguments.h"
#include "kernel.h"

typedef struct Selection {
  int variant;
  /// Zero if there is no work.
  unsigned clusters;
} Selection;

/// Takes the first variant that applies, or a cheaper one that follows it. If
/// there is none, it says why each does not apply.
/// An `sm_budget` of zero is no limit.
tw_status twi_select(const tw_kernel *kernel, const Binding *binding,
                     uint32_t sm_budget, Selection *out);

#endif // TILEWRIGHT_RUNTIME_SELECT_H
