//===- launch.c - Plan and enqueue a launch -------------------------------===//

#include "internal.h"
#include "overlap.h"
#include "select.h"
#include "tensor_map.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a narrow scalar is passed as the start of its 64-bit slot");

enum { MAX_STRUCT_SIZE = 4096 };

typedef struct Launch {
  tw_launch_options options;
  Request request;
  /// For twi_context_leave.
  bool pushed;
  Selection selection;
  /// The address that the kernel is given for an empty tensor.
  void *stand_in;
  uint32_t blocks;
  uint64_t workspace_bytes;
} Launch;

static tw_status check_struct_size(const char *type, uint32_t given,
                                   size_t least) {
  if (given < least || given > MAX_STRUCT_SIZE)
    return TWI_FAIL(TW_INVALID_ARGUMENT,
                    "struct_size is %u, but must be sizeof(%s)", given, type);
  return TW_OK;
}

/// A program built with a later header may pass a longer struct, so long as it
/// leaves the fields that this runtime does not know at their defaults.
static tw_status read_options(const tw_launch_options *given,
                              tw_launch_options *out) {
  *out = (tw_launch_options){0};
  if (!given)
    return TW_OK;
  TWI_TRY(
      check_struct_size("tw_launch_options", given->struct_size, sizeof *out));
  for (size_t i = sizeof *out; i < given->struct_size; ++i)
    if (((const char *)given)[i])
      return TWI_FAIL(
          TW_UNSUPPORTED,
          "the launch option at byte %zu is newer than this runtime", i);
  *out = *given;
  return TW_OK;
}

/// Checks the call, and makes its context current.
static tw_status begin(const tw_kernel *kernel, const tw_arg *args,
                       size_t count, const tw_launch_options *options,
                       Launch *out) {
  TWI_TRY(read_options(options, &out->options));
  Request *request = &out->request;
  request->kernel = kernel;
  request->sm_budget = out->options.sm_budget;
  TWI_TRY(twi_bind(&kernel->module->manifest, args, count, &request->binding));
  out->stand_in = twi_find_stand_in(args, count);
  return twi_place_enter(&kernel->device, out->options.stream, &request->place,
                         &out->pushed);
}

static tw_status decide(const tw_kernel *kernel, Launch *out) {
  TWI_TRY(twi_select(&out->request, &out->selection));
  const Variant *variant =
      &kernel->module->manifest.variants[out->selection.variant];
  // No map can be made then, and there is no element to compute.
  if (!out->stand_in && variant->map_count)
    out->selection.clusters = 0;
  out->blocks = out->selection.clusters * variant->cluster;
  out->workspace_bytes =
      out->blocks == 0
          ? 0
          : variant->workspace.fixed +
                (uint64_t)variant->workspace.per_block * out->blocks;
  return TW_OK;
}

static tw_status check_workspace(const Manifest *m, const Launch *launch) {
  const tw_launch_options *given = &launch->options;
  if (launch->workspace_bytes == 0)
    return TW_OK;
  if (!given->workspace)
    return TWI_FAIL(TW_INVALID_ARGUMENT, "none was given");
  if (given->workspace_bytes < launch->workspace_bytes)
    return TWI_FAIL(TW_INVALID_ARGUMENT, "the one given has %" PRIu64,
                    given->workspace_bytes);
  if ((uintptr_t)given->workspace % TW_WORKSPACE_ALIGNMENT != 0)
    return TWI_FAIL(TW_INVALID_ARGUMENT,
                    "the one given is at %p, which is not aligned to %d bytes",
                    given->workspace, TW_WORKSPACE_ALIGNMENT);
  tw_tensor bytes = {
      given->workspace, TW_I8, 1, {(int64_t)launch->workspace_bytes}, {1}};
  for (int i = 0; i < m->argument_count; ++i) {
    const tw_tensor *tensor = &launch->request.binding.args[i].as.tensor;
    Extent own, other;
    if (m->arguments[i].rank && !twi_is_empty(tensor) &&
        twi_measure(&bytes, &own) && twi_measure(tensor, &other) &&
        twi_overlap(&bytes, own, tensor, other) != APART)
      return TWI_FAIL(TW_INVALID_ARGUMENT, "the one given overlaps %s",
                      m->arguments[i].name);
  }
  return TW_OK;
}

/// Points each of `values` at a parameter's value. The driver copies them.
static tw_status gather_params(const Manifest *m, const Variant *variant,
                               const Launch *launch, CUtensorMap *maps,
                               const void **values) {
  const Binding *binding = &launch->request.binding;
  for (int i = 0; i < variant->param_count; ++i) {
    const Param *param = &variant->params[i];
    const tw_tensor *tensor = &binding->args[param->argument].as.tensor;
    switch (param->kind) {
    case PARAM_TENSOR_MAP:
      TWI_TRY_IN(twi_encode_tensor_map(param, tensor, launch->stand_in, maps),
                 "%s: ", m->arguments[param->argument].name);
      values[i] = maps++;
      break;
    case PARAM_POINTER:
      // A kernel makes a view's map from this.
      values[i] = (const void *)(twi_is_empty(tensor) ? &launch->stand_in
                                                      : &tensor->data);
      break;
    case PARAM_STRIDE:
      values[i] = &tensor->strides[param->axis];
      break;
    case PARAM_DIM:
      values[i] = &binding->dims[param->dim];
      break;
    case PARAM_SCALAR:
      values[i] = &binding->scalars[param->argument];
      break;
    case PARAM_WORKSPACE:
      values[i] = (const void *)&launch->options.workspace;
      break;
    }
  }
  return TW_OK;
}

static tw_status enqueue(const tw_kernel *kernel, Launch *launch) {
  const Manifest *m = &kernel->module->manifest;
  TWI_TRY(decide(kernel, launch));
  if (launch->selection.clusters == 0)
    return TW_OK;
  TWI_TRY_IN(check_workspace(m, launch),
             "%s needs a workspace of %" PRIu64 " bytes, but ", m->kernel,
             launch->workspace_bytes);
  const Variant *variant = &m->variants[launch->selection.variant];
  CUtensorMap maps[MAX_TENSOR_MAPS];
  const void *values[MAX_PARAMS];
  TWI_TRY(gather_params(m, variant, launch, maps, values));

  // The cluster's shape needs no attribute, because the code declares it.
  CUlaunchAttribute early = {
      .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
      .value.programmaticStreamSerializationAllowed = 1};
  CUlaunchConfig config =
      twi_launch_config(variant, launch->selection.clusters);
  config.hStream = launch->options.stream;
  // Blocks that start early would wait on the SMs that a budget leaves free.
  if (variant->early_launch && !launch->options.sm_budget) {
    config.attrs = &early;
    config.numAttrs = 1;
  }
  return TWI_CUDA(cuLaunchKernelEx, &config, launch->selection.code->function,
                  (void **)values, NULL);
}

tw_status tw_kernel_launch(const tw_kernel *kernel, const tw_arg *args,
                           size_t count, const tw_launch_options *options) {
  TWI_REQUIRE(kernel);
  if (count)
    TWI_REQUIRE(args);
  Launch launch;
  TWI_TRY(begin(kernel, args, count, options, &launch));
  return twi_context_leave(launch.pushed, enqueue(kernel, &launch));
}

tw_status tw_kernel_plan(const tw_kernel *kernel, const tw_arg *args,
                         size_t count, const tw_launch_options *options,
                         tw_launch_plan *plan) {
  TWI_REQUIRE(kernel);
  TWI_REQUIRE(plan);
  if (count)
    TWI_REQUIRE(args);
  uint32_t size = plan->struct_size;
  TWI_TRY(check_struct_size("tw_launch_plan", size, sizeof *plan));
  Launch launch;
  TWI_TRY(begin(kernel, args, count, options, &launch));
  TWI_TRY(twi_context_leave(launch.pushed, decide(kernel, &launch)));
  memset(plan, 0, size);
  plan->struct_size = size;
  plan->variant = launch.selection.variant;
  plan->blocks = launch.blocks;
  plan->workspace_bytes = launch.workspace_bytes;
  plan->from_ptx = launch.selection.code->from_ptx;
  return TW_OK;
}

tw_status twi_find_pending(const tw_kernel *kernel, const tw_arg *args,
                           size_t count, const tw_launch_options *options,
                           int *variant) {
  Launch launch;
  TWI_TRY(begin(kernel, args, count, options, &launch));
  TWI_TRY(twi_context_leave(launch.pushed, twi_pick(&launch.request, variant)));
  if (!kernel->module->manifest.variants[*variant].is_pending)
    *variant = -1;
  return TW_OK;
}
