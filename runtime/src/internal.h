//===- internal.h - What lib/Jit needs beyond runtime.h -------------------===//

#ifndef TILEWRIGHT_RUNTIME_INTERNAL_H
#define TILEWRIGHT_RUNTIME_INTERNAL_H

#include "tilewright/runtime.h"

/// Gives each tensor that is absent, which is one of kind zero, its type and
/// its sizes, and checks the shapes of the others. `dims` receives the
/// dimensions. Those that are not negative already were typed in `origin`,
/// which is null if there is nowhere to type them.
tw_status twi_complete(const tw_module *module, tw_arg *args, int64_t *dims,
                       const char *origin);

/// What the driver said of a variant that it would not take, or null.
const char *twi_refusal(const tw_kernel *kernel, int variant);

#endif // TILEWRIGHT_RUNTIME_INTERNAL_H
