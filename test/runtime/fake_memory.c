//===- fake_memory.c - The fake driver's device memory --------------------===//
// The runtime never allocates, but `tilewright run` does. Launches compute
// nothing, so a copy to the host gives the bytes of the file that FAKE_RESULT
// names, if it is set.

#include "cuda_types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, ALIGNMENT = 256 };

CUresult fake_enter_context(const char *name);
void fake_count_objects(int change);

#define ENTER()                                                                \
  do {                                                                         \
    CUresult status = fake_enter_context(__func__);                            \
    if (status != CUDA_SUCCESS)                                                \
      return status;                                                           \
  } while (0)

CUresult cuCtxSynchronize(void) { return fake_enter_context(__func__); }

static CUresult allocate(uint64_t *address, size_t size) {
  void *memory = NULL;
  if (size == 0)
    return (CUresult)INVALID_VALUE;
  if (posix_memalign(&memory, ALIGNMENT, size) != 0)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *address = (uint64_t)memory;
  fake_count_objects(1);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(uint64_t *address, size_t size) {
  ENTER();
  return allocate(address, size);
}

static CUresult release(uint64_t address) {
  free((void *)address);
  fake_count_objects(-1);
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(uint64_t address) {
  ENTER();
  return release(address);
}

CUresult cuMemGetInfo_v2(size_t *unused, size_t *total) {
  ENTER();
  *unused = *total = (size_t)80 << 30;
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(uint64_t to, unsigned char value, size_t size) {
  ENTER();
  memset((void *)to, value, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) {
  ENTER();
  memcpy((void *)to, from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) {
  ENTER();
  const char *path = getenv("FAKE_RESULT");
  if (!path) {
    memcpy(to, (void *)from, size);
    return CUDA_SUCCESS;
  }
  FILE *file = fopen(path, "rb");
  if (!file)
    return (CUresult)INVALID_VALUE;
  size_t count = fread(to, 1, size, file);
  fclose(file);
  return count == size ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

CUresult cuMemPoolCreate(void **pool, const void *properties) {
  static char only;
  ENTER();
  *pool = &only;
  fake_count_objects(1);
  return properties ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

CUresult cuMemPoolDestroy(void *pool) {
  fake_count_objects(-1);
  return pool ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

CUresult cuMemPoolSetAttribute(void *pool, int attribute, void *value) {
  ENTER();
  return pool && attribute && value ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

// Streams run at once here.

CUresult cuMemAllocFromPoolAsync(uint64_t *address, size_t size, void *pool,
                                 void *stream) {
  (void)stream;
  ENTER();
  return pool ? allocate(address, size) : (CUresult)INVALID_VALUE;
}

CUresult cuMemsetD8Async(uint64_t to, unsigned char value, size_t size,
                         void *stream) {
  (void)stream;
  ENTER();
  memset((void *)to, value, size);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(uint64_t address, void *stream) {
  (void)stream;
  ENTER();
  return release(address);
}

CUresult cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t size) {
  ENTER();
  memcpy((void *)to, (void *)from, size);
  return CUDA_SUCCESS;
}

// Streams and graphs hold nothing, and a graph runs nothing.

static CUresult create(const char *name, void **handle) {
  CUresult status = fake_enter_context(name);
  if (status != CUDA_SUCCESS)
    return status;
  *handle = malloc(1);
  fake_count_objects(1);
  return CUDA_SUCCESS;
}

static CUresult destroy(const char *name, void *handle) {
  free(handle);
  fake_count_objects(-1);
  return fake_enter_context(name);
}

static CUresult use(const char *name, const void *handle) {
  return handle ? fake_enter_context(name) : (CUresult)INVALID_VALUE;
}

CUresult cuStreamCreate(void **stream, unsigned flags) {
  (void)flags;
  return create(__func__, stream);
}

CUresult cuStreamDestroy_v2(void *stream) { return destroy(__func__, stream); }

CUresult cuStreamSynchronize(void *stream) { return use(__func__, stream); }

CUresult cuStreamBeginCapture_v2(void *stream, int mode) {
  (void)mode;
  return use(__func__, stream);
}

CUresult cuStreamEndCapture(void *stream, void **graph) {
  return stream ? create(__func__, graph) : (CUresult)INVALID_VALUE;
}

CUresult cuGraphInstantiateWithFlags(void **ready, void *graph,
                                     unsigned long long flags) {
  return graph && !flags ? create(__func__, ready) : (CUresult)INVALID_VALUE;
}

CUresult cuGraphDestroy(void *graph) { return destroy(__func__, graph); }

CUresult cuGraphLaunch(void *ready, void *stream) {
  return use(__func__, stream ? ready : NULL);
}

CUresult cuGraphExecDestroy(void *ready) { return destroy(__func__, ready); }
