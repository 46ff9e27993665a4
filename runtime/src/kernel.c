//===- kernel.c - Load a module into a context ----------------------------===//

#include "kernel.h"

#include "internal.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PORTABLE_CLUSTER = 8 };

static bool runs_target(const Device *device, const Target *target) {
  return target->exact ? device->capability == target->capability
                       : device->capability >= target->capability;
}

/// Names the compiler's target for the device.
static void append_needed_target(const Device *device) {
  twi_error_append(" but the device needs sm_%d%s", device->capability,
                   device->capability == 90 ? "a" : "");
}

void twi_error_append_misfit(const tw_kernel *kernel, int index) {
  const Device *device = &kernel->device;
  const Variant *variant = &kernel->module->manifest.variants[index];
  if (kernel->variants[index].refusal) {
    twi_error_append("%s", kernel->variants[index].refusal);
  } else if (!runs_target(device, &variant->target)) {
    twi_error_append("it is compiled for %s,", variant->target.name);
    append_needed_target(device);
  } else if (variant->shared_bytes > device->max_shared_bytes) {
    twi_error_append(
        "it needs %d bytes of shared memory, but the device allows %d",
        variant->shared_bytes, device->max_shared_bytes);
  } else {
    twi_error_append("the device has no room for a cluster of %d x %d threads",
                     variant->cluster, variant->threads);
  }
}

const char *twi_refusal(const tw_kernel *kernel, int variant) {
  return kernel->variants[variant].refusal;
}

CUlaunchConfig twi_launch_config(const Variant *variant, unsigned clusters) {
  return (CUlaunchConfig){.gridDimX = clusters * variant->cluster,
                          .gridDimY = 1,
                          .gridDimZ = 1,
                          .blockDimX = variant->threads,
                          .blockDimY = 1,
                          .blockDimZ = 1,
                          .sharedMemBytes = variant->shared_bytes};
}

/// Leaves `*out` null, and the reason in the message, if the driver refuses the
/// code. It has many errors for code of another toolkit, so only a lack of
/// memory fails.
static tw_status try_blob(const tw_module *module, Blob blob, CUmodule *out) {
  // The driver needs PTX terminated and a cubin aligned; the payload is
  // neither.
  Arena scratch = {0};
  const char *image =
      twi_copy_terminated(&scratch, module->payload + blob.offset, blob.size);
  if (!image)
    return TWI_OUT_OF_MEMORY();
  char log[1024] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER,
                            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)(sizeof log - 1)};
  CUresult result =
      twi_driver.cuModuleLoadDataEx(out, image, 2, options, values);
  twi_arena_free(&scratch);
  if (twi_driver_check("cuModuleLoadDataEx", result) == TW_OK)
    return TW_OK;
  *out = NULL;
  twi_error_append("%s%s", *log ? ": " : "", log);
  return result == CUDA_ERROR_OUT_OF_MEMORY ? TW_DRIVER_ERROR : TW_OK;
}

/// A stand-in takes no registers, so shared memory has to keep out the blocks
/// that the variant's cost does not count on.
static int count_shared_bytes(const tw_kernel *kernel, int index,
                              const LoadedVariant *code) {
  const Variant *variant = &kernel->module->manifest.variants[index];
  if (!variant->is_pending || !variant->cost ||
      code != &kernel->variants[index])
    return variant->shared_bytes;
  int least =
      kernel->device.max_shared_bytes / (variant->cost->occupancy + 1) + 1;
  return variant->shared_bytes < least ? least : variant->shared_bytes;
}

static tw_status measure_residency(const tw_kernel *kernel, int index,
                                   const LoadedVariant *code, Place place,
                                   int *out) {
  const Variant *variant = &kernel->module->manifest.variants[index];
  int shared_bytes = count_shared_bytes(kernel, index, code);
  if (variant->cluster == 1) {
    TWI_TRY(TWI_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, out,
                     code->function, variant->threads, shared_bytes));
    *out *= place.sm_count;
    return TW_OK;
  }
  // A cluster cannot span two groups of SMs, so dividing would give too many.
  CUlaunchAttribute shape = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                             .value.clusterDim = {variant->cluster, 1, 1}};
  CUlaunchConfig config = twi_launch_config(variant, place.sm_count);
  config.sharedMemBytes = shared_bytes;
  config.attrs = &shape;
  config.numAttrs = 1;
  return TWI_CUDA(cuOccupancyMaxActiveClusters, out, code->function, &config);
}

int twi_resident_clusters(const tw_kernel *kernel, int index,
                          const LoadedVariant *code, Place place) {
  int clusters = code->resident_clusters;
  if (clusters == 0 || place.context == kernel->device.home.context)
    return clusters;
  if (kernel->module->manifest.variants[index].cluster == 1)
    return clusters / kernel->device.home.sm_count * place.sm_count;
  // The driver refuses the question if no group of the SMs is large enough.
  return measure_residency(kernel, index, code, place, &clusters) == TW_OK
             ? clusters
             : 0;
}

/// Gives `out` a function that may take `shared_bytes`, or else a refusal.
static tw_status load_code(const Device *device, const tw_module *module,
                           const Variant *variant, int shared_bytes,
                           LoadedVariant *out) {
  // A cubin runs only within its own generation.
  if (variant->cubin.size &&
      variant->target.capability / 10 == device->capability / 10)
    TWI_TRY(try_blob(module, variant->cubin, &out->code));
  if ((out->from_ptx = !out->code))
    TWI_TRY(try_blob(module, variant->ptx, &out->code));
  // The PTX may be too new for this driver, while another variant's is not.
  if (!out->code)
    return (out->refusal = strdup(tw_last_error())) ? TW_OK
                                                    : TWI_OUT_OF_MEMORY();
  TWI_TRY(
      TWI_CUDA(cuModuleGetFunction, &out->function, out->code, variant->entry));
  return TWI_CUDA(cuFuncSetAttribute, out->function,
                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  shared_bytes);
}

static tw_status make_room(const tw_kernel *kernel, int index,
                           LoadedVariant *code) {
  if (kernel->module->manifest.variants[index].cluster > MAX_PORTABLE_CLUSTER)
    TWI_TRY(TWI_CUDA(cuFuncSetAttribute, code->function,
                     CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
  return measure_residency(kernel, index, code, kernel->device.home,
                           &code->resident_clusters);
}

static tw_status load_variant(tw_kernel *kernel, int index) {
  const Device *device = &kernel->device;
  const Variant *all = kernel->module->manifest.variants;
  const Variant *variant = &all[index];
  LoadedVariant *out = &kernel->variants[index];
  if (!runs_target(device, &variant->target) ||
      variant->shared_bytes > device->max_shared_bytes)
    return TW_OK;
  for (int i = 0; i < index && variant->is_pending && !out->function; ++i)
    if (all[i].is_pending && all[i].ptx.offset == variant->ptx.offset)
      out->function = kernel->variants[i].function;
  if (!out->function)
    TWI_TRY(load_code(device, kernel->module, variant,
                      variant->is_pending ? device->max_shared_bytes
                                          : variant->shared_bytes,
                      out));
  return out->refusal ? TW_OK : make_room(kernel, index, out);
}

static void unload(LoadedVariant *variant) {
  if (variant->code)
    twi_driver.cuModuleUnload(variant->code);
  free(variant->refusal);
}

static bool takes_everything(const Variant *variant) {
  return variant->fact_count == 0 && variant->sizes.range_count == 0 &&
         variant->distinct_count == 0 && variant->cluster == 1 &&
         !variant->cost;
}

static tw_status check_targets(const Manifest *m, const Device *device) {
  for (int i = 0; i < m->variant_count; ++i)
    if (runs_target(device, &m->variants[i].target))
      return TW_OK;
  twi_error_set("%s is compiled for", m->kernel);
  for (int i = 0; i < m->variant_count; ++i) {
    const char *name = m->variants[i].target.name;
    if (i == 0 || strcmp(name, m->variants[i - 1].target.name) != 0)
      twi_error_append(" %s,", name);
  }
  if (!m->variant_count)
    twi_error_append(" no GPU,");
  append_needed_target(device);
  return TW_UNSUPPORTED;
}

static tw_status load_variants(tw_kernel *kernel) {
  const Manifest *m = &kernel->module->manifest;
  bool any_runs = false;
  bool any_refused = false;
  for (int i = 0; i < m->variant_count; ++i) {
    TWI_TRY_IN(load_variant(kernel, i), "cannot load variant %d of %s: ", i,
               m->kernel);
    any_refused |= kernel->variants[i].refusal != NULL;
    if (kernel->variants[i].resident_clusters == 0)
      continue;
    any_runs = true;
    // What follows is for older devices, and might have to be compiled.
    if (takes_everything(&m->variants[i]))
      break;
  }
  if (any_runs)
    return TW_OK;
  TWI_TRY(check_targets(m, &kernel->device));
  twi_error_set("no variant of %s runs on this device", m->kernel);
  for (int i = 0; i < m->variant_count; ++i) {
    twi_error_append("\n  variant %d: ", i);
    twi_error_append_misfit(kernel, i);
  }
  return any_refused ? TW_DRIVER_ERROR : TW_UNSUPPORTED;
}

static tw_status load(tw_kernel *kernel, int device) {
  TWI_TRY(twi_device_open(device, &kernel->device));
  bool pushed;
  TWI_TRY(twi_context_enter(kernel->device.home.context, &pushed));
  return twi_context_leave(pushed, load_variants(kernel));
}

tw_status tw_kernel_load(tw_module *module, int device, tw_kernel **out) {
  TWI_REQUIRE(out);
  *out = NULL;
  TWI_REQUIRE(module);
  tw_kernel *kernel =
      calloc(1, sizeof *kernel +
                    module->manifest.variant_count * sizeof(LoadedVariant));
  if (!kernel)
    return TWI_OUT_OF_MEMORY();
  atomic_fetch_add(&module->references, 1);
  kernel->module = module;
  tw_status status = load(kernel, device);
  if (status == TW_OK)
    *out = kernel;
  else
    tw_kernel_release(kernel);
  return status;
}

static tw_status load_part(const tw_kernel *kernel, int index,
                           const tw_module *part, LoadedVariant *out) {
  const Variant *variant = part->manifest.variants;
  TWI_TRY(
      load_code(&kernel->device, part, variant, variant->shared_bytes, out));
  if (out->refusal)
    return TWI_FAIL(TW_DRIVER_ERROR, "%s", out->refusal);
  return make_room(kernel, index, out);
}

static tw_status supply(tw_kernel *kernel, int index, const tw_module *part) {
  LoadedVariant *code = calloc(1, sizeof *code);
  if (!code)
    return TWI_OUT_OF_MEMORY();
  tw_status status = load_part(kernel, index, part, code);
  // Another thread may have been quicker.
  LoadedVariant *none = NULL;
  if (status != TW_OK || !atomic_compare_exchange_strong(
                             &kernel->variants[index].supplied, &none, code)) {
    unload(code);
    free(code);
  }
  return status;
}

tw_status twi_supply(tw_kernel *kernel, int index, const tw_module *part) {
  if (kernel->variants[index].supplied)
    return TW_OK;
  bool pushed;
  TWI_TRY(twi_context_enter(kernel->device.home.context, &pushed));
  TWI_TRY_IN(twi_context_leave(pushed, supply(kernel, index, part)),
             "cannot load variant %d of %s: ", index,
             kernel->module->manifest.kernel);
  return TW_OK;
}

/// Ignores the driver's results. Nothing can be done about a failure here, as
/// at exit, and the message of a failed load must survive its clean-up.
void tw_kernel_release(tw_kernel *kernel) {
  if (!kernel)
    return;
  bool pushed = kernel->device.home.context &&
                twi_driver.cuCtxPushCurrent_v2(kernel->device.home.context) ==
                    CUDA_SUCCESS;
  for (int i = 0; i < kernel->module->manifest.variant_count; ++i) {
    LoadedVariant *supplied = kernel->variants[i].supplied;
    if (supplied)
      unload(supplied);
    free(supplied);
    unload(&kernel->variants[i]);
  }
  CUcontext popped;
  if (pushed)
    twi_driver.cuCtxPopCurrent_v2(&popped);
  twi_device_close(&kernel->device);
  tw_module_release(kernel->module);
  free(kernel);
}
