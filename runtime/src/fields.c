//===- fields.c - Checked reading of a JSON object's fields ---------------===//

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

static bool is_within(const Json *value, int min, int max) {
  return value->kind == JSON_INTEGER && value->integer >= min &&
         value->integer <= max;
}

static tw_status read_field(const Json *value, const Field *field) {
  static const char *const kinds[] = {[JSON_BOOLEAN] = "true or false",
                                      [JSON_INTEGER] = "an integer",
                                      [JSON_STRING] = "a string",
                                      [JSON_ARRAY] = "an array",
                                      [JSON_OBJECT] = "an object"};
  const char *key = field->key;
  if (!value)
    return field->optional ? TW_OK : TWI_MALFORMED("'%s' is missing", key);
  if (field->kind != JSON_NULL && value->kind != field->kind)
    return TWI_MALFORMED("'%s' must be %s", key, kinds[field->kind]);
  if (field->kind == JSON_ARRAY &&
      (value->count < field->min || value->count > field->max))
    return TWI_MALFORMED("'%s' has %d items, but must have from %d to %d", key,
                         value->count, field->min, field->max);
  if (field->number && !is_within(value, field->min, field->max))
    return TWI_MALFORMED("'%s' is %lld, but must be from %d to %d", key,
                         (long long)value->integer, field->min, field->max);
  if (field->name && !*(*field->name = value->string))
    return TWI_MALFORMED("'%s' is empty", key);
  if (field->number)
    *field->number = (int)value->integer;
  if (field->flag)
    *field->flag = value->integer != 0;
  if (field->value)
    *field->value = value;
  return TW_OK;
}

tw_status twi_read_fields(const Json *object, const Field *fields) {
  if (object->kind != JSON_OBJECT)
    return TWI_MALFORMED("must be an object");
  for (const Json *item = object->first; item; item = item->next) {
    const Field *field = fields;
    while (field->key && strcmp(field->key, item->key) != 0)
      ++field;
    if (!field->key)
      return TWI_MALFORMED("'%s' is not a known field", item->key);
    if (twi_find(object, item->key) != item)
      return TWI_MALFORMED("'%s' appears twice", item->key);
  }
  for (; fields->key; ++fields)
    TWI_TRY(read_field(twi_find(object, fields->key), fields));
  return TW_OK;
}

tw_status twi_read_ints(const Json *array, int min, int max, int *out) {
  for (const Json *item = array->first; item; item = item->next) {
    if (!is_within(item, min, max))
      return TWI_MALFORMED("'%s' must hold integers from %d to %d", array->key,
                           min, max);
    *out++ = (int)item->integer;
  }
  return TW_OK;
}
