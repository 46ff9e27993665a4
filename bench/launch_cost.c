//===- launch_cost.c - Launches in a loop, for launch_cost.py to time -----===//

#include <tilewright/runtime.h>

/// Launches kernels/gemm.mlir `count` times, on square bf16 matrices.
tw_status launch_gemms(const tw_kernel *kernel, void *a, void *b, void *c,
                       int64_t n, int count) {
  for (int i = 0; i < count; ++i) {
    tw_arg args[] = {
        {TW_ARG_TENSOR, {.tensor = {a, TW_BF16, 2, {n, n}, {n, 1}}}},
        {TW_ARG_TENSOR, {.tensor = {b, TW_BF16, 2, {n, n}, {1, n}}}},
        {TW_ARG_TENSOR, {.tensor = {c, TW_BF16, 2, {n, n}, {n, 1}}}},
        {TW_ARG_REAL, {.real = 1.0}},
        {TW_ARG_REAL, {.real = 0.0}},
    };
    tw_status status = tw_kernel_launch(kernel, args, 5, NULL);
    if (status != TW_OK)
      return status;
  }
  return TW_OK;
}
