//===- arguments.h - Check a launch against the signature -----------------===//

#ifndef TILEWRIGHT_RUNTIME_ARGUMENTS_H
#define TILEWRIGHT_RUNTIME_ARGUMENTS_H

#include "manifest.h"

/// A launch's arguments, once they are known to fit the signature.
typedef struct Binding {
  const tw_arg *args;
  int64_t dims[MAX_DIMS];
  /// By argument: a scalar's bits, in its own type.
  uint64_t scalars[MAX_ARGUMENTS];
} Binding;

/// Makes every check that does not depend on the variant.
tw_status twi_bind(const Manifest *m, const tw_arg *args, size_t count,
                   Binding *out);

bool twi_is_empty(const tw_tensor *tensor);

#endif // TILEWRIGHT_RUNTIME_ARGUMENTS_H
