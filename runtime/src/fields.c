//===- fields.c - Checked access to a JSON object's fields ----------------===//

#include "fields.h"

#include <string.h>

const Json *twi_find(const Json *object, const char *key) {
  if (object->kind != JSON_OBJECT)
    return NULL;
  const Json *field = object->first;
  while (field && strcmp(field->key, key) != 0)
    field = field->next;
  return field;
}

tw_status twi_check_fields(const Json *object, const char *const *known) {
  if (object->kind != JSON_OBJECT)
    return TWI_MALFORMED("must be an object");
  for (const Json *field = object->first; field; field = field->next) {
    const char *const *name = known;
    while (*name && strcmp(*name, field->key) != 0)
      ++name;
    if (!*name)
      return TWI_MALFORMED("'%s' is not a known field", field->key);
    if (twi_find(object, field->key) != field)
      return TWI_MALFORMED("'%s' appears twice", field->key);
  }
  return TW_OK;
}

tw_status twi_get(const Json *object, const char *key, JsonKind kind,
                  const Json **out) {
  static const char *const kinds[] = {
      [JSON_NULL] = "null",          [JSON_BOOLEAN] = "true or false",
      [JSON_INTEGER] = "an integer", [JSON_OTHER_NUMBER] = "a number",
      [JSON_STRING] = "a string",    [JSON_ARRAY] = "an array",
      [JSON_OBJECT] = "an object"};
  *out = twi_find(object, key);
  if (!*out)
    return TWI_MALFORMED("'%s' is missing", key);
  if ((*out)->kind != kind)
    return TWI_MALFORMED("'%s' must be %s", key, kinds[kind]);
  return TW_OK;
}

tw_status twi_get_bool(const Json *object, const char *key, bool *out) {
  const Json *field;
  TWI_TRY(twi_get(object, key, JSON_BOOLEAN, &field));
  *out = field->integer != 0;
  return TW_OK;
}

static bool read_int(const Json *value, int min, int max, int *out) {
  if (value->kind != JSON_INTEGER || value->integer < min ||
      value->integer > max)
    return false;
  *out = (int)value->integer;
  return true;
}

tw_status twi_get_int(const Json *object, const char *key, int min, int max,
                      int *out) {
  const Json *field;
  TWI_TRY(twi_get(object, key, JSON_INTEGER, &field));
  if (!read_int(field, min, max, out))
    return TWI_MALFORMED("'%s' is %lld, but must be from %d to %d", key,
                         (long long)field->integer, min, max);
  return TW_OK;
}

tw_status twi_get_name(const Json *object, const char *key, const char **out) {
  const Json *field;
  TWI_TRY(twi_get(object, key, JSON_STRING, &field));
  *out = field->string;
  return **out ? TW_OK : TWI_MALFORMED("'%s' is empty", key);
}

tw_status twi_get_array(const Json *object, const char *key, int min, int max,
                        const Json **out) {
  TWI_TRY(twi_get(object, key, JSON_ARRAY, out));
  if ((*out)->count < min || (*out)->count > max)
    return TWI_MALFORMED("'%s' has %d items, but must have from %d to %d", key,
                         (*out)->count, min, max);
  return TW_OK;
}

tw_status twi_get_ints(const Json *object, const char *key, int count, int min,
                       int max, int *out) {
  const Json *array;
  TWI_TRY(twi_get_array(object, key, count, count, &array));
  for (const Json *item = array->first; item; item = item->next)
    if (!read_int(item, min, max, out++))
      return TWI_MALFORMED("'%s' must hold integers from %d to %d", key, min,
                           max);
  return TW_OK;
}
