//===- stress.c - Many launches from many threads -------------------------===//
// Usage: stress MODULE...   Each is kernels/gemm.mlir, compiled with T=f32.
//
// Each thread has a stream, a problem and a workspace of its own, and no
// current context while it launches. Every launch adds to c, exactly, so one
// that is lost, repeated, overtaken or given another's arguments leaves c
// wrong. The output, as JSON, says what is wrong and how much memory grew.

#include "tilewright/runtime.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 8, WARM_UP = 2500, MEASURED = 12500, QUEUED = 250 };
enum { MAX_ROWS = 256, COLUMNS = 136, DEPTH = 32, NON_BLOCKING = 1 };

typedef struct Worker {
  pthread_t thread;
  tw_kernel *kernel;
  tw_launch_options options;
  tw_arg args[5];
  int rows;
  /// The sum of alpha over all launches.
  int total;
  float a[MAX_ROWS][DEPTH], weight[COLUMNS][DEPTH], c[MAX_ROWS][COLUMNS];
} Worker;

typedef struct Usage {
  long heap, resident, device;
} Usage;

static Worker workers[THREADS];
static pthread_barrier_t meeting;
static void *driver, *context;

static void require(int holds, const char *otherwise) {
  if (holds)
    return;
  (void)fprintf(stderr, "error: %s\n", otherwise);
  _exit(1);
}

static void check(tw_status status) {
  require(status == TW_OK, tw_last_error());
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

static tw_arg matrix(void *data, int rows, int columns, int down, int across) {
  return (tw_arg){TW_ARG_TENSOR,
                  {{data, TW_F32, 2, {rows, columns}, {down, across}}}};
}

/// No product is over 4 * DEPTH, which keeps every sum under 2^24.
static void prepare(Worker *w, int number) {
  w->rows = MAX_ROWS - 29 * number;
  for (int k = 0; k < DEPTH; ++k) {
    for (int m = 0; m < w->rows; ++m)
      w->a[m][k] = (float)((m * k + m / 5 + number) % 5 - 2);
    for (int n = 0; n < COLUMNS; ++n)
      w->weight[n][k] = (float)((n + k * (number + 1)) % 3);
  }
  w->args[0] = matrix(upload(w->a, sizeof w->a), w->rows, DEPTH, DEPTH, 1);
  w->args[1] =
      matrix(upload(w->weight, sizeof w->weight), DEPTH, COLUMNS, 1, DEPTH);
  w->args[2] = matrix(upload(w->c, sizeof w->c), w->rows, COLUMNS, COLUMNS, 1);
  w->args[3] = w->args[4] = (tw_arg){TW_ARG_INTEGER, {.integer = 1}};

  w->options.struct_size = sizeof w->options;
  CUDA("cuStreamCreate", (void **, unsigned), &w->options.stream, NON_BLOCKING);
  tw_launch_plan plan = {.struct_size = sizeof plan};
  check(tw_kernel_plan(w->kernel, w->args, 5, &w->options, &plan));
  require(plan.workspace_bytes <= sizeof w->c, "the workspace is too large");
  w->options.workspace = upload(w->c, sizeof w->c);
  w->options.workspace_bytes = plan.workspace_bytes;
}

static void launch(Worker *w, int count) {
  for (int i = 1; i <= count; ++i) {
    w->args[3].as.integer = 1 + i % 3;
    w->total += 1 + i % 3;
    check(tw_kernel_launch(w->kernel, w->args, 5, &w->options));
    // The driver's own memory may grow with the length of a queue.
    if (i % QUEUED != 0)
      continue;
    void *popped = NULL;
    CUDA("cuCtxPushCurrent_v2", (void *), context);
    CUDA("cuStreamSynchronize", (void *), w->options.stream);
    CUDA("cuCtxPopCurrent_v2", (void **), &popped);
  }
}

/// After each round, the main thread measures between the two meetings.
static void *work(void *worker) {
  for (int round = 0; round < 2; ++round) {
    launch(worker, round == 0 ? WARM_UP : MEASURED);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
  }
  return NULL;
}

static Usage measure_after_round(void) {
  pthread_barrier_wait(&meeting);
  size_t unused = 0;
  size_t total = 0;
  CUDA("cuMemGetInfo_v2", (size_t *, size_t *), &unused, &total);
  char line[256] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  require(file && fgets(line, sizeof line, file), "cannot read statm");
  (void)fclose(file);
  char *second = NULL;
  (void)strtol(line, &second, 10);
  struct mallinfo2 heap = mallinfo2();
  Usage usage = {(long)(heap.uordblks + heap.hblkhd),
                 strtol(second, NULL, 10) * sysconf(_SC_PAGESIZE),
                 (long)(total - unused)};
  pthread_barrier_wait(&meeting);
  return usage;
}

/// The rows past the last must still be zero, as they are in a.
static int count_wrong(Worker *w) {
  CUDA("cuMemcpyDtoH_v2", (void *, void *, size_t), w->c,
       w->args[2].as.tensor.data, sizeof w->c);
  int wrong = 0;
  for (int m = 0; m < MAX_ROWS; ++m)
    for (int n = 0; n < COLUMNS; ++n) {
      float sum = 0;
      for (int k = 0; k < DEPTH; ++k)
        sum += w->a[m][k] * w->weight[n][k];
      wrong += w->c[m][n] != sum * (float)w->total;
    }
  return wrong;
}

int main(int argc, char **argv) {
  int modules = argc - 1;
  require(modules >= 1 && modules <= THREADS, "usage: stress MODULE...");
  for (int i = 0; i < modules; ++i) {
    tw_module *module = NULL;
    check(tw_module_open_file(argv[i + 1], &module));
    check(tw_kernel_load(module, 0, &workers[i].kernel));
    tw_module_release(module);
  }
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  CUDA("cuDevicePrimaryCtxRetain", (void **, int), &context, 0);
  CUDA("cuCtxPushCurrent_v2", (void *), context);
  for (int i = 0; i < THREADS; ++i) {
    workers[i].kernel = workers[i % modules].kernel;
    prepare(&workers[i], i);
  }
  // The streams do not wait for the uploads.
  CUDA("cuCtxSynchronize", (void), );

  pthread_barrier_init(&meeting, NULL, THREADS + 1);
  for (int i = 0; i < THREADS; ++i)
    require(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0,
            "cannot start a thread");
  Usage before = measure_after_round();
  Usage after = measure_after_round();
  int wrong = 0;
  for (int i = 0; i < THREADS; ++i) {
    pthread_join(workers[i].thread, NULL);
    wrong += count_wrong(&workers[i]);
  }
  for (int i = 0; i < modules; ++i)
    tw_kernel_release(workers[i].kernel);
  printf("{\"launches\": %d, \"wrong\": %d, \"heap\": %ld, \"resident\": %ld, "
         "\"device\": %ld}\n",
         THREADS * MEASURED, wrong, after.heap - before.heap,
         after.resident - before.resident, after.device - before.device);
  return 0;
}
