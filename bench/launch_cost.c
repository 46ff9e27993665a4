//===- launch_cost.c - Launches in a loop, for launch_cost.py to time -----===//
// Each function returns null, or else what went wrong.

#include <tilewright/runtime.h>

static tw_kernel *kernel;

/// Loads a module of kernels/gemm.mlir, for as long as the process lasts.
const char *load_gemm(const void *image, size_t size, int device) {
  tw_module *module;
  if (tw_module_open(image, size, &module) != TW_OK ||
      tw_kernel_load(module, device, &kernel) != TW_OK)
    return tw_last_error();
  tw_module_release(module);
  return NULL;
}

/// Launches it `count` times, on square bf16 matrices.
const char *launch_gemms(void *a, void *b, void *c, int64_t n, int count) {
  for (int i = 0; i < count; ++i) {
    tw_arg args[] = {
        {TW_ARG_TENSOR, {.tensor = {a, TW_BF16, 2, {n, n}, {n, 1}}}},
        {TW_ARG_TENSOR, {.tensor = {b, TW_BF16, 2, {n, n}, {1, n}}}},
        {TW_ARG_TENSOR, {.tensor = {c, TW_BF16, 2, {n, n}, {n, 1}}}},
        {TW_ARG_REAL, {.real = 1.0}},
        {TW_ARG_REAL, {.real = 0.0}},
    };
    if (tw_kernel_launch(kernel, args, 5, NULL) != TW_OK)
      return tw_last_error();
  }
  return NULL;
}
