//===- dtype.c - Element types and their encodings ------------------------===//

#include "dtype.h"

#include <math.h>
#include <string.h>

static const Dtype dtypes[] = {
#define DTYPE(tag, name, bits, exponent, mantissa, ...)                        \
  [tag] = {name, ((bits) + 7) / 8, exponent, mantissa},
#include "dtypes.def"
};

const Dtype *twi_dtype(tw_dtype dtype) {
  bool known = dtype >= TW_I1 && dtype < sizeof dtypes / sizeof *dtypes;
  return known ? &dtypes[dtype] : NULL;
}

bool twi_dtype_parse(const char *name, tw_dtype *out) {
  for (*out = TW_I1; twi_dtype(*out); ++*out)
    if (strcmp(dtypes[*out].name, name) == 0)
      return true;
  return false;
}

/// A double that rounds to any narrower float as `value` does. Bits that it has
/// no room for leave a mark in the last one kept, so that no tie is made up.
static double widen(int64_t value) {
  if (value >= -(1LL << 53) && value <= 1LL << 53)
    return (double)value;
  return (double)((value & ~0x7FFLL) | (value & 0x7FF ? 0x800 : 0));
}

bool twi_encode_integer(tw_dtype dtype, int64_t value, uint64_t *bits) {
  if (dtypes[dtype].exponent_bits)
    return twi_encode_real(dtype, widen(value), bits);
  *bits = (uint64_t)value;
  if (dtype == TW_I1)
    return value == 0 || value == 1;
  int64_t max = INT64_MAX >> (64 - 8 * dtypes[dtype].bytes);
  return value >= -max - 1 && value <= max;
}

/// Rounds the magnitude of a finite double. The exponent of the result is not
/// bounded above, so overflow shows as a result past the largest encoding.
static uint64_t round_magnitude(const Dtype *type, double value) {
  uint64_t raw;
  memcpy(&raw, &value, sizeof raw);
  int bias = (1 << (type->exponent_bits - 1)) - 1;
  int exponent = (int)(raw >> 52 & 0x7FF) - 1023 + bias;
  uint64_t significand = (raw & ((1ULL << 52) - 1)) | 1ULL << 52;
  int dropped = 52 - type->mantissa_bits;
  if (exponent < 1) {
    dropped += 1 - exponent;
    exponent = 1;
  }
  if (dropped > 53)
    return 0;
  uint64_t odd = significand >> dropped & 1;
  uint64_t rounded =
      (significand + (1ULL << (dropped - 1)) - 1 + odd) >> dropped;
  // The leading one, and any carry out of the mantissa, add to the exponent.
  return ((uint64_t)(exponent - 1) << type->mantissa_bits) + rounded;
}

bool twi_encode_real(tw_dtype dtype, double value, uint64_t *bits) {
  const Dtype *type = &dtypes[dtype];
  uint64_t sign = 1ULL << (type->exponent_bits + type->mantissa_bits);
  uint64_t not_a_number = sign - 1;
  uint64_t infinity = sign - (1ULL << type->mantissa_bits);
  // f8E4M3FN spends the encodings of infinity and most NaNs on finite values.
  bool has_infinity = dtype != TW_F8E4M3FN;
  uint64_t magnitude;
  bool fits;
  if (isnan(value)) {
    magnitude = not_a_number;
    fits = true;
  } else if (isinf(value)) {
    magnitude = infinity;
    fits = has_infinity;
  } else {
    magnitude = round_magnitude(type, value);
    fits = magnitude < (has_infinity ? infinity : not_a_number);
  }
  *bits = (signbit(value) ? sign : 0) | magnitude;
  return fits;
}
