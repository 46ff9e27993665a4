//===- Gpu.cpp - A device and its memory, through the driver --------------===//
//
// The driver is opened at run time and declared here, so that building needs no
// CUDA toolkit and running needs no GPU.
//
//===----------------------------------------------------------------------===//

#include "Gpu.h"
#include "tilewright/Target/Target.h"

#include <dlfcn.h>

using namespace tilewright;
using namespace tilewright::cli;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// Each returns a CUresult. A CUdevice is an int, a CUcontext a pointer, and a
/// CUdeviceptr 64 bits.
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
  X(cuMemcpyDtoH_v2, void *, uint64_t, size_t)

/// Calls the driver, and returns its error from the enclosing function.
#define TRY(function, ...)                                                     \
  do {                                                                         \
    if (int status = driver->function(__VA_ARGS__))                            \
      return driver->explain(#function, status);                               \
  } while (false)

static constexpr char libraryName[] = "libcuda.so.1";
static constexpr int errorNoDevice = 100;
static constexpr int capabilityMajor = 75, capabilityMinor = 76;

struct Gpu::Driver {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE

  Error resolve(void *library) {
#define RESOLVE(name, ...)                                                     \
  if (!(name = reinterpret_cast<decltype(name)>(dlsym(library, #name))))       \
    return createStringError("the CUDA driver lacks " #name);
    DRIVER_FUNCTIONS(RESOLVE)
#undef RESOLVE
    return Error::success();
  }

  Error explain(StringRef function, int status) const {
    const char *text = nullptr;
    cuGetErrorString(status, &text);
    return createStringError(
        formatv("the CUDA driver's {0} failed: {1} (error {2})", function,
                text ? text : "unknown cause", status));
  }
};

Gpu::Gpu() : driver(std::make_unique<Driver>()) {}

Error Gpu::selectDevice() {
  int count = 0;
  TRY(cuDeviceGetCount, &count);
  std::string seen = "the CUDA driver finds no GPU";
  for (ordinal = 0; ordinal < count; ++ordinal) {
    int major = 0, minor = 0;
    char text[256] = "";
    TRY(cuDeviceGet, &device, ordinal);
    TRY(cuDeviceGetName, text, sizeof text - 1, device);
    TRY(cuDeviceGetAttribute, &major, capabilityMajor, device);
    TRY(cuDeviceGetAttribute, &minor, capabilityMinor, device);
    name = text;
    for (const Target &each : Target::getAll())
      if (each.major == major && each.minor == minor)
        target = each.name;
    if (!target.empty()) {
      void *primary = nullptr;
      TRY(cuDevicePrimaryCtxRetain, &primary, device);
      context = primary;
      TRY(cuCtxPushCurrent_v2, context);
      return Error::success();
    }
    seen = formatv("{0} has compute capability {1}.{2}, and Tilewright has no "
                   "target for that",
                   name, major, minor);
  }
  return createStringError(seen);
}

Expected<std::unique_ptr<Gpu>> Gpu::open(bool &present) {
  // The library stays open, since its threads outlive any context.
  void *library = dlopen(libraryName, RTLD_NOW | RTLD_LOCAL);
  present = library != nullptr;
  if (!library)
    return createStringError(Twine("cannot load the CUDA driver: ") +
                             dlerror());
  std::unique_ptr<Gpu> gpu(new Gpu);
  if (Error error = gpu->driver->resolve(library))
    return error;
  int status = gpu->driver->cuInit(0);
  present = status != errorNoDevice;
  if (!present)
    return createStringError("the CUDA driver finds no GPU");
  if (status)
    return gpu->driver->explain("cuInit", status);
  if (Error error = gpu->selectDevice())
    return error;
  return gpu;
}

Gpu::~Gpu() {
  if (!context)
    return;
  for (uint64_t address : allocations)
    driver->cuMemFree_v2(address);
  driver->cuCtxPopCurrent_v2(&context);
  driver->cuDevicePrimaryCtxRelease_v2(device);
}

Expected<void *> Gpu::upload(const HostTensor &tensor) {
  if (tensor.getNumBytes() == 0)
    return nullptr;
  uint64_t address = 0;
  TRY(cuMemAlloc_v2, &address, tensor.getNumBytes());
  allocations.push_back(address);
  TRY(cuMemcpyHtoD_v2, address, tensor.getData(), tensor.getNumBytes());
  return reinterpret_cast<void *>(address);
}

Expected<void *> Gpu::allocateZeros(size_t bytes) {
  if (bytes == 0)
    return nullptr;
  uint64_t address = 0;
  TRY(cuMemAlloc_v2, &address, bytes);
  allocations.push_back(address);
  TRY(cuMemsetD8_v2, address, 0, bytes);
  return reinterpret_cast<void *>(address);
}

Error Gpu::download(void *address, HostTensor &tensor) {
  if (tensor.getNumBytes() != 0)
    TRY(cuMemcpyDtoH_v2, tensor.getData(), reinterpret_cast<uint64_t>(address),
        tensor.getNumBytes());
  return Error::success();
}

Error Gpu::synchronize() {
  TRY(cuCtxSynchronize, );
  return Error::success();
}
