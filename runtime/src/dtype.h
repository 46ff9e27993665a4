//===- dtype.h - Element types and their encodings ------------------------===//

#ifndef TILEWRIGHT_RUNTIME_DTYPE_H
#define TILEWRIGHT_RUNTIME_DTYPE_H

#include "tilewright/runtime.h"

#include <stdbool.h>

typedef struct Dtype {
  const char *name;
  int bytes;
  /// Both are zero for an integer type.
  int exponent_bits;
  int mantissa_bits;
} Dtype;

/// NULL if `dtype` is not one of the enumeration's values.
const Dtype *twi_dtype(tw_dtype dtype);

bool twi_dtype_parse(const char *name, tw_dtype *out);

/// These put `value`, as a `dtype`, in the low bytes of `*bits`. They return
/// false if the type cannot hold it.
bool twi_encode_integer(tw_dtype dtype, int64_t value, uint64_t *bits);
bool twi_encode_real(tw_dtype dtype, double value, uint64_t *bits);

#endif // TILEWRIGHT_RUNTIME_DTYPE_H
