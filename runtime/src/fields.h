//===- fields.h - Checked access to a JSON object's fields ----------------===//
// Each getter fails with TW_INVALID_MODULE, naming the field, if it is absent
// or is not what was asked for.

#ifndef TILEWRIGHT_RUNTIME_FIELDS_H
#define TILEWRIGHT_RUNTIME_FIELDS_H

#include "json.h"

#include <stdbool.h>

#define TWI_MALFORMED(...) TWI_FAIL(TW_INVALID_MODULE, __VA_ARGS__)

/// Checks that `object` is an object, and that its fields are distinct and are
/// among `known`, which ends with NULL.
tw_status twi_check_fields(const Json *object, const char *const *known);
#define TWI_CHECK_FIELDS(object, ...)                                          \
  twi_check_fields(object, (const char *const[]){__VA_ARGS__, NULL})

/// NULL if the field is absent.
const Json *twi_find(const Json *object, const char *key);

tw_status twi_get(const Json *object, const char *key, JsonKind kind,
                  const Json **out);
tw_status twi_get_bool(const Json *object, const char *key, bool *out);
tw_status twi_get_int(const Json *object, const char *key, int min, int max,
                      int *out);
/// A string that is not empty.
tw_status twi_get_name(const Json *object, const char *key, const char **out);
/// An array of `min` to `max` items.
tw_status twi_get_array(const Json *object, const char *key, int min, int max,
                        const Json **out);
/// An array of `count` integers from `min` to `max`.
tw_status twi_get_ints(const Json *object, const char *key, int count, int min,
                       int max, int *out);

#endif // TILEWRIGHT_RUNTIME_FIELDS_H
