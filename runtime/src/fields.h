//===- fields.h - Checked reading of a JSON object's fields ---------------===//

#ifndef TILEWRIGHT_RUNTIME_FIELDS_H
#define TILEWRIGHT_RUNTIME_FIELDS_H

#include "json.h"

#include <stdbool.h>

#define TWI_MALFORMED(...) TWI_FAIL(TW_INVALID_MODULE, __VA_ARGS__)

/// What a field must be, and where it goes: to `name` if it is a string that is
/// not empty, and so on. With none of these, it is only checked.
typedef struct Field {
  const char *key;
  /// JSON_NULL takes any kind.
  JsonKind kind;
  /// The range of a `number`, or of an array's length.
  int min, max;
  const char **name;
  bool *flag;
  int *number;
  const Json **value;
  bool optional;
} Field;

/// Reads an object that has only these fields, each at most once. A failure is
/// TW_INVALID_MODULE, and names the field.
#define TWI_READ(object, ...)                                                  \
  twi_read_fields(object, (const Field[]){__VA_ARGS__, {0}})
tw_status twi_read_fields(const Json *object, const Field *fields);

/// NULL if the field is absent.
const Json *twi_find(const Json *object, const char *key);

/// Reads a field that is an array of integers.
tw_status twi_read_ints(const Json *array, int min, int max, int *out);

#endif // TILEWRIGHT_RUNTIME_FIELDS_H
