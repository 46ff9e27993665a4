//===- driver.c - The CUDA driver, opened at run time ---------------------===//

#include "driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define LIBRARY "libcuda.so.1"

Driver twi_driver;

/// Why the library could not be opened; empty if it was.
static char open_failure[512];

static void *find_symbol(void *library, const char *name) {
  void *symbol = dlsym(library, name);
  if (!symbol)
    snprintf(open_failure, sizeof open_failure,
             LIBRARY " has no %s: a driver for CUDA 12 or later is needed",
             name);
  return symbol;
}

/// The library is never closed: its threads and contexts outlive our use.
static void open_library(void) {
  void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    snprintf(open_failure, sizeof open_failure, "cannot open " LIBRARY " (%s)",
             dlerror());
    return;
  }
#define CUDA_SYMBOL(name, ...)                                                 \
  twi_driver.name = (CUresult (*)(__VA_ARGS__))find_symbol(library, #name);
#define CUDA_LATER_SYMBOL(name, ...)                                           \
  twi_driver.name = (CUresult (*)(__VA_ARGS__))dlsym(library, #name);
#include "cuda_symbols.def"
}

tw_status twi_driver_open(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_library);
  if (*open_failure)
    return TWI_FAIL(TW_UNAVAILABLE, "no CUDA driver: %s", open_failure);
  if (TWI_CUDA(cuInit, 0) != TW_OK) {
    twi_error_prepend("the CUDA driver " LIBRARY " found no usable GPU: ");
    return TW_UNAVAILABLE;
  }
  return TW_OK;
}

tw_status twi_driver_check(const char *function, CUresult result) {
  if (result == CUDA_SUCCESS)
    return TW_OK;
  const char *name = NULL;
  const char *meaning = NULL;
  twi_driver.cuGetErrorName(result, &name);
  twi_driver.cuGetErrorString(result, &meaning);
  if (!name || !meaning)
    return TWI_FAIL(TW_DRIVER_ERROR, "%s failed with CUDA error %d", function,
                    (int)result);
  return TWI_FAIL(TW_DRIVER_ERROR, "%s failed with %s (%s)", function, name,
                  meaning);
}
