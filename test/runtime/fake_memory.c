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

#define ENTER()                                                                \
  do {                                                                         \
    CUresult status = fake_enter_context(__func__);                            \
    if (status != CUDA_SUCCESS)                                                \
      return status;                                                           \
  } while (0)

CUresult cuCtxSynchronize(void) { return fake_enter_context(__func__); }

CUresult cuMemAlloc_v2(uint64_t *address, size_t size) {
  ENTER();
  void *memory = NULL;
  if (size == 0)
    return (CUresult)INVALID_VALUE;
  if (posix_memalign(&memory, ALIGNMENT, size) != 0)
    return CUDA_ERROR_OUT_OF_MEMORY;
  *address = (uint64_t)memory;
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(uint64_t address) {
  ENTER();
  free((void *)address);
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
