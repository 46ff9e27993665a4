//===- fake_driver.c - A libcuda.so.1 that needs no GPU -------------------===//
// It refuses what cuda.h says the real driver refuses, logs each call as a line
// of JSON, counts what is not given back, and can fail any one call.
//
// Its "code" is text: `PTX` or `\x7fELF`, the entry's name, and the size of
// each parameter, as in "PTX gemm 128 8 4". It also reads the compiler's PTX.

#include "fake_driver.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  NO_BINARY_FOR_GPU = 209,
  INVALID_PTX = 218,
  UNSUPPORTED_PTX_VERSION = 222,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  INVALID_CLUSTER_SIZE = 912
};

enum { MAX_DEVICES = 4, MAX_DEPTH = 16, MAX_PARAMS = 256 };
enum { MAX_LOG_PIECE = 512 };

/// What tests set and read. test/fake.py mirrors it.
struct Fake {
  int device_count;
  int capability;
  int sm_count;
  int max_shared_bytes;
  int blocks_per_sm;
  int max_clusters;
  int refuse_cubin;
  int refuse_ptx;
  /// Unless zero: the newest PTX that it takes, such as 82. Cubins are then of
  /// too new a toolkit.
  int newest_ptx;
  /// The call with this number, counted from 1, runs out of memory.
  int fail_call;
  atomic_int calls;
  atomic_int live_modules;
  atomic_int retained_contexts;
  /// Allocations, pools, streams and graphs.
  atomic_int live_objects;
} fake;

struct CUctx_st {
  CUdevice device;
  /// Zero unless it is green.
  int sm_count;
};

struct CUfunc_st {
  char name[64];
  int param_count;
  int param_sizes[MAX_PARAMS];
  CUcontext context;
  unsigned max_shared_bytes;
  bool large_clusters;
};

struct CUmod_st {
  struct CUfunc_st entry;
};

/// What a CUtensorMap holds here. test/fake.py mirrors it.
typedef struct FakeMap {
  void *base;
  uint64_t sizes[5];
  uint64_t strides[4];
  uint32_t box[5];
  uint32_t rank, type, swizzle, promotion;
} FakeMap;
_Static_assert(sizeof(FakeMap) <= sizeof(CUtensorMap), "");

static struct CUctx_st primary[MAX_DEVICES] = {{0, 0}, {1, 0}, {2, 0}, {3, 0}};
static struct CUctx_st created[MAX_DEVICES] = {{0, 0}, {1, 0}, {2, 0}, {3, 0}};
static struct CUctx_st green = {0, 16};
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 22];
static size_t log_size;

static CUcontext current(void) { return depth ? stack[depth - 1] : NULL; }

/// Whether code of `owner` can run in the current context.
static bool can_use(CUcontext owner) {
  return owner == current() || (owner == primary && current() == &green);
}

static void log_printf(const char *format, ...) {
  // A long run fills the log, and then spends no more time on it.
  if (sizeof log_text - log_size < MAX_LOG_PIECE)
    return;
  va_list values;
  va_start(values, format);
  size_t room = sizeof log_text - log_size;
  size_t length = vsnprintf(log_text + log_size, room, format, values);
  log_size += length < room ? length : 0;
  va_end(values);
}

/// Logs a call, and says whether it is the one to fail.
static bool fails(const char *name) {
  pthread_mutex_lock(&log_lock);
  log_printf("{\"call\": \"%s\"}\n", name);
  pthread_mutex_unlock(&log_lock);
  return ++fake.calls == fake.fail_call;
}

#define REQUIRE(condition, error)                                              \
  do {                                                                         \
    if (!(condition))                                                          \
      return (CUresult)(error);                                                \
  } while (0)
#define ENTER() REQUIRE(!fails(__func__), CUDA_ERROR_OUT_OF_MEMORY)

//===----------------------------------------------------------------------===//
// For tests
//===----------------------------------------------------------------------===//

void fake_clear_log(void) {
  log_size = 0;
  *log_text = '\0';
  fake.calls = 0;
}

/// Two H100s, and no current context on this thread.
void fake_reset(void) {
  fake = (struct Fake){.device_count = 2,
                       .capability = 90,
                       .sm_count = 132,
                       .max_shared_bytes = 232448,
                       .blocks_per_sm = 1,
                       .max_clusters = 66};
  depth = 0;
  fake_clear_log();
}

static void set_from_environment(int *setting, const char *name) {
  const char *text = getenv(name);
  if (text)
    *setting = (int)strtol(text, NULL, 10);
}

/// A test of another process cannot reach `fake`, so it uses the environment.
__attribute__((constructor)) static void start(void) {
  fake_reset();
  set_from_environment(&fake.device_count, "FAKE_DEVICE_COUNT");
  set_from_environment(&fake.capability, "FAKE_CAPABILITY");
  set_from_environment(&fake.newest_ptx, "FAKE_NEWEST_PTX");
  set_from_environment(&fake.fail_call, "FAKE_FAIL_CALL");
}

__attribute__((destructor)) static void save_log(void) {
  const char *path = getenv("FAKE_LOG");
  FILE *file = path ? fopen(path, "w") : NULL;
  if (file) {
    fputs(log_text, file);
    fprintf(file, "{\"held\": [%d, %d, %d, %d]}\n", fake.live_modules,
            fake.retained_contexts, fake.live_objects, depth);
    fclose(file);
  }
}

CUresult fake_enter_context(const char *name) {
  REQUIRE(!fails(name), CUDA_ERROR_OUT_OF_MEMORY);
  REQUIRE(current(), INVALID_CONTEXT);
  return CUDA_SUCCESS;
}

void fake_count_objects(int change) { fake.live_objects += change; }

void fake_note(const char *key, CUstream stream, size_t other) {
  pthread_mutex_lock(&log_lock);
  log_printf("{\"%s\": [%zu, %zu]}\n", key, (size_t)stream, other);
  pthread_mutex_unlock(&log_lock);
}

const char *fake_log(void) { return log_text; }
int fake_context_depth(void) { return depth; }
void fake_push_created_context(int device) {
  stack[depth++] = &created[device];
}
void fake_push_green_context(void) { stack[depth++] = &green; }

//===----------------------------------------------------------------------===//
// Devices and contexts
//===----------------------------------------------------------------------===//

CUresult cuInit(unsigned flags) {
  ENTER();
  REQUIRE(flags == 0, INVALID_VALUE);
  REQUIRE(fake.device_count > 0, CUDA_ERROR_NO_DEVICE);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **out) {
  *out = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL;
  REQUIRE(*out, INVALID_VALUE);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **out) {
  *out = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : NULL;
  REQUIRE(*out, INVALID_VALUE);
  return CUDA_SUCCESS;
}

static bool is_device(CUdevice device) {
  return device >= 0 && device < fake.device_count && device < MAX_DEVICES;
}

CUresult cuDeviceGetCount(int *count) {
  ENTER();
  *count = fake.device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER();
  REQUIRE(is_device(ordinal), INVALID_DEVICE);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  ENTER();
  REQUIRE(is_device(device), INVALID_DEVICE);
  snprintf(name, size, "Fake GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *out, CUdevice_attribute attribute,
                              CUdevice device) {
  ENTER();
  REQUIRE(is_device(device), INVALID_DEVICE);
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    *out = fake.sm_count;
    break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    *out = fake.capability / 10;
    break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    *out = fake.capability % 10;
    break;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    *out = fake.max_shared_bytes;
    break;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ENTER();
  REQUIRE(is_device(device), INVALID_DEVICE);
  ++fake.retained_contexts;
  *context = &primary[device];
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER();
  REQUIRE(is_device(device), INVALID_DEVICE);
  --fake.retained_contexts;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  ENTER();
  *context = current();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  ENTER();
  REQUIRE(current(), INVALID_CONTEXT);
  *device = current()->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  ENTER();
  *id = (uintptr_t)context;
  return CUDA_SUCCESS;
}

/// A stream is any number. One belongs to the green context, and the hundreds
/// of another say on which device it is.
static CUcontext find_context(CUstream stream) {
  enum { GREEN_STREAM = 99 };
  uintptr_t number = (uintptr_t)stream;
  if (number <= 2)
    return current();
  return number == GREEN_STREAM ? &green : &primary[number / 100 == 1];
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  ENTER();
  *context = find_context(stream);
  REQUIRE(*context, INVALID_CONTEXT);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *out) {
  ENTER();
  REQUIRE(find_context(stream), INVALID_CONTEXT);
  *out = find_context(stream) == &green ? (CUgreenCtx)&green : NULL;
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxGetDevResource(CUgreenCtx context, CUdevResource *out,
                                  CUdevResourceType type) {
  ENTER();
  REQUIRE(context && type == CU_DEV_RESOURCE_TYPE_SM, INVALID_VALUE);
  out->sm.smCount = green.sm_count;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  ENTER();
  REQUIRE(context && depth < MAX_DEPTH, INVALID_VALUE);
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  ENTER();
  REQUIRE(current(), INVALID_CONTEXT);
  *context = stack[--depth];
  return CUDA_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

static void write_jit_log(unsigned count, const CUjit_option *options,
                          void **values) {
  char *buffer = NULL;
  size_t size = 0;
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
      buffer = values[i];
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      size = (size_t)values[i];
  }
  if (buffer)
    snprintf(buffer, size, "ptxas fatal: unsupported .version");
}

/// Reads the compiler's own PTX, from its `.entry` on.
static bool parse_real_entry(const char *text, struct CUfunc_st *out) {
  const char *end = strchr(text, ')');
  if (sscanf(text, ".entry %63[^(]", out->name) != 1)
    return false;
  while ((text = strstr(text + 1, ".param .")) && text < end &&
         out->param_count < MAX_PARAMS) {
    // `.param .u64 name`, or `.param .align 64 .b8 name[128]`.
    const char *array = text + strcspn(text, "[,)");
    out->param_sizes[out->param_count++] =
        (int)(*array == '[' ? strtol(array + 1, NULL, 10)
                            : strtol(text + strlen(".param .u"), NULL, 10) / 8);
  }
  return true;
}

static bool parse_entry(const char *text, struct CUfunc_st *out) {
  const char *real = strstr(text, ".entry tw_");
  if (real)
    return parse_real_entry(real, out);
  int used;
  if (sscanf(text, "%*s %63s%n", out->name, &used) != 1)
    return false;
  for (text += used; *text == ' ' && out->param_count < MAX_PARAMS;) {
    char *end;
    out->param_sizes[out->param_count++] = (int)strtol(text, &end, 10);
    text = end;
  }
  return !*text || *text == '\n';
}

static bool is_too_new(const char *ptx) {
  const char *version = strstr(ptx, ".version ");
  return fake.newest_ptx && version &&
         strtod(version + strlen(".version "), NULL) * 10 >
             fake.newest_ptx + 0.5;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  ENTER();
  REQUIRE(current(), INVALID_CONTEXT);
  if (strncmp(image, "\177ELF", 4) == 0) {
    REQUIRE((uintptr_t)image % 8 == 0, INVALID_VALUE);
    REQUIRE(!fake.refuse_cubin && !fake.newest_ptx, NO_BINARY_FOR_GPU);
  } else if (fake.refuse_ptx || is_too_new(image)) {
    write_jit_log(count, options, values);
    return (CUresult)(fake.refuse_ptx ? INVALID_PTX : UNSUPPORTED_PTX_VERSION);
  }
  struct CUfunc_st entry = {.context = current(), .max_shared_bytes = 48 << 10};
  REQUIRE(parse_entry(image, &entry), INVALID_PTX);
  *module = malloc(sizeof **module);
  REQUIRE(*module, CUDA_ERROR_OUT_OF_MEMORY);
  (*module)->entry = entry;
  ++fake.live_modules;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER();
  REQUIRE(module->entry.context == current(), INVALID_CONTEXT);
  free(module);
  --fake.live_modules;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  ENTER();
  REQUIRE(strcmp(name, module->entry.name) == 0, NOT_FOUND);
  *function = &module->entry;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  ENTER();
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    function->large_clusters = value;
  } else {
    REQUIRE(value >= 0 && value <= fake.max_shared_bytes, INVALID_VALUE);
    function->max_shared_bytes = value;
  }
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks,
                                                     CUfunction function,
                                                     int threads,
                                                     size_t shared_bytes) {
  ENTER();
  REQUIRE(can_use(function->context), INVALID_CONTEXT);
  bool fits = threads <= 1024 && shared_bytes <= function->max_shared_bytes;
  *blocks = fits ? fake.blocks_per_sm : 0;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config) {
  ENTER();
  REQUIRE(can_use(function->context), INVALID_CONTEXT);
  REQUIRE(config->sharedMemBytes <= function->max_shared_bytes, INVALID_VALUE);
  REQUIRE(config->numAttrs == 1 &&
              config->attrs->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
          INVALID_VALUE);
  unsigned size = config->attrs->value.clusterDim.x;
  REQUIRE(config->gridDimX % size == 0 &&
              size <= (function->large_clusters ? 16 : 8),
          INVALID_CLUSTER_SIZE);
  *clusters = current() == &green ? green.sm_count / (int)size * (size <= 2)
                                  : fake.max_clusters;
  return CUDA_SUCCESS;
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

CUresult cuTensorMapEncodeTiled(CUtensorMap *out, CUtensorMapDataType type,
                                uint32_t rank, void *base,
                                const uint64_t *sizes, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps,
                                CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  static const unsigned widths[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4};
  ENTER();
  REQUIRE(current(), INVALID_CONTEXT);
  REQUIRE((uintptr_t)out % 128 == 0, INVALID_VALUE);
  REQUIRE(base && (uintptr_t)base % 16 == 0, INVALID_VALUE);
  REQUIRE(rank >= 1 && rank <= 5 && type <= 11 && swizzle <= 3, INVALID_VALUE);
  REQUIRE(interleave == 0 && fill == 0 && promotion <= 3, INVALID_VALUE);
  FakeMap map = {.base = base,
                 .rank = rank,
                 .type = type,
                 .swizzle = swizzle,
                 .promotion = promotion};
  for (uint32_t i = 0; i < rank; ++i) {
    REQUIRE(sizes[i] >= 1 && sizes[i] <= 1ULL << 32, INVALID_VALUE);
    REQUIRE(box[i] >= 1 && box[i] <= 256 && steps[i] == 1, INVALID_VALUE);
    map.sizes[i] = sizes[i];
    map.box[i] = box[i];
  }
  for (uint32_t i = 0; i + 1 < rank; ++i) {
    REQUIRE(strides[i] % 16 == 0 && strides[i] < 1ULL << 40, INVALID_VALUE);
    map.strides[i] = strides[i];
  }
  unsigned row_bytes = box[0] * widths[type];
  REQUIRE(row_bytes % 16 == 0, INVALID_VALUE);
  REQUIRE(!swizzle || row_bytes <= 16U << swizzle, INVALID_VALUE);
  memset(out, 0, sizeof *out);
  memcpy(out, &map, sizeof map);
  return CUDA_SUCCESS;
}

static void log_launch(const CUlaunchConfig *config, CUfunction function,
                       void **params, bool early) {
  pthread_mutex_lock(&log_lock);
  log_printf(
      "{\"entry\": \"%s\", \"device\": %d, \"blocks\": %u, \"threads\": %u, "
      "\"shared_bytes\": %u, \"stream\": %zu, \"early\": %d, \"green\": %d, "
      "\"params\": [",
      function->name, current()->device, config->gridDimX, config->blockDimX,
      config->sharedMemBytes, (size_t)config->hStream, early,
      current() == &green);
  for (int i = 0; i < function->param_count; ++i) {
    log_printf(i ? ", \"" : "\"");
    for (int byte = 0; byte < function->param_sizes[i]; ++byte)
      log_printf("%02x", ((const unsigned char *)params[i])[byte]);
    log_printf("\"");
  }
  log_printf("]}\n");
  pthread_mutex_unlock(&log_lock);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **params, void **extra) {
  ENTER();
  REQUIRE(current(), INVALID_CONTEXT);
  REQUIRE(function && can_use(function->context), INVALID_HANDLE);
  REQUIRE(!extra && config->gridDimX >= 1 && config->blockDimX >= 1,
          INVALID_VALUE);
  REQUIRE(config->gridDimY == 1 && config->gridDimZ == 1 &&
              config->blockDimY == 1 && config->blockDimZ == 1,
          INVALID_VALUE);
  REQUIRE(config->sharedMemBytes <= function->max_shared_bytes, INVALID_VALUE);
  bool early = false;
  for (unsigned i = 0; i < config->numAttrs; ++i)
    if (config->attrs[i].id ==
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      early = config->attrs[i].value.programmaticStreamSerializationAllowed;
  log_launch(config, function, params, early);
  return CUDA_SUCCESS;
}
