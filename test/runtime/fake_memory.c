//===- fake_memory.c - The fake driver's device memory --------------------===//
// The runtime never allocates, but `tilewright run` does. Launches compute
// nothing, so a copy to the host gives the bytes of the file that FAKE_RESULT
// names, if it is set.

#include "fake_driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256 };

CUresult cuCtxSynchronize(void) { return fake_enter_context(__func__); }

static CUresult allocate(CUdeviceptr *address, size_t size) {
  void *memory = NULL;
  if (size == 0)
    return (CUresult)INVALID_VALUE;
  if (posix_memalign(&memory, ALIGNMENT, size) != 0)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *address = (CUdeviceptr)memory;
  fake_count_objects(1);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  ENTER_CONTEXT();
  return allocate(address, size);
}

static CUresult release(CUdeviceptr address) {
  free((void *)address);
  fake_count_objects(-1);
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  ENTER_CONTEXT();
  return release(address);
}

/// Only stress.c calls this.
CUresult cuMemGetInfo_v2(size_t *unused, size_t *total) {
  ENTER_CONTEXT();
  *unused = *total = (size_t)80 << 30;
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t size) {
  ENTER_CONTEXT();
  memset((void *)to, value, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
  ENTER_CONTEXT();
  memcpy((void *)to, from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
  ENTER_CONTEXT();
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

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  static char only;
  ENTER_CONTEXT();
  *pool = (CUmemoryPool)&only;
  fake_count_objects(1);
  return properties ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  fake_count_objects(-1);
  return pool ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute,
                               void *value) {
  ENTER_CONTEXT();
  return pool && attribute && value ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

// Streams run at once here.

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size,
                                 CUmemoryPool pool, CUstream stream) {
  (void)stream;
  ENTER_CONTEXT();
  return pool ? allocate(address, size) : (CUresult)INVALID_VALUE;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size,
                         CUstream stream) {
  (void)stream;
  ENTER_CONTEXT();
  memset((void *)to, value, size);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  (void)stream;
  ENTER_CONTEXT();
  return release(address);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
  ENTER_CONTEXT();
  memcpy((void *)to, (void *)from, size);
  return CUDA_SUCCESS;
}
