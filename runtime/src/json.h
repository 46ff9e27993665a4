//===- json.h - A strict JSON parser --------------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_JSON_H
#define TILEWRIGHT_RUNTIME_JSON_H

#include "arena.h"
#include "error.h"

/// Bounds the recursion of the parser, and of whatever walks its result.
enum { MAX_JSON_DEPTH = 64 };

typedef enum JsonKind {
  JSON_NULL,
  JSON_BOOLEAN,
  JSON_INTEGER,
  /// A number with a fraction or an exponent, or past 64 bits. Has no value.
  JSON_OTHER_NUMBER,
  JSON_STRING,
  JSON_ARRAY,
  JSON_OBJECT
} JsonKind;

typedef struct Json {
  JsonKind kind;
  /// The number of children.
  int count;
  /// The value of an integer or a boolean.
  int64_t integer;
  const char *string;
  /// This value's name, if its parent is an object.
  const char *key;
  struct Json *first;
  struct Json *next;
} Json;

/// Parses RFC 8259 text, less "\u0000". `text[size]` must be zero, and `size`
/// must fit an int. The tree lives in `arena`.
tw_status twi_json_parse(Arena *arena, const char *text, size_t size,
                         Json *root);

#endif // TILEWRIGHT_RUNTIME_JSON_H
