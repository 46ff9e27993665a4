//===- manifest.c - Read and verify a manifest ----------------------------===//
// Unknown fields are errors: one could be a fact that the code depends on.

#include "manifest.h"

#include "dtype.h"
#include "fields.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct Reader {
  Arena *arena;
  int payload_size;
  Manifest *manifest;
} Reader;

static tw_status read_blob(const Reader *r, const Json *parent, const char *key,
                           int min_size, Blob *out) {
  const Json *json;
  TWI_TRY(twi_get(parent, key, JSON_OBJECT, &json));
  TWI_TRY_IN(TWI_CHECK_FIELDS(json, "offset", "size"), "%s: ", key);
  TWI_TRY_IN(twi_get_int(json, "offset", 0, r->payload_size, &out->offset),
             "%s: ", key);
  TWI_TRY_IN(twi_get_int(json, "size", min_size, r->payload_size - out->offset,
                         &out->size),
             "%s: ", key);
  return TW_OK;
}

//===----------------------------------------------------------------------===//
// The signature
//===----------------------------------------------------------------------===//

static tw_status check_parameters(const Json *root) {
  const Json *json;
  TWI_TRY(twi_get(root, "parameters", JSON_OBJECT, &json));
  for (const Json *item = json->first; item; item = item->next)
    if (item->kind != JSON_STRING)
      return TWI_MALFORMED("parameters: '%s' must be a string", item->key);
  return TW_OK;
}

static tw_status read_dims(const Json *root, DimNames *out) {
  const Json *json;
  TWI_TRY(twi_get_array(root, "dims", 0, MAX_DIMS, &json));
  for (const Json *item = json->first; item; item = item->next) {
    if (item->kind != JSON_STRING || !*item->string)
      return TWI_MALFORMED("'dims' must hold names");
    if (twi_find_dim(out, item->string) >= 0)
      return TWI_MALFORMED("two dimensions are named '%s'", item->string);
    out->names[out->count++] = item->string;
  }
  return TW_OK;
}

static tw_status read_argument(const Reader *r, const Json *json,
                               Argument *out) {
  bool is_tensor = twi_find(json, "shape") != NULL;
  TWI_TRY(is_tensor
              ? TWI_CHECK_FIELDS(json, "name", "type", "shape", "column_major",
                                 "out", "read", "written", "apart_from")
              : TWI_CHECK_FIELDS(json, "name", "type"));
  const char *type;
  TWI_TRY(twi_get_name(json, "name", &out->name));
  TWI_TRY(twi_get_name(json, "type", &type));
  if (!twi_dtype_parse(type, &out->dtype))
    return TWI_MALFORMED("'%s' is not a type", type);
  if (!is_tensor)
    return TW_OK;

  bool for_tools;
  TWI_TRY(twi_get_bool(json, "column_major", &for_tools));
  TWI_TRY(twi_get_bool(json, "out", &for_tools));
  TWI_TRY(twi_get_bool(json, "read", &for_tools));
  TWI_TRY(twi_get_bool(json, "written", &out->written));
  const Json *shape;
  TWI_TRY(twi_get_array(json, "shape", 1, MAX_TENSOR_RANK, &shape));
  for (const Json *size = shape->first; size; size = size->next)
    TWI_TRY_IN(twi_expr_read(r->arena, size, &r->manifest->dims,
                             &out->shape[out->rank++]),
               "shape: ");
  return TW_OK;
}

static tw_status read_apart_from(const Json *json, int arguments,
                                 Argument *out) {
  const Json *list;
  int others[MAX_ARGUMENTS];
  if (!twi_find(json, "apart_from"))
    return TW_OK;
  TWI_TRY(twi_get_array(json, "apart_from", 0, MAX_ARGUMENTS, &list));
  TWI_TRY(
      twi_get_ints(json, "apart_from", list->count, 0, arguments - 1, others));
  for (int i = 0; i < list->count; ++i)
    out->apart_from |= (uint64_t)1 << others[i];
  return TW_OK;
}

static tw_status read_arguments(const Reader *r, const Json *root) {
  Manifest *m = r->manifest;
  const Json *json;
  TWI_TRY(twi_get_array(root, "arguments", 0, MAX_ARGUMENTS, &json));
  m->arguments = twi_arena_alloc(r->arena, json->count, sizeof(Argument));
  if (!m->arguments)
    return TWI_OUT_OF_MEMORY();
  for (const Json *item = json->first; item; item = item->next) {
    int i = m->argument_count++;
    TWI_TRY_IN(read_argument(r, item, &m->arguments[i]), "arguments[%d]: ", i);
    TWI_TRY_IN(read_apart_from(item, json->count, &m->arguments[i]),
               "arguments[%d]: ", i);
    for (int j = 0; j < i; ++j)
      if (strcmp(m->arguments[j].name, m->arguments[i].name) == 0)
        return TWI_MALFORMED("two arguments are named '%s'",
                             m->arguments[i].name);
  }
  return TW_OK;
}

static tw_status find_dim_source(Manifest *m, int dim) {
  for (int i = 0; i < m->argument_count; ++i)
    for (int axis = 0; axis < m->arguments[i].rank; ++axis) {
      const Expr *size = &m->arguments[i].shape[axis];
      if (size->kind == EXPR_DIM && size->value == dim) {
        m->dim_sources[dim] = (DimSource){i, axis};
        return TW_OK;
      }
    }
  return TWI_MALFORMED("no shape gives the dimension '%s' its value",
                       m->dims.names[dim]);
}

//===----------------------------------------------------------------------===//
// Variants
//===----------------------------------------------------------------------===//

static tw_status read_target(const Json *variant, Target *out) {
  TWI_TRY(twi_get_name(variant, "target", &out->name));
  if (strncmp(out->name, "sm_", 3) == 0) {
    const char *number = out->name + 3;
    size_t digits = strspn(number, "0123456789");
    out->exact = number[digits] == 'a';
    if (digits >= 2 && digits <= 3 && !number[digits + out->exact]) {
      out->capability = (int)strtol(number, NULL, 10);
      return TW_OK;
    }
  }
  return TWI_MALFORMED("'%s' is not a target", out->name);
}

/// Reads the field "argument", which must refer to a tensor or to a scalar.
static tw_status read_reference(const Manifest *m, const Json *json,
                                bool to_tensor, int *out) {
  TWI_TRY(twi_get_int(json, "argument", 0, m->argument_count - 1, out));
  const Argument *argument = &m->arguments[*out];
  if ((argument->rank > 0) != to_tensor)
    return TWI_MALFORMED("'%s' is not a %s", argument->name,
                         to_tensor ? "tensor" : "scalar");
  return TW_OK;
}

static tw_status read_fact(const Manifest *m, const Json *json, Fact *out) {
  TWI_TRY(TWI_CHECK_FIELDS(json, "argument", "contiguous_axis", "aligned",
                           "whole_rows"));
  TWI_TRY(read_reference(m, json, true, &out->argument));
  TWI_TRY(twi_get_int(json, "contiguous_axis", 0,
                      m->arguments[out->argument].rank - 1,
                      &out->contiguous_axis));
  TWI_TRY(twi_get_bool(json, "aligned", &out->aligned));
  return twi_get_bool(json, "whole_rows", &out->whole_rows);
}

/// A map has no stride for its first axis, so only a fact makes it right.
static tw_status check_map_has_fact(const Variant *variant, const Param *map) {
  for (int i = 0; i < variant->fact_count; ++i) {
    const Fact *fact = &variant->facts[i];
    if (fact->argument == map->argument && fact->aligned &&
        fact->contiguous_axis == map->axes[0])
      return TW_OK;
  }
  return TWI_MALFORMED("a tensor map needs the fact that its argument is "
                       "aligned and contiguous along axis %d",
                       map->axes[0]);
}

static tw_status read_tensor_map(const Manifest *m, const Json *json,
                                 Param *out) {
  TWI_TRY(TWI_CHECK_FIELDS(json, "kind", "argument", "axes", "box", "swizzle",
                           "remainder"));
  TWI_TRY(read_reference(m, json, true, &out->argument));
  const Argument *tensor = &m->arguments[out->argument];
  TWI_TRY(
      twi_get_ints(json, "axes", tensor->rank, 0, tensor->rank - 1, out->axes));
  TWI_TRY(twi_get_ints(json, "box", tensor->rank, 1, 256, out->box));
  TWI_TRY(twi_get_int(json, "swizzle", 0, 128, &out->swizzle));
  if (twi_find(json, "remainder"))
    TWI_TRY(twi_get_bool(json, "remainder", &out->remainder));
  for (int i = 0; i < tensor->rank; ++i)
    for (int j = 0; j < i; ++j)
      if (out->axes[i] == out->axes[j])
        return TWI_MALFORMED("'axes' lists axis %d twice", out->axes[i]);
  if (out->swizzle % 32 != 0 || out->swizzle == 96)
    return TWI_MALFORMED("'swizzle' must be 0, 32, 64 or 128");
  int row_bytes = out->box[0] * twi_dtype(tensor->dtype)->bytes;
  if (row_bytes % 16 != 0 || (out->swizzle && row_bytes > out->swizzle))
    return TWI_MALFORMED("the box's rows are %d bytes, but must be a multiple "
                         "of 16 and within the swizzle",
                         row_bytes);
  return TW_OK;
}

static tw_status read_param(const Manifest *m, const Variant *variant,
                            const Json *json, Param *out) {
  const char *kind;
  TWI_TRY(twi_get_name(json, "kind", &kind));
  if (strcmp(kind, "tensor_map") == 0) {
    out->kind = PARAM_TENSOR_MAP;
    TWI_TRY(read_tensor_map(m, json, out));
    return check_map_has_fact(variant, out);
  }
  if (strcmp(kind, "pointer") == 0) {
    out->kind = PARAM_POINTER;
    TWI_TRY(TWI_CHECK_FIELDS(json, "kind", "argument"));
    return read_reference(m, json, true, &out->argument);
  }
  if (strcmp(kind, "stride") == 0) {
    out->kind = PARAM_STRIDE;
    TWI_TRY(TWI_CHECK_FIELDS(json, "kind", "argument", "axis"));
    TWI_TRY(read_reference(m, json, true, &out->argument));
    return twi_get_int(json, "axis", 0, m->arguments[out->argument].rank - 1,
                       &out->axis);
  }
  if (strcmp(kind, "dim") == 0) {
    out->kind = PARAM_DIM;
    TWI_TRY(TWI_CHECK_FIELDS(json, "kind", "dim"));
    return twi_get_int(json, "dim", 0, m->dims.count - 1, &out->dim);
  }
  if (strcmp(kind, "scalar") == 0) {
    out->kind = PARAM_SCALAR;
    TWI_TRY(TWI_CHECK_FIELDS(json, "kind", "argument"));
    return read_reference(m, json, false, &out->argument);
  }
  if (strcmp(kind, "workspace") == 0) {
    out->kind = PARAM_WORKSPACE;
    if (!variant->workspace.fixed && !variant->workspace.per_block)
      return TWI_MALFORMED("the variant has no workspace to pass");
    return TWI_CHECK_FIELDS(json, "kind");
  }
  return TWI_MALFORMED("'%s' is not a kind of parameter", kind);
}

static tw_status read_facts(const Reader *r, const Json *variant,
                            Variant *out) {
  const Json *json;
  TWI_TRY(twi_get_array(variant, "facts", 0, MAX_ARGUMENTS, &json));
  out->facts = twi_arena_alloc(r->arena, json->count, sizeof(Fact));
  if (!out->facts)
    return TWI_OUT_OF_MEMORY();
  for (const Json *item = json->first; item; item = item->next) {
    int i = out->fact_count++;
    TWI_TRY_IN(read_fact(r->manifest, item, &out->facts[i]), "facts[%d]: ", i);
  }
  return TW_OK;
}

static tw_status read_params(const Reader *r, const Json *variant,
                             Variant *out) {
  const Json *json;
  TWI_TRY(twi_get_array(variant, "params", 0, MAX_PARAMS, &json));
  out->params = twi_arena_alloc(r->arena, json->count, sizeof(Param));
  if (!out->params)
    return TWI_OUT_OF_MEMORY();
  int maps = 0;
  for (const Json *item = json->first; item; item = item->next) {
    int i = out->param_count++;
    TWI_TRY_IN(read_param(r->manifest, out, item, &out->params[i]),
               "params[%d]: ", i);
    if (out->params[i].kind == PARAM_TENSOR_MAP && ++maps > MAX_TENSOR_MAPS)
      return TWI_MALFORMED("more tensor maps than the limit of %d",
                           MAX_TENSOR_MAPS);
  }
  return TW_OK;
}

static tw_status read_work(const Reader *r, const Json *variant, Variant *out) {
  out->persistent = true;
  if (twi_find(variant, "persistent"))
    TWI_TRY(twi_get_bool(variant, "persistent", &out->persistent));
  const Json *work = twi_find(variant, "work");
  out->has_work = work != NULL;
  if (work)
    TWI_TRY_IN(twi_expr_read(r->arena, work, &r->manifest->dims, &out->work),
               "work: ");
  else if (!out->persistent)
    return TWI_MALFORMED("a variant that is not persistent needs 'work'");
  return TW_OK;
}

static tw_status read_workspace(const Json *json, Workspace *out) {
  TWI_TRY(TWI_CHECK_FIELDS(json, "fixed", "per_block"));
  TWI_TRY(twi_get_int(json, "fixed", 0, INT_MAX, &out->fixed));
  return twi_get_int(json, "per_block", 0, INT_MAX, &out->per_block);
}

static tw_status read_range(const Manifest *m, const Json *json,
                            SizeRange *out) {
  const Json *min;
  const Json *max;
  TWI_TRY(TWI_CHECK_FIELDS(json, "dim", "min", "max"));
  TWI_TRY(twi_get(json, "min", JSON_INTEGER, &min));
  TWI_TRY(twi_get(json, "max", JSON_INTEGER, &max));
  *out = (SizeRange){.min = min->integer, .max = max->integer};
  return twi_get_int(json, "dim", 0, m->dims.count - 1, &out->dim);
}

static tw_status read_box(const Reader *r, const Json *json, SizeBox *out) {
  if (json->kind != JSON_ARRAY || json->count > MAX_DIMS)
    return TWI_MALFORMED(": it must be an array of up to %d ranges", MAX_DIMS);
  out->ranges = twi_arena_alloc(r->arena, json->count, sizeof(SizeRange));
  if (!out->ranges)
    return TWI_OUT_OF_MEMORY();
  for (const Json *item = json->first; item; item = item->next) {
    int i = out->range_count++;
    TWI_TRY_IN(read_range(r->manifest, item, &out->ranges[i]), "[%d]: ", i);
  }
  return TW_OK;
}

static tw_status read_boxes(const Reader *r, const Json *variant,
                            Variant *out) {
  const Json *first;
  static const Json none;
  const Json *more = &none;
  TWI_TRY(twi_get_array(variant, "sizes", 0, MAX_DIMS, &first));
  if (twi_find(variant, "or_sizes"))
    TWI_TRY(twi_get(variant, "or_sizes", JSON_ARRAY, &more));
  out->boxes = twi_arena_alloc(r->arena, 1 + more->count, sizeof(SizeBox));
  if (!out->boxes)
    return TWI_OUT_OF_MEMORY();
  TWI_TRY_IN(read_box(r, first, &out->boxes[out->box_count++]), "sizes");
  for (const Json *item = more->first; item; item = item->next) {
    int i = out->box_count++;
    TWI_TRY_IN(read_box(r, item, &out->boxes[i]), "or_sizes[%d]", i - 1);
  }
  return TW_OK;
}

static tw_status read_pair(const Manifest *m, const Json *json, Distinct *out) {
  int last = m->argument_count - 1;
  TWI_TRY(TWI_CHECK_FIELDS(json, "read", "written"));
  TWI_TRY(twi_get_int(json, "read", 0, last, &out->read));
  TWI_TRY(twi_get_int(json, "written", 0, last, &out->written));
  if (!m->arguments[out->read].rank || !m->arguments[out->written].rank)
    return TWI_MALFORMED("both must be tensors");
  return TW_OK;
}

static tw_status read_distinct(const Reader *r, const Json *variant,
                               Variant *out) {
  const Json *json;
  TWI_TRY(twi_get_array(variant, "distinct", 0, MAX_ARGUMENTS * MAX_ARGUMENTS,
                        &json));
  out->distinct = twi_arena_alloc(r->arena, json->count, sizeof(Distinct));
  if (!out->distinct)
    return TWI_OUT_OF_MEMORY();
  for (const Json *item = json->first; item; item = item->next) {
    int i = out->distinct_count++;
    TWI_TRY_IN(read_pair(r->manifest, item, &out->distinct[i]),
               "distinct[%d]: ", i);
  }
  return TW_OK;
}

static tw_status read_cost(const Reader *r, const Json *json, Variant *out) {
#define NAME(name) #name,
  TWI_TRY(TWI_CHECK_FIELDS(json, TWI_COST_TERMS(NAME) "trips"));
#undef NAME
  const Json *trips = twi_find(json, "trips");
  if (!trips || !out->has_work)
    return TWI_MALFORMED("it needs 'trips', and the variant needs 'work'");
  out->cost = twi_arena_alloc(r->arena, 1, sizeof(Cost));
  if (!out->cost)
    return TWI_OUT_OF_MEMORY();
#define READ(name)                                                             \
  TWI_TRY(twi_get_int(json, #name, 0, INT_MAX, &out->cost->terms.name));
  TWI_COST_TERMS(READ)
#undef READ
  return twi_expr_read(r->arena, trips, &r->manifest->dims, &out->cost->trips);
}

static tw_status read_variant(const Reader *r, const Json *json, Variant *out) {
  TWI_TRY(TWI_CHECK_FIELDS(json, "target", "entry", "threads", "shared_bytes",
                           "cluster", "early_launch", "persistent", "work",
                           "workspace", "facts", "params", "schedule",
                           "registers", "ptx", "cubin", "sizes", "or_sizes",
                           "cost", "choice", "distinct"));
  TWI_TRY(read_target(json, &out->target));
  TWI_TRY(twi_get_name(json, "entry", &out->entry));
  TWI_TRY(twi_get_int(json, "threads", 1, 1024, &out->threads));
  TWI_TRY(twi_get_int(json, "shared_bytes", 0, INT_MAX, &out->shared_bytes));
  TWI_TRY(twi_get_int(json, "cluster", 1, 16, &out->cluster));
  TWI_TRY(twi_get_bool(json, "early_launch", &out->early_launch));
  TWI_TRY(read_work(r, json, out));
  const Json *workspace = twi_find(json, "workspace");
  if (workspace)
    TWI_TRY_IN(read_workspace(workspace, &out->workspace), "workspace: ");
  TWI_TRY(read_facts(r, json, out));
  TWI_TRY(read_params(r, json, out));
  if (twi_find(json, "distinct"))
    TWI_TRY(read_distinct(r, json, out));
  if (twi_find(json, "sizes") || twi_find(json, "or_sizes"))
    TWI_TRY(read_boxes(r, json, out));
  const Json *cost = twi_find(json, "cost");
  if (cost)
    TWI_TRY_IN(read_cost(r, cost, out), "cost: ");

  const Json *for_tools;
  if (twi_find(json, "schedule"))
    TWI_TRY(twi_get(json, "schedule", JSON_OBJECT, &for_tools));
  if (twi_find(json, "choice"))
    TWI_TRY(twi_get(json, "choice", JSON_OBJECT, &for_tools));
  if (twi_find(json, "registers"))
    TWI_TRY(twi_get(json, "registers", JSON_INTEGER, &for_tools));
  if (twi_find(json, "cubin"))
    TWI_TRY(read_blob(r, json, "cubin", 1, &out->cubin));
  return read_blob(r, json, "ptx", 1, &out->ptx);
}

static tw_status read_variants(const Reader *r, const Json *root) {
  Manifest *m = r->manifest;
  const Json *json;
  TWI_TRY(twi_get_array(root, "variants", 0, MAX_VARIANTS, &json));
  m->variants = twi_arena_alloc(r->arena, json->count, sizeof(Variant));
  if (!m->variants)
    return TWI_OUT_OF_MEMORY();
  for (const Json *item = json->first; item; item = item->next) {
    int i = m->variant_count++;
    TWI_TRY_IN(read_variant(r, item, &m->variants[i]), "variants[%d]: ", i);
  }
  return TW_OK;
}

tw_status twi_manifest_read(Arena *arena, const Json *json, int payload_size,
                            Manifest *out) {
  Reader r = {arena, payload_size, out};
  TWI_TRY(TWI_CHECK_FIELDS(json, "kernel", "parameters", "source", "dims",
                           "arguments", "variants"));
  TWI_TRY(twi_get_name(json, "kernel", &out->kernel));
  TWI_TRY(check_parameters(json));
  TWI_TRY(read_blob(&r, json, "source", 0, &out->source));
  TWI_TRY(read_dims(json, &out->dims));
  TWI_TRY(read_arguments(&r, json));
  for (int dim = 0; dim < out->dims.count; ++dim)
    TWI_TRY(find_dim_source(out, dim));
  return read_variants(&r, json);
}
