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

/// The variant that a launch would take, if it is a pending one, or else -1.
/// Whether any code has been supplied makes no difference.
tw_status twi_find_pending(const tw_kernel *kernel, const tw_arg *args,
                           size_t count, const tw_launch_options *options,
                           int *variant);

/// Gives a pending variant the code of `part`, a module with only that variant,
/// which is borrowed for this call. Until then, a plan or a launch that takes
/// the variant fails with TW_UNSUPPORTED. Any thread may call this, beside
/// launches.
tw_status twi_supply(tw_kernel *kernel, int variant, const tw_module *part);

#endif // TILEWRIGHT_RUNTIME_INTERNAL_H
