//===- select.c - Choose a launch's variant and grid ----------------------===//

#include "select.h"

#include "dtype.h"
#include "tensor_map.h"

#include <float.h>
#include <inttypes.h>
#include <stdatomic.h>

/// Yields false. Formatting is too slow for a launch that goes on to succeed
/// with a later variant, so reasons are given on a second pass.
#define REJECT(explain, ...)                                                   \
  ((explain) ? twi_error_append(__VA_ARGS__) : (void)0, false)

static bool is_aligned(const char *name, const tw_tensor *tensor,
                       int contiguous_axis, bool explain) {
  if ((uintptr_t)tensor->data % TMA_ALIGNMENT != 0)
    return REJECT(explain, "%s must be aligned to 16 bytes, but is at %p", name,
                  tensor->data);
  for (int axis = 0; axis < tensor->rank; ++axis) {
    int64_t size = tensor->sizes[axis];
    if (size > INT32_MAX)
      return REJECT(explain,
                    "%s must have sizes under 2^31, but axis %d has %" PRId64,
                    name, axis, size);
    if (axis == contiguous_axis || size == 1)
      continue;
    int64_t stride = tensor->strides[axis] * twi_dtype(tensor->dtype)->bytes;
    if (stride <= 0 || stride % TMA_ALIGNMENT != 0 ||
        stride >= TMA_STRIDE_LIMIT)
      return REJECT(explain,
                    "%s must have a stride on axis %d that is a positive "
                    "multiple of 16 bytes under 2^40, but it is %" PRId64
                    " bytes",
                    name, axis, stride);
  }
  return true;
}

static bool holds(const Fact *fact, const char *name, const tw_tensor *tensor,
                  bool explain) {
  if (twi_is_empty(tensor))
    return true;
  int axis = fact->contiguous_axis;
  if (tensor->sizes[axis] > 1 && tensor->strides[axis] != 1)
    return REJECT(
        explain,
        "%s must be contiguous along axis %d, but its stride there is %" PRId64,
        name, axis, tensor->strides[axis]);
  if (fact->aligned && !is_aligned(name, tensor, axis, explain))
    return false;
  int64_t row_bytes = tensor->sizes[axis] * twi_dtype(tensor->dtype)->bytes;
  if (fact->whole_rows && row_bytes % TMA_ALIGNMENT != 0)
    return REJECT(
        explain,
        "%s must be a multiple of 16 bytes long on axis %d, but is %" PRId64
        " bytes",
        name, axis, row_bytes);
  return true;
}

static bool contains(const SizeBox *box, const Request *r, bool explain) {
  for (int i = 0; i < box->range_count; ++i) {
    SizeRange range = box->ranges[i];
    int64_t size = r->binding.dims[range.dim];
    if (size < range.min || size > range.max)
      return REJECT(explain,
                    "%s must be from %" PRId64 " to %" PRId64
                    ", but is %" PRId64,
                    r->kernel->module->manifest.dims.names[range.dim],
                    range.min, range.max, size);
  }
  return true;
}

/// A pending variant is judged by its stand-in even once it has its own code,
/// so that no launch's variant depends on what has been compiled.
static int count_resident(const Request *r, int index) {
  return twi_resident_clusters(r->kernel, index, &r->kernel->variants[index],
                               r->place);
}

static bool applies(const Request *r, int index, bool explain) {
  const Manifest *m = &r->kernel->module->manifest;
  const Variant *variant = &m->variants[index];
  const Binding *binding = &r->binding;
  if (count_resident(r, index) == 0) {
    if (explain)
      twi_error_append_misfit(r->kernel, index);
    return false;
  }
  bool has_sizes = contains(&variant->sizes, r, explain);
  for (int i = 0; i < variant->other_size_count && !has_sizes; ++i)
    has_sizes = contains(&variant->other_sizes[i], r, false);
  if (!has_sizes)
    return false;
  for (int i = 0; i < variant->fact_count; ++i) {
    const Fact *fact = &variant->facts[i];
    if (!holds(fact, m->arguments[fact->argument].name,
               &binding->args[fact->argument].as.tensor, explain))
      return false;
  }
  for (int i = 0; i < variant->distinct_count; ++i) {
    Distinct pair = variant->distinct[i];
    if (binding->args[pair.read].as.tensor.data ==
        binding->args[pair.written].as.tensor.data)
      return REJECT(explain, "%s and %s must not be one view",
                    m->arguments[pair.read].name,
                    m->arguments[pair.written].name);
  }
  if (r->sm_budget && r->sm_budget < (uint32_t)variant->cluster)
    return REJECT(explain,
                  "its clusters of %d blocks exceed the SM budget of %u",
                  variant->cluster, r->sm_budget);
  return true;
}

static tw_status size_grid(const Request *r, Selection *out) {
  const Manifest *m = &r->kernel->module->manifest;
  const Variant *variant = &m->variants[out->variant];
  // The driver takes up to 2^31 - 1 blocks; the code loops over any more work.
  out->clusters =
      variant->persistent
          ? twi_resident_clusters(r->kernel, out->variant, out->code, r->place)
          : INT32_MAX / variant->cluster;
  // Only supplied code can fail here, where its stand-in did not.
  if (out->clusters == 0) {
    twi_error_set("variant %d of %s does not run: ", out->variant, m->kernel);
    twi_error_append_misfit(r->kernel, out->variant);
    return TW_UNSUPPORTED;
  }
  if (r->sm_budget && r->sm_budget / variant->cluster < out->clusters)
    out->clusters = r->sm_budget / variant->cluster;
  if (!variant->has_work)
    return TW_OK;
  int64_t work;
  TWI_TRY_IN(twi_expr_evaluate(&variant->work, r->binding.dims, &work),
             "the work of %s: ", m->kernel);
  if (work < 0 || work > INT32_MAX)
    return TWI_FAIL(TW_INVALID_ARGUMENT,
                    "%s would have %" PRId64
                    " work items, but must have from 0 to 2^31 - 1",
                    m->kernel, work);
  if (work < out->clusters)
    out->clusters = (unsigned)work;
  return TW_OK;
}

static double count_bytes(const Manifest *m, const Binding *binding) {
  double total = 0;
  for (int i = 0; i < m->argument_count; ++i) {
    const Argument *formal = &m->arguments[i];
    double bytes = formal->rank ? twi_dtype(formal->dtype)->bytes : 0;
    for (int axis = 0; axis < formal->rank; ++axis)
      bytes *= (double)binding->args[i].as.tensor.sizes[axis];
    total += bytes;
  }
  return total;
}

/// Among `first`, which applies, and those of its target that follow it with
/// costs. Unless `must_apply`, only the sizes and the budget matter.
static int find_cheapest(const Request *r, int first, bool must_apply) {
  const Manifest *m = &r->kernel->module->manifest;
  struct Workload load = {.bytes = count_bytes(m, &r->binding)};
  int64_t sms = r->place.sm_count;
  int cheapest = first;
  double least = DBL_MAX;
  for (int i = first; i < m->variant_count && m->variants[i].cost; ++i) {
    const Variant *variant = &m->variants[i];
    if (variant->target.capability != m->variants[first].target.capability)
      break;
    load.blocks = variant->cluster;
    load.clusters = count_resident(r, i);
    // More blocks than were priced have to share an SM, so they do not count.
    if (sms / variant->cluster * variant->cost->occupancy < load.clusters)
      load.clusters = sms / variant->cluster * variant->cost->occupancy;
    if (r->sm_budget && r->sm_budget / variant->cluster < load.clusters)
      load.clusters = r->sm_budget / variant->cluster;
    load.occupancy = (load.clusters * load.blocks + sms - 1) / sms;
    if (load.clusters == 0 ||
        twi_expr_evaluate(&variant->cost->work, r->binding.dims, &load.items) !=
            TW_OK ||
        twi_expr_evaluate(&variant->cost->trips, r->binding.dims,
                          &load.trips) != TW_OK)
      continue;
    double time = twi_estimate(&variant->cost->terms, &load);
    if (time < least && load.items <= INT32_MAX &&
        (!must_apply || applies(r, i, false))) {
      least = time;
      cheapest = i;
    }
  }
  return cheapest;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
  return hash ^ hash >> 32;
}

/// Pricing a module's variants takes a microsecond, so the winner is kept: in
/// one word, under the high bits of a hash of all that the prices depend on.
static int choose(const Request *r, int first) {
  const Manifest *m = &r->kernel->module->manifest;
  if (!m->variants[first].cost)
    return first;
  uint64_t hash = mix(1, (uint64_t)r->sm_budget << 32 |
                             r->place.sm_count * MAX_VARIANTS | first);
  for (int i = 0; i < m->dims.count; ++i)
    hash = mix(hash, r->binding.dims[i]);
  _Atomic uint64_t *place =
      &((tw_kernel *)r->kernel)->choices[hash % REMEMBERED_CHOICES];
  uint64_t word = atomic_load_explicit(place, memory_order_relaxed);
  if (word / MAX_VARIANTS != hash / MAX_VARIANTS) {
    word = hash - hash % MAX_VARIANTS + find_cheapest(r, first, false);
    atomic_store_explicit(place, word, memory_order_relaxed);
  }
  int cheapest = (int)(word % MAX_VARIANTS);
  return applies(r, cheapest, false) ? cheapest : find_cheapest(r, first, true);
}

tw_status twi_pick(const Request *r, int *variant) {
  const Manifest *m = &r->kernel->module->manifest;
  for (int i = 0; i < m->variant_count; ++i) {
    if (!applies(r, i, false))
      continue;
    *variant = choose(r, i);
    return TW_OK;
  }
  twi_error_set("no variant of %s takes this launch", m->kernel);
  for (int i = 0; i < m->variant_count; ++i) {
    twi_error_append("\n  variant %d: ", i);
    applies(r, i, true);
  }
  return TW_UNSUPPORTED;
}

tw_status twi_select(const Request *r, Selection *out) {
  const Manifest *m = &r->kernel->module->manifest;
  TWI_TRY(twi_pick(r, &out->variant));
  out->code = &r->kernel->variants[out->variant];
  if (m->variants[out->variant].is_pending)
    out->code = out->code->supplied;
  if (!out->code)
    return TWI_FAIL(TW_UNSUPPORTED,
                    "variant %d of %s has no code: this module is an outline "
                    "from a cache, not the output of `tilewright compile`",
                    out->variant, m->kernel);
  return size_grid(r, out);
}
