//===- CudaDriver.h - The CUDA driver, opened at run time -------*- C++ -*-===//
//
// It is declared here, so that building needs no CUDA toolkit and running needs
// no GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_GPU_CUDADRIVER_H
#define TILEWRIGHT_LIB_GPU_CUDADRIVER_H

#include "llvm/Support/Error.h"

namespace tilewright {

/// CUmemPoolProps, for memory of one device.
struct PoolProperties {
  int allocationType = 1, handleTypes = 0, locationType = 1, device = 0;
  char rest[72] = {};
};

/// Each returns a CUresult. A CUdevice is an int, any other handle a pointer,
/// and a CUdeviceptr 64 bits.
#define DRIVER_FUNCTIONS(X)                                                    \
  X(cuInit, unsigned)                                                          \
  X(cuGetErrorString, int, const char **)                                      \
  X(cuDeviceGetCount, int *)                                                   \
  X(cuDeviceGet, int *, int)                                                   \
  X(cuDeviceGetName, char *, int, int)                                         \
  X(cuDeviceGetAttribute, int *, int, int)                                     \
  X(cuDevicePrimaryCtxRetain, void **, int)                                    \
  X(cuDevicePrimaryCtxRelease_v2, int)                                         \
  X(cuCtxPushCurrent_v2, void *)                                               \
  X(cuCtxPopCurrent_v2, void **)                                               \
  X(cuCtxSynchronize, void)                                                    \
  X(cuMemAlloc_v2, uint64_t *, size_t)                                         \
  X(cuMemFree_v2, uint64_t)                                                    \
  X(cuMemsetD8_v2, uint64_t, unsigned char, size_t)                            \
  X(cuMemcpyHtoD_v2, uint64_t, const void *, size_t)                           \
  X(cuMemcpyDtoH_v2, void *, uint64_t, size_t)                                 \
  X(cuMemPoolCreate, void **, const PoolProperties *)                          \
  X(cuMemPoolDestroy, void *)                                                  \
  X(cuMemPoolSetAttribute, void *, int, void *)                                \
  X(cuMemAllocFromPoolAsync, uint64_t *, size_t, void *, void *)               \
  X(cuMemsetD8Async, uint64_t, unsigned char, size_t, void *)                  \
  X(cuMemFreeAsync, uint64_t, void *)                                          \
  X(cuMemcpyDtoD_v2, uint64_t, uint64_t, size_t)                               \
  X(cuStreamCreate, void **, unsigned)                                         \
  X(cuStreamDestroy_v2, void *)                                                \
  X(cuStreamBeginCapture_v2, void *, int)                                      \
  X(cuStreamEndCapture, void *, void **)                                       \
  X(cuGraphInstantiateWithFlags, void **, void *, unsigned long long)          \
  X(cuGraphDestroy, void *)                                                    \
  X(cuGraphLaunch, void *, void *)                                             \
  X(cuGraphExecDestroy, void *)

struct CudaDriver {
  /// Opens and initialises it. After an error, `present` tells whether the
  /// machine seems to have a GPU.
  static llvm::Expected<const CudaDriver &> open(bool &present);

  /// Success, or what `function` meant by `status`.
  llvm::Error check(llvm::StringRef function, int status) const;

#define DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
};

/// Calls `driver`, and returns its error from the enclosing function.
#define TRY(function, ...)                                                     \
  do {                                                                         \
    if (llvm::Error error =                                                    \
            driver.check(#function, driver.function(__VA_ARGS__)))             \
      return error;                                                            \
  } while (false)

} // namespace tilewright

#endif // TILEWRIGHT_LIB_GPU_CUDADRIVER_H
