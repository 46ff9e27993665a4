// Usage: program linear.twm

#include <tilewright/runtime.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { M = 200, N = 40, K = 48 };

static uint16_t x[M][K], w[N][K], bias[N], y[M][N];
static void *driver;

#define REQUIRE(condition)                                                     \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "not so: %s\n%s\n", #condition, tw_last_error());        \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

#define CUDA(name, parameters, ...)                                            \
  do {                                                                         \
    int(*function) parameters;                                                 \
    *(void **)&function = dlsym(driver, name);                                 \
    REQUIRE(function != NULL && function(__VA_ARGS__) == 0);                   \
  } while (0)

// The f16 of a whole number under 2048 in size.
static uint16_t half(int value) {
  int size = abs(value), exponent = 25;
  if (size == 0)
    return 0;
  for (; size < 1024; size *= 2)
    --exponent;
  return (uint16_t)((value < 0) << 15 | exponent << 10 | (size - 1024));
}

static int x_at(int m, int k) { return (m + 3 * k) % 7 - 3; }
static int w_at(int n, int k) { return (n * k + n) % 5 - 2; }

static tw_arg tensor(const void *from, int rank, int rows, int columns) {
  tw_arg arg;
  tw_tensor *t = &arg.as.tensor;
  size_t size = sizeof(uint16_t) * rows * columns;
  memset(&arg, 0, sizeof arg);
  arg.kind = TW_ARG_TENSOR;
  t->dtype = TW_F16;
  t->rank = rank;
  t->sizes[0] = rows;
  t->strides[0] = t->sizes[1] = columns;
  t->strides[1] = 1;
  CUDA("cuMemAlloc_v2", (void **, size_t), &t->data, size);
  CUDA("cuMemcpyHtoD_v2", (void *, const void *, size_t), t->data, from, size);
  return arg;
}

static void run(tw_module *module, tw_kernel *kernel, int rows, int tuned) {
  memset(y, 0xFF, sizeof y);
  tw_arg args[] = {tensor(x, 2, rows, K), tensor(w, 2, N, K),
                   tensor(bias, 1, N, 1), tensor(y, 2, rows, N)};
  int64_t dims[TW_MAX_DIMS];
  REQUIRE(tw_module_bind(module, args, 4, dims) == TW_OK);
  REQUIRE(dims[0] == rows && dims[1] == K && dims[2] == N);
  REQUIRE(tw_kernel_launch(kernel, args, 3, NULL) == TW_INVALID_ARGUMENT);

  tw_launch_options options = {.struct_size = sizeof options, .sm_budget = 4};
  tw_launch_plan plan = {.struct_size = sizeof plan};
  REQUIRE(tw_kernel_plan(kernel, args, 4, &options, &plan) == TW_OK);
  REQUIRE((plan.variant == 0) == tuned && plan.workspace_bytes == 0);
  REQUIRE(plan.blocks >= 1 && plan.blocks <= 4);
  REQUIRE(tw_kernel_launch(kernel, args, 4, &options) == TW_OK);
  CUDA("cuMemcpyDtoH_v2", (void *, void *, size_t), y, args[3].as.tensor.data,
       rows * sizeof y[0]);
  for (int m = 0; m < rows; ++m)
    for (int n = 0; n < N; ++n) {
      int sum = n - 20;
      for (int k = 0; k < K; ++k)
        sum += x_at(m, k) * w_at(n, k);
      REQUIRE(y[m][n] == half(sum > 0 ? sum : 0));
    }
}

int main(int argc, char **argv) {
  tw_module *module = NULL;
  tw_kernel *kernel = NULL;
  void *context = NULL;
  REQUIRE(argc == 2 && tw_module_open_file(argv[1], &module) == TW_OK);
  REQUIRE(strstr(tw_module_manifest(module, NULL), "\"linear\""));
  REQUIRE(strstr(tw_module_source(module, NULL), "tile.kernel @linear"));
  REQUIRE(tw_kernel_load(module, 0, &kernel) == TW_OK);
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  CUDA("cuDevicePrimaryCtxRetain", (void **, int), &context, 0);
  CUDA("cuCtxPushCurrent_v2", (void *), context);

  for (int k = 0; k < K; ++k) {
    for (int m = 0; m < M; ++m)
      x[m][k] = half(x_at(m, k));
    for (int n = 0; n < N; ++n) {
      w[n][k] = half(w_at(n, k));
      bias[n] = half(n - 20);
    }
  }
  run(module, kernel, 70, 1);
  run(module, kernel, M, 0);
  tw_kernel_release(kernel);
  tw_module_release(module);
  puts("right");
  return 0;
}
