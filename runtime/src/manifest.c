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
  int payload_size, argument_count;
  Manifest *manifest;
  /// The one that is being read.
  Variant *variant;
} Reader;

#define NAME(key, out) key, JSON_STRING, .name = (out)
#define FLAG(key, out) key, JSON_BOOLEAN, .flag = (out)
#define NUMBER(key, min, max, out) key, JSON_INTEGER, min, max, .number = (out)
#define ARRAY(key, min, max, out) key, JSON_ARRAY, min, max, .value = (out)
#define VALUE(key, kind, out) key, kind, .value = (out)
#define OPTIONAL .optional = true

typedef tw_status ReadItem(Reader *r, const Json *json, void *out);

/// Reads an array, unless it is null, into `items`.
static tw_status read_list(Reader *r, const Json *array, ReadItem *read,
                           size_t size, char *items, int *count) {
  if (!items)
    return TWI_OUT_OF_MEMORY();
  for (const Json *item = array ? array->first : NULL; item;
       item = item->next) {
    int i = (*count)++;
    TWI_TRY_IN(read(r, item, items + i * size),
               "%s[%d]: ", array->key ? array->key : "", i);
  }
  return TW_OK;
}

#define READ_LIST(array, read, items, length)                                  \
  ((items) = twi_arena_alloc(r->arena, (array) ? (array)->count : 0,           \
                             sizeof *(items)),                                 \
   read_list(r, array, read, sizeof *(items), (char *)(items), &(length)))

/// Leaves `*out` empty if `json` is null.
static tw_status read_blob(const Reader *r, const Json *json, int min_size,
                           Blob *out) {
  if (!json)
    return TW_OK;
  TWI_TRY_IN(TWI_READ(json,
                      {NUMBER("offset", 0, r->payload_size, &out->offset)},
                      {NUMBER("size", min_size, INT_MAX, &out->size)}),
             "%s: ", json->key);
  if (out->size > r->payload_size - out->offset)
    return TWI_MALFORMED("%s: 'size' is %d, which runs past the payload",
                         json->key, out->size);
  return TW_OK;
}

//===----------------------------------------------------------------------===//
// The signature
//===----------------------------------------------------------------------===//

static tw_status read_dims(const Json *json, DimNames *out) {
  for (const Json *item = json->first; item; item = item->next) {
    if (item->kind != JSON_STRING || !*item->string)
      return TWI_MALFORMED("'dims' must hold names");
    if (twi_find_dim(out, item->string) >= 0)
      return TWI_MALFORMED("two dimensions are named '%s'", item->string);
    out->names[out->count++] = item->string;
  }
  return TW_OK;
}

static tw_status read_argument(Reader *r, const Json *json, void *item) {
  Argument *out = item;
  const char *type;
  const Json *shape = NULL;
  const Json *apart = NULL;
  TWI_TRY(
      twi_find(json, "shape")
          ? TWI_READ(json, {NAME("name", &out->name)}, {NAME("type", &type)},
                     {ARRAY("shape", 1, MAX_TENSOR_RANK, &shape)},
                     {FLAG("column_major", NULL)}, {FLAG("out", NULL)},
                     {FLAG("read", NULL)}, {FLAG("written", &out->written)},
                     {ARRAY("apart_from", 0, MAX_ARGUMENTS, &apart), OPTIONAL})
          : TWI_READ(json, {NAME("name", &out->name)}, {NAME("type", &type)}));
  if (!twi_dtype_parse(type, &out->dtype))
    return TWI_MALFORMED("'%s' is not a type", type);
  for (const Argument *other = r->manifest->arguments; other != out; ++other)
    if (strcmp(other->name, out->name) == 0)
      return TWI_MALFORMED("two arguments are named '%s'", out->name);
  for (const Json *size = shape ? shape->first : NULL; size; size = size->next)
    TWI_TRY_IN(twi_expr_read(r->arena, size, &r->manifest->dims,
                             &out->shape[out->rank++]),
               "shape: ");
  int others[MAX_ARGUMENTS];
  if (apart)
    TWI_TRY(twi_read_ints(apart, 0, r->argument_count - 1, others));
  for (int i = 0; apart && i < apart->count; ++i)
    out->apart_from |= (uint64_t)1 << others[i];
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

static tw_status parse_target(Target *out) {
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

#define ARGUMENT(key, out) NUMBER(key, 0, r->argument_count - 1, out)
#define DIM(out) NUMBER("dim", 0, r->manifest->dims.count - 1, out)

/// Finds the rank of the field "argument", which must be a tensor or a scalar,
/// since the ranges of other fields follow from it.
static tw_status find_rank(const Reader *r, const Json *json, bool is_tensor,
                           int *out) {
  const Json *index = twi_find(json, "argument");
  *out = 1;
  if (!index || index->integer < 0 || index->integer >= r->argument_count)
    return TW_OK;
  const Argument *argument = &r->manifest->arguments[index->integer];
  *out = argument->rank;
  if ((argument->rank > 0) != is_tensor)
    return TWI_MALFORMED("'%s' is not a %s", argument->name,
                         is_tensor ? "tensor" : "scalar");
  return TW_OK;
}

static tw_status read_fact(Reader *r, const Json *json, void *item) {
  Fact *out = item;
  int rank;
  TWI_TRY(find_rank(r, json, true, &rank));
  return TWI_READ(
      json, {ARGUMENT("argument", &out->argument)},
      {NUMBER("contiguous_axis", 0, rank - 1, &out->contiguous_axis)},
      {FLAG("aligned", &out->aligned)}, {FLAG("whole_rows", &out->whole_rows)});
}

static tw_status read_tensor_map(const Reader *r, const Json *json, int rank,
                                 Param *out) {
  const Json *axes;
  const Json *box;
  TWI_TRY(TWI_READ(
      json, {NAME("kind", NULL)}, {ARGUMENT("argument", &out->argument)},
      {ARRAY("axes", rank, rank, &axes)}, {ARRAY("box", rank, rank, &box)},
      {NUMBER("swizzle", 0, 128, &out->swizzle)},
      {FLAG("remainder", &out->remainder), OPTIONAL},
      {FLAG("tf32", &out->tf32), OPTIONAL},
      {FLAG("adds", &out->adds), OPTIONAL}));
  TWI_TRY(twi_read_ints(axes, 0, rank - 1, out->axes));
  TWI_TRY(twi_read_ints(box, 1, 256, out->box));
  for (int i = 0; i < rank; ++i)
    for (int j = 0; j < i; ++j)
      if (out->axes[i] == out->axes[j])
        return TWI_MALFORMED("'axes' lists axis %d twice", out->axes[i]);
  if (out->swizzle % 32 != 0 || out->swizzle == 96)
    return TWI_MALFORMED("'swizzle' must be 0, 32, 64 or 128");
  tw_dtype dtype = r->manifest->arguments[out->argument].dtype;
  if (out->tf32 && dtype != TW_F32)
    return TWI_MALFORMED("'tf32' needs a tensor of f32");
  if (out->adds && dtype != TW_F32 && dtype != TW_F16 && dtype != TW_BF16)
    return TWI_MALFORMED("'adds' needs a tensor of f32, f16 or bf16");
  int row_bytes = out->box[0] * twi_dtype(dtype)->bytes;
  if (row_bytes % 16 != 0 || (out->swizzle && row_bytes > out->swizzle))
    return TWI_MALFORMED("the box's rows are %d bytes, but must be a multiple "
                         "of 16 and within the swizzle",
                         row_bytes);
  if (++r->variant->map_count > MAX_TENSOR_MAPS)
    return TWI_MALFORMED("more tensor maps than the limit of %d",
                         MAX_TENSOR_MAPS);
  // A map has no stride for its first axis, so only a fact makes it right.
  for (int i = 0; i < r->variant->fact_count; ++i) {
    const Fact *fact = &r->variant->facts[i];
    if (fact->argument == out->argument && fact->aligned &&
        fact->contiguous_axis == out->axes[0])
      return TW_OK;
  }
  return TWI_MALFORMED("a tensor map needs the fact that its argument is "
                       "aligned and contiguous along axis %d",
                       out->axes[0]);
}

static tw_status read_param(Reader *r, const Json *json, void *item) {
  static const char *const kinds[] = {
      [PARAM_TENSOR_MAP] = "tensor_map", [PARAM_POINTER] = "pointer",
      [PARAM_STRIDE] = "stride",         [PARAM_DIM] = "dim",
      [PARAM_SCALAR] = "scalar",         [PARAM_WORKSPACE] = "workspace"};
  Param *out = item;
  const Json *kind = twi_find(json, "kind");
  if (!kind || kind->kind != JSON_STRING)
    return TWI_MALFORMED("'kind' must be a string");
  while (strcmp(kinds[out->kind], kind->string) != 0)
    if (out->kind++ == PARAM_WORKSPACE)
      return TWI_MALFORMED("'%s' is not a kind of parameter", kind->string);
  int rank;
  TWI_TRY(find_rank(r, json, out->kind != PARAM_SCALAR, &rank));
  Field argument = {ARGUMENT("argument", &out->argument)};
  switch (out->kind) {
  case PARAM_TENSOR_MAP:
    return read_tensor_map(r, json, rank, out);
  case PARAM_STRIDE:
    return TWI_READ(json, {NAME("kind", NULL)}, argument,
                    {NUMBER("axis", 0, rank - 1, &out->axis)});
  case PARAM_DIM:
    return TWI_READ(json, {NAME("kind", NULL)}, {DIM(&out->dim)});
  case PARAM_WORKSPACE:
    if (!r->variant->workspace.fixed && !r->variant->workspace.per_block)
      return TWI_MALFORMED("the variant has no workspace to pass");
    return TWI_READ(json, {NAME("kind", NULL)});
  default:
    return TWI_READ(json, {NAME("kind", NULL)}, argument);
  }
}

static tw_status read_range(Reader *r, const Json *json, void *item) {
  SizeRange *out = item;
  const Json *min;
  const Json *max;
  TWI_TRY(TWI_READ(json, {DIM(&out->dim)}, {VALUE("min", JSON_INTEGER, &min)},
                   {VALUE("max", JSON_INTEGER, &max)}));
  *out = (SizeRange){out->dim, min->integer, max->integer};
  return TW_OK;
}

static tw_status read_box(Reader *r, const Json *json, void *item) {
  SizeBox *out = item;
  if (json->kind != JSON_ARRAY)
    return TWI_MALFORMED("must be an array");
  return READ_LIST(json, read_range, out->ranges, out->range_count);
}

static tw_status read_pair(Reader *r, const Json *json, void *item) {
  Distinct *out = item;
  TWI_TRY(TWI_READ(json, {ARGUMENT("read", &out->read)},
                   {ARGUMENT("written", &out->written)}));
  const Argument *all = r->manifest->arguments;
  return all[out->read].rank && all[out->written].rank
             ? TW_OK
             : TWI_MALFORMED("both must be tensors");
}

static tw_status read_cost(const Reader *r, const Json *json, Variant *out) {
  const Json *trips, *work = NULL;
  if (!(out->cost = twi_arena_alloc(r->arena, 1, sizeof(Cost))))
    return TWI_OUT_OF_MEMORY();
  out->cost->occupancy = 1;
#define TERM(name) {NUMBER(#name, 0, INT_MAX, &out->cost->terms.name)},
  TWI_TRY(TWI_READ(
      json, TWI_COST_TERMS(TERM){VALUE("trips", JSON_NULL, &trips)},
      {VALUE("work", JSON_NULL, &work), OPTIONAL},
      {NUMBER("occupancy", 1, 16, &out->cost->occupancy), OPTIONAL},
      {NUMBER("crowding", 0, INT_MAX, &out->cost->terms.crowding), OPTIONAL},
      {NUMBER("longest", 0, INT_MAX, &out->cost->terms.longest), OPTIONAL},
      {NUMBER("item_crowding", 0, INT_MAX, &out->cost->terms.item_crowding),
       OPTIONAL}));
  if (!work && !out->has_work)
    return TWI_MALFORMED("the variant needs 'work'");
  out->cost->work = out->work;
  if (work)
    TWI_TRY(
        twi_expr_read(r->arena, work, &r->manifest->dims, &out->cost->work));
  return twi_expr_read(r->arena, trips, &r->manifest->dims, &out->cost->trips);
}

static tw_status read_variant(Reader *r, const Json *json, void *item) {
  Variant *out = r->variant = item;
  struct {
    const Json *work, *workspace, *facts, *params, *distinct, *sizes, *or_sizes,
        *cost, *pending, *ptx, *cubin;
  } in = {0};
  out->persistent = true;
  TWI_TRY(TWI_READ(json, {NAME("target", &out->target.name)},
                   {NAME("entry", &out->entry)},
                   {NUMBER("threads", 1, 1024, &out->threads)},
                   {NUMBER("shared_bytes", 0, INT_MAX, &out->shared_bytes)},
                   {NUMBER("cluster", 1, 16, &out->cluster)},
                   {FLAG("early_launch", &out->early_launch)},
                   {FLAG("persistent", &out->persistent), OPTIONAL},
                   {VALUE("work", JSON_NULL, &in.work), OPTIONAL},
                   {VALUE("workspace", JSON_NULL, &in.workspace), OPTIONAL},
                   {ARRAY("facts", 0, MAX_ARGUMENTS, &in.facts)},
                   {ARRAY("params", 0, MAX_PARAMS, &in.params)},
                   {ARRAY("distinct", 0, INT_MAX, &in.distinct), OPTIONAL},
                   {ARRAY("sizes", 0, MAX_DIMS, &in.sizes), OPTIONAL},
                   {ARRAY("or_sizes", 0, INT_MAX, &in.or_sizes), OPTIONAL},
                   {VALUE("cost", JSON_NULL, &in.cost), OPTIONAL},
                   {VALUE("pending", JSON_OBJECT, &in.pending), OPTIONAL},
                   {VALUE("schedule", JSON_OBJECT, NULL), OPTIONAL},
                   {VALUE("choice", JSON_OBJECT, NULL), OPTIONAL},
                   {VALUE("registers", JSON_INTEGER, NULL), OPTIONAL},
                   {VALUE("ptx", JSON_OBJECT, &in.ptx)},
                   {VALUE("cubin", JSON_OBJECT, &in.cubin), OPTIONAL}));
  TWI_TRY(parse_target(&out->target));
  out->is_pending = in.pending;
  if ((out->has_work = in.work))
    TWI_TRY_IN(twi_expr_read(r->arena, in.work, &r->manifest->dims, &out->work),
               "work: ");
  else if (!out->persistent)
    return TWI_MALFORMED("a variant that is not persistent needs 'work'");
  if (in.workspace)
    TWI_TRY_IN(
        TWI_READ(in.workspace,
                 {NUMBER("fixed", 0, INT_MAX, &out->workspace.fixed)},
                 {NUMBER("per_block", 0, INT_MAX, &out->workspace.per_block)}),
        "workspace: ");
  if (in.cost)
    TWI_TRY_IN(read_cost(r, in.cost, out), "cost: ");
  TWI_TRY(READ_LIST(in.facts, read_fact, out->facts, out->fact_count));
  TWI_TRY(READ_LIST(in.params, read_param, out->params, out->param_count));
  TWI_TRY(
      READ_LIST(in.distinct, read_pair, out->distinct, out->distinct_count));
  TWI_TRY(READ_LIST(in.sizes, read_range, out->sizes.ranges,
                    out->sizes.range_count));
  TWI_TRY(READ_LIST(in.or_sizes, read_box, out->other_sizes,
                    out->other_size_count));
  TWI_TRY(read_blob(r, in.cubin, 1, &out->cubin));
  return read_blob(r, in.ptx, 1, &out->ptx);
}

tw_status twi_manifest_read(Arena *arena, const Json *json, int payload_size,
                            Manifest *out) {
  struct {
    const Json *parameters, *source, *dims, *arguments, *variants;
  } in;
  TWI_TRY(TWI_READ(json, {NAME("kernel", &out->kernel)},
                   {VALUE("parameters", JSON_OBJECT, &in.parameters)},
                   {VALUE("source", JSON_OBJECT, &in.source)},
                   {ARRAY("dims", 0, MAX_DIMS, &in.dims)},
                   {ARRAY("arguments", 0, MAX_ARGUMENTS, &in.arguments)},
                   {ARRAY("variants", 0, MAX_VARIANTS, &in.variants)}));
  for (const Json *item = in.parameters->first; item; item = item->next)
    if (item->kind != JSON_STRING)
      return TWI_MALFORMED("parameters: '%s' must be a string", item->key);
  Reader *r = &(Reader){arena, payload_size, in.arguments->count, out, NULL};
  TWI_TRY(read_blob(r, in.source, 0, &out->source));
  TWI_TRY(read_dims(in.dims, &out->dims));
  TWI_TRY(READ_LIST(in.arguments, read_argument, out->arguments,
                    out->argument_count));
  for (int dim = 0; dim < out->dims.count; ++dim)
    TWI_TRY(find_dim_source(out, dim));
  return READ_LIST(in.variants, read_variant, out->variants,
                   out->variant_count);
}
