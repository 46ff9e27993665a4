// Multiplies two int8 matrices on the GPU, and checks the product.
//
// The program takes its memory from the CUDA driver, which it opens itself. One
// that uses the CUDA runtime would call cudaMalloc and cudaMemcpy instead.

#include "int_matmul.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 300, COLUMNS = 200, DEPTH = 80 };

static int8_t a[ROWS][DEPTH], weight[COLUMNS][DEPTH];
static int32_t c[ROWS][COLUMNS];
static void *driver;

static void require(int holds, const char *otherwise) {
  if (holds)
    return;
  (void)fprintf(stderr, "error: %s\n", otherwise);
  exit(1);
}

#define CUDA(name, parameters, ...)                                            \
  do {                                                                         \
    int(*function) parameters;                                                 \
    *(void **)&function = dlsym(driver, name);                                 \
    require(function && function(__VA_ARGS__) == 0, name " failed");           \
  } while (0)

static void *upload(const void *from, size_t size) {
  void *to = NULL;
  CUDA("cuMemAlloc_v2", (void **, size_t), &to, size);
  CUDA("cuMemcpyHtoD_v2", (void *, const void *, size_t), to, from, size);
  return to;
}

static int count_wrong(void) {
  int wrong = 0;
  for (int m = 0; m < ROWS; ++m)
    for (int n = 0; n < COLUMNS; ++n) {
      int32_t sum = 0;
      for (int k = 0; k < DEPTH; ++k)
        sum += a[m][k] * weight[n][k];
      wrong += c[m][n] != sum;
    }
  return wrong;
}

int main(void) {
  // This loads into device 0's primary context, which the memory must share.
  tw_kernel *kernel = NULL;
  tw_status status = int_matmul_load(0, &kernel);
  require(status == TW_OK, tw_last_error());
  void *context = NULL;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  CUDA("cuDevicePrimaryCtxRetain", (void **, int), &context, 0);
  CUDA("cuCtxPushCurrent_v2", (void *), context);

  for (int k = 0; k < DEPTH; ++k) {
    for (int m = 0; m < ROWS; ++m)
      a[m][k] = (int8_t)((m + 3 * k) % 255 - 127);
    for (int n = 0; n < COLUMNS; ++n)
      weight[n][k] = (int8_t)((5 * n + k) % 255 - 127);
  }
  // The kernel declares b column-major, which is how a weight lies.
  int_matmul_args args = {.M = ROWS, .N = COLUMNS, .K = DEPTH};
  args.a.data = upload(a, sizeof a);
  args.b.data = upload(weight, sizeof weight);
  args.c.data = upload(c, sizeof c);
  status = int_matmul_launch(kernel, &args, NULL);
  require(status == TW_OK, tw_last_error());
  CUDA("cuMemcpyDtoH_v2", (void *, void *, size_t), c, args.c.data, sizeof c);
  tw_kernel_release(kernel);

  require(count_wrong() == 0, "the product is wrong");
  printf("all %d elements are right\n", ROWS * COLUMNS);
  return 0;
}
