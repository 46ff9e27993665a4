//===- Gpu.cpp - A device and its memory, through the driver --------------===//

#include "tilewright/Gpu/Gpu.h"
#include "CudaDriver.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>

using namespace llvm;
using namespace tilewright;

static constexpr int capabilityMajor = 75, capabilityMinor = 76;
static constexpr int poolReleaseThreshold = 4;
static constexpr int nonBlockingStream = 1, captureThisThread = 1;

Error Gpu::attach(int number) {
  char text[256] = "";
  ordinal = number;
  TRY(cuDeviceGet, &device, ordinal);
  TRY(cuDeviceGetName, text, sizeof text - 1, device);
  TRY(cuDeviceGetAttribute, &major, capabilityMajor, device);
  TRY(cuDeviceGetAttribute, &minor, capabilityMinor, device);
  name = text;
  target = Target::forDevice(major, minor);
  if (!target)
    return Error::success();
  void *primary = nullptr;
  TRY(cuDevicePrimaryCtxRetain, &primary, device);
  context = primary;
  return Error::success();
}

Error Gpu::refuse() const {
  return createStringError(formatv("{0} has compute capability {1}.{2}, and "
                                   "Tilewright has no target for that",
                                   name, major, minor));
}

Expected<std::unique_ptr<Gpu>> Gpu::open(int ordinal) {
  bool present = false;
  Expected<const CudaDriver &> driver = CudaDriver::open(present);
  if (!driver)
    return driver.takeError();
  std::unique_ptr<Gpu> gpu(new Gpu(*driver));
  if (Error error = gpu->attach(ordinal))
    return error;
  if (!gpu->target)
    return gpu->refuse();
  return gpu;
}

Expected<std::unique_ptr<Gpu>> Gpu::openFirst(bool &present) {
  Expected<const CudaDriver &> opened = CudaDriver::open(present);
  if (!opened)
    return opened.takeError();
  const CudaDriver &driver = *opened;
  int count = 0;
  TRY(cuDeviceGetCount, &count);
  if (count == 0)
    return createStringError("the CUDA driver finds no GPU");
  std::unique_ptr<Gpu> gpu(new Gpu(driver));
  for (int ordinal = 0; ordinal < count && !gpu->target; ++ordinal)
    if (Error error = gpu->attach(ordinal))
      return error;
  if (!gpu->target)
    return gpu->refuse();
  return gpu;
}

Gpu::~Gpu() {
  if (pool)
    driver.cuMemPoolDestroy(pool);
  if (context)
    driver.cuDevicePrimaryCtxRelease_v2(device);
}

Expected<std::unique_ptr<GpuScope>> GpuScope::enter(Gpu &gpu) {
  const CudaDriver &driver = gpu.driver;
  TRY(cuCtxPushCurrent_v2, gpu.context);
  return std::unique_ptr<GpuScope>(new GpuScope(gpu));
}

GpuScope::~GpuScope() {
  for (void *graph : graphs)
    driver.cuGraphExecDestroy(graph);
  if (captureStream)
    driver.cuStreamDestroy_v2(captureStream);
  for (uint64_t address : allocations)
    driver.cuMemFree_v2(address);
  void *popped = nullptr;
  driver.cuCtxPopCurrent_v2(&popped);
}

Expected<void *> GpuScope::upload(const HostTensor &tensor) {
  if (tensor.getNumBytes() == 0)
    return nullptr;
  uint64_t address = 0;
  TRY(cuMemAlloc_v2, &address, tensor.getNumBytes());
  allocations.push_back(address);
  TRY(cuMemcpyHtoD_v2, address, tensor.getData(), tensor.getNumBytes());
  return reinterpret_cast<void *>(address);
}

Expected<void *> GpuScope::allocateZeros(size_t bytes) {
  if (bytes == 0)
    return nullptr;
  uint64_t address = 0;
  TRY(cuMemAlloc_v2, &address, bytes);
  allocations.push_back(address);
  TRY(cuMemsetD8_v2, address, 0, bytes);
  return reinterpret_cast<void *>(address);
}

Error GpuScope::download(void *address, HostTensor &tensor) {
  if (tensor.getNumBytes() != 0)
    TRY(cuMemcpyDtoH_v2, tensor.getData(), reinterpret_cast<uint64_t>(address),
        tensor.getNumBytes());
  return Error::success();
}

Error GpuScope::copy(void *to, const void *from, size_t bytes) {
  TRY(cuMemcpyDtoD_v2, reinterpret_cast<uint64_t>(to),
      reinterpret_cast<uint64_t>(from), bytes);
  return Error::success();
}

Expected<void *> GpuScope::captureGraph(function_ref<Error(void *)> enqueue) {
  if (!captureStream) {
    void *made = nullptr;
    TRY(cuStreamCreate, &made, nonBlockingStream);
    captureStream = made;
  }
  TRY(cuStreamBeginCapture_v2, captureStream, captureThisThread);
  Error fault = enqueue(captureStream);
  void *graph = nullptr, *ready = nullptr;
  int status = driver.cuStreamEndCapture(captureStream, &graph);
  scope_exit destroy([&] {
    if (graph)
      driver.cuGraphDestroy(graph);
  });
  if (Error error = joinErrors(std::move(fault),
                               driver.check("cuStreamEndCapture", status)))
    return error;
  TRY(cuGraphInstantiateWithFlags, &ready, graph, 0);
  return graphs.emplace_back(ready);
}

Expected<double> GpuScope::timeGraph(void *graph) {
  auto start = std::chrono::steady_clock::now();
  TRY(cuGraphLaunch, graph, captureStream);
  TRY(cuCtxSynchronize, );
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now() - start)
      .count();
}

Error GpuScope::synchronize() {
  TRY(cuCtxSynchronize, );
  return Error::success();
}

/// The device's own pool gives its memory back whenever a stream is waited for.
Error GpuScope::createPool() {
  std::lock_guard guard(gpu.poolLock);
  if (gpu.pool)
    return Error::success();
  PoolProperties properties;
  properties.device = gpu.device;
  void *pool = nullptr;
  TRY(cuMemPoolCreate, &pool, &properties);
  gpu.pool = pool;
  uint64_t kept = UINT64_MAX;
  TRY(cuMemPoolSetAttribute, pool, poolReleaseThreshold, &kept);
  return Error::success();
}

Error GpuScope::withScratch(size_t bytes, void *stream,
                            function_ref<void(void *)> use) {
  if (Error error = createPool())
    return error;
  uint64_t address = 0;
  TRY(cuMemAllocFromPoolAsync, &address, bytes, gpu.pool, stream);
  scope_exit giveBack([&] { driver.cuMemFreeAsync(address, stream); });
  TRY(cuMemsetD8Async, address, 0, bytes, stream);
  use(reinterpret_cast<void *>(address));
  return Error::success();
}
