//===- arguments.c - Check a launch against the signature -----------------===//

#include "arguments.h"

#include "dtype.h"
#include "internal.h"
#include "module.h"
#include "overlap.h"

#include <inttypes.h>

#define REFUSE(...) TWI_FAIL(TW_INVALID_ARGUMENT, __VA_ARGS__)

bool twi_is_empty(const tw_tensor *tensor) {
  for (int axis = 0; axis < tensor->rank; ++axis)
    if (tensor->sizes[axis] == 0)
      return true;
  return false;
}

static tw_status check_count(const Manifest *m, size_t count) {
  if (count == (size_t)m->argument_count)
    return TW_OK;
  twi_error_set("%s takes %d arguments (", m->kernel, m->argument_count);
  for (int i = 0; i < m->argument_count; ++i)
    twi_error_append("%s%s", i ? ", " : "", m->arguments[i].name);
  twi_error_append("), but was given %zu", count);
  return TW_INVALID_ARGUMENT;
}

static const char *describe_kind(tw_arg_kind kind) {
  switch (kind) {
  case TW_ARG_TENSOR:
    return "a tensor";
  case TW_ARG_INTEGER:
    return "an integer";
  case TW_ARG_REAL:
    return "a real number";
  }
  return "of an unknown kind";
}

static tw_status bind_scalar(const Argument *formal, const tw_arg *arg,
                             uint64_t *bits) {
  const Dtype *type = twi_dtype(formal->dtype);
  if (arg->kind == TW_ARG_INTEGER) {
    if (twi_encode_integer(formal->dtype, arg->as.integer, bits))
      return TW_OK;
    return REFUSE("%s is %" PRId64 ", which %s cannot hold", formal->name,
                  arg->as.integer, type->name);
  }
  if (arg->kind == TW_ARG_REAL && type->exponent_bits) {
    if (twi_encode_real(formal->dtype, arg->as.real, bits))
      return TW_OK;
    return REFUSE("%s is %g, which %s cannot hold", formal->name, arg->as.real,
                  type->name);
  }
  return REFUSE("%s is %s, but must be a scalar of type %s", formal->name,
                describe_kind(arg->kind), type->name);
}

static tw_dtype storage_type(tw_dtype dtype) {
  return dtype == TW_INDEX ? TW_I64 : dtype;
}

static tw_status check_tensor(const Argument *formal, const tw_arg *arg,
                              Extent *extent) {
  const char *name = formal->name;
  const Dtype *type = twi_dtype(formal->dtype);
  if (arg->kind != TW_ARG_TENSOR)
    return REFUSE("%s is %s, but must be a tensor of %s", name,
                  describe_kind(arg->kind), type->name);
  const tw_tensor *tensor = &arg->as.tensor;
  if (storage_type(tensor->dtype) != storage_type(formal->dtype)) {
    const Dtype *given = twi_dtype(tensor->dtype);
    return REFUSE("%s has elements of %s, but must have %s", name,
                  given ? given->name : "an unknown type", type->name);
  }
  if (tensor->rank != formal->rank)
    return REFUSE("%s has rank %d, but must have rank %d", name, tensor->rank,
                  formal->rank);
  for (int axis = 0; axis < tensor->rank; ++axis)
    if (tensor->sizes[axis] < 0)
      return REFUSE("%s has the negative size %" PRId64 " on axis %d", name,
                    tensor->sizes[axis], axis);
  if (twi_is_empty(tensor))
    return TW_OK;
  if (!tensor->data)
    return REFUSE("%s has null data, but is not empty", name);
  if ((uintptr_t)tensor->data % type->bytes != 0)
    return REFUSE("%s is at %p, which is not aligned to its %d-byte elements",
                  name, tensor->data, type->bytes);
  if (!twi_measure(tensor, extent))
    return REFUSE("%s has sizes and strides that reach outside memory", name);
  return TW_OK;
}

/// `origins`, unless null, says what gave each dimension its value.
static tw_status refuse_size(const Manifest *m, const Argument *formal,
                             int axis, int64_t given, int64_t wanted,
                             const char **origins) {
  twi_error_set("%s has %" PRId64, formal->name, given);
  const char *plural = given == 1 ? "" : "s";
  if (formal->rank == 1)
    twi_error_append(" element%s", plural);
  else if (axis >= formal->rank - 2)
    twi_error_append(" %s%s", axis == formal->rank - 1 ? "column" : "row",
                     plural);
  else
    twi_error_append(" along axis %d", axis);

  const Expr *size = &formal->shape[axis];
  if (size->kind == EXPR_CONSTANT) {
    twi_error_append(", but must have %" PRId64, wanted);
    return TW_INVALID_ARGUMENT;
  }
  twi_error_append(", but ");
  twi_error_append_expr(size, &m->dims);
  twi_error_append(" is %" PRId64, wanted);
  if (size->kind == EXPR_DIM)
    twi_error_append(
        " from %s",
        origins ? origins[size->value]
                : m->arguments[m->dim_sources[size->value].argument].name);
  return TW_INVALID_ARGUMENT;
}

static tw_status evaluate_size(const Manifest *m, const Argument *formal,
                               int axis, const int64_t *dims, int64_t *out) {
  TWI_TRY_IN(twi_expr_evaluate(&formal->shape[axis], dims, out),
             "the shape of %s: ", formal->name);
  if (*out >= 0)
    return TW_OK;
  twi_error_set("%s cannot have the size ", formal->name);
  twi_error_append_expr(&formal->shape[axis], &m->dims);
  twi_error_append(", which is %" PRId64, *out);
  return TW_INVALID_ARGUMENT;
}

static tw_status check_shapes(const Manifest *m, const tw_arg *args,
                              const int64_t *dims, const char **origins) {
  for (int i = 0; i < m->argument_count; ++i) {
    const Argument *formal = &m->arguments[i];
    for (int axis = 0; axis < formal->rank; ++axis) {
      int64_t given = args[i].as.tensor.sizes[axis];
      int64_t wanted;
      TWI_TRY(evaluate_size(m, formal, axis, dims, &wanted));
      if (given != wanted)
        return refuse_size(m, formal, axis, given, wanted, origins);
    }
  }
  return TW_OK;
}

static bool is_same_view(const tw_tensor *a, const tw_tensor *b) {
  if (a->data != b->data || a->rank != b->rank ||
      twi_dtype(a->dtype)->bytes != twi_dtype(b->dtype)->bytes)
    return false;
  for (int axis = 0; axis < a->rank; ++axis)
    if (a->sizes[axis] != b->sizes[axis] ||
        (a->sizes[axis] > 1 && a->strides[axis] != b->strides[axis]))
      return false;
  return true;
}

/// The tensor that an argument is, or NULL if it covers no memory.
static const tw_tensor *in_memory(const tw_arg *arg) {
  bool covers = arg->kind == TW_ARG_TENSOR && !twi_is_empty(&arg->as.tensor);
  return covers ? &arg->as.tensor : NULL;
}

static tw_status refuse_tangle(const char *written, const char *other) {
  return REFUSE("%s is written, but the strides are too tangled to show that "
                "it does not overlap %s; give it memory of its own",
                written, other);
}

static tw_status check_overlaps(const Manifest *m, const tw_arg *args,
                                const Extent *extents) {
  for (int i = 0; i < m->argument_count; ++i) {
    const tw_tensor *written = in_memory(&args[i]);
    if (!written || !m->arguments[i].written)
      continue;
    const char *name = m->arguments[i].name;
    Overlap found = twi_overlaps_itself(written);
    if (found == TOO_TANGLED)
      return refuse_tangle(name, "itself");
    if (found == OVERLAPPING)
      return REFUSE("%s is written, but its strides make it overlap itself",
                    name);
    for (int j = 0; j < m->argument_count; ++j) {
      const tw_tensor *other = in_memory(&args[j]);
      if (!other || j == i)
        continue;
      bool same = is_same_view(written, other);
      if (same && (m->arguments[i].apart_from >> j & 1))
        return REFUSE(
            "%s is written, but is the same view as %s, which %s "
            "may still be reading or writing; give it memory of its own",
            name, m->arguments[j].name, m->kernel);
      found =
          same ? APART : twi_overlap(written, extents[i], other, extents[j]);
      if (found == TOO_TANGLED)
        return refuse_tangle(name, m->arguments[j].name);
      if (found == OVERLAPPING)
        return REFUSE(
            "%s is written, but overlaps %s without being the same view", name,
            m->arguments[j].name);
    }
  }
  return TW_OK;
}

tw_status twi_bind(const Manifest *m, const tw_arg *args, size_t count,
                   Binding *out) {
  TWI_TRY(check_count(m, count));
  out->args = args;
  Extent extents[MAX_ARGUMENTS] = {0};
  for (int i = 0; i < m->argument_count; ++i) {
    const Argument *formal = &m->arguments[i];
    TWI_TRY(formal->rank ? check_tensor(formal, &args[i], &extents[i])
                         : bind_scalar(formal, &args[i], &out->scalars[i]));
  }
  for (int dim = 0; dim < m->dims.count; ++dim) {
    DimSource source = m->dim_sources[dim];
    out->dims[dim] = args[source.argument].as.tensor.sizes[source.axis];
  }
  TWI_TRY(check_shapes(m, args, out->dims, NULL));
  return check_overlaps(m, args, extents);
}

tw_status twi_complete(const tw_module *module, tw_arg *args, int64_t *dims,
                       const char *origin) {
  const Manifest *m = &module->manifest;
  const char *origins[MAX_DIMS];
  for (int dim = 0; dim < m->dims.count; ++dim)
    origins[dim] = origin;
  for (int i = 0; i < m->argument_count; ++i) {
    const Argument *formal = &m->arguments[i];
    if (!formal->rank || !args[i].kind)
      continue;
    Extent extent;
    TWI_TRY(check_tensor(formal, &args[i], &extent));
    for (int axis = 0; axis < formal->rank; ++axis) {
      const Expr *size = &formal->shape[axis];
      if (size->kind == EXPR_DIM && dims[size->value] < 0) {
        dims[size->value] = args[i].as.tensor.sizes[axis];
        origins[size->value] = formal->name;
      }
    }
  }
  for (int dim = 0; dim < m->dims.count; ++dim)
    if (dims[dim] < 0)
      return origin
                 ? REFUSE(
                       "no input gives dimension '%s' its value; add %s=NUMBER",
                       m->dims.names[dim], m->dims.names[dim])
                 : REFUSE("%s has to be passed: no input gives '%s' a value",
                          m->arguments[m->dim_sources[dim].argument].name,
                          m->dims.names[dim]);
  for (int i = 0; i < m->argument_count; ++i) {
    const Argument *formal = &m->arguments[i];
    tw_tensor shape = {.dtype = formal->dtype, .rank = formal->rank};
    for (int axis = 0; axis < formal->rank; ++axis)
      TWI_TRY(evaluate_size(m, formal, axis, dims, &shape.sizes[axis]));
    if (formal->rank && !args[i].kind)
      args[i] = (tw_arg){TW_ARG_TENSOR, {shape}};
  }
  return check_shapes(m, args, dims, origins);
}
