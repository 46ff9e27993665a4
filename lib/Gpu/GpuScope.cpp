//===- GpuScope.cpp - Events, memory and graphs in one context ------------===//

#include "tilewright/Gpu/Gpu.h"
#include "tilewright/Support/Locks.h"

#include "llvm/ADT/ScopeExit.h"

#include <chrono>

using namespace llvm;
using namespace tilewright;

Expected<std::unique_ptr<GpuScope>> GpuScope::enter(Gpu &gpu, void *stream) {
  Gpu::Context context = TAKE(gpu.locate(stream));
  bool pushed = false;
  TRY(twi_context_enter(context.handle, &pushed));
  return std::unique_ptr<GpuScope>(new GpuScope(gpu, CUstream(stream), pushed));
}

GpuScope::~GpuScope() {
  for (CUgraphExec graph : graphs)
    twi_driver.cuGraphExecDestroy(graph);
  if (ownStream)
    twi_driver.cuStreamDestroy_v2(ownStream);
  for (void *address : allocations)
    twi_driver.cuMemFree_v2(CUdeviceptr(address));
  std::ignore = twi_context_leave(pushed, TW_OK);
}

Expected<CUevent> GpuScope::mark() {
  CUevent event = nullptr;
  CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  scope_exit destroy([&] { twi_driver.cuEventDestroy_v2(event); });
  CUDA(cuEventRecord, event, stream);
  destroy.release();
  return event;
}

/// In the usual mode, to ask the device or to wait for it would spoil any
/// capture that is under way.
static auto relaxCaptures() {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  twi_driver.cuThreadExchangeStreamCaptureMode(&mode);
  return scope_exit([mode]() mutable {
    twi_driver.cuThreadExchangeStreamCaptureMode(&mode);
  });
}

bool GpuScope::pass(CUevent mark) {
  auto relaxed = relaxCaptures();
  bool isReached = twi_driver.cuEventQuery(mark) != CUDA_ERROR_NOT_READY;
  if (isReached)
    twi_driver.cuEventDestroy_v2(mark);
  return isReached;
}

Expected<void *> GpuScope::allocate(size_t bytes) {
  if (bytes == 0)
    return nullptr;
  CUdeviceptr address = 0;
  CUDA(cuMemAlloc_v2, &address, bytes);
  return allocations.emplace_back(reinterpret_cast<void *>(address));
}

Expected<void *> GpuScope::upload(const HostTensor &tensor) {
  Expected<void *> address = allocate(tensor.getNumBytes());
  if (address && *address)
    CUDA(cuMemcpyHtoD_v2, CUdeviceptr(*address), tensor.getData(),
         tensor.getNumBytes());
  return address;
}

Expected<void *> GpuScope::allocateZeros(size_t bytes) {
  Expected<void *> address = allocate(bytes);
  if (address && *address)
    CUDA(cuMemsetD8_v2, CUdeviceptr(*address), 0, bytes);
  return address;
}

Error GpuScope::download(void *address, HostTensor &tensor) {
  if (tensor.getNumBytes() != 0)
    CUDA(cuMemcpyDtoH_v2, tensor.getData(), CUdeviceptr(address),
         tensor.getNumBytes());
  return Error::success();
}

Error GpuScope::copy(void *to, const void *from, size_t bytes) {
  return toError(
      TWI_CUDA(cuMemcpyDtoD_v2, CUdeviceptr(to), CUdeviceptr(from), bytes));
}

Error GpuScope::createOwnStream() {
  if (ownStream)
    return Error::success();
  CUstream made = nullptr;
  CUDA(cuStreamCreate, &made, CU_STREAM_NON_BLOCKING);
  ownStream = made;
  return Error::success();
}

Expected<void *> GpuScope::captureGraph(function_ref<Error(void *)> enqueue) {
  TRY(createOwnStream());
  CUDA(cuStreamBeginCapture_v2, ownStream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  Error fault = enqueue(ownStream);
  CUgraph graph = nullptr;
  Error ending = toError(TWI_CUDA(cuStreamEndCapture, ownStream, &graph));
  scope_exit destroy([&] {
    if (graph)
      twi_driver.cuGraphDestroy(graph);
  });
  TRY(joinErrors(std::move(fault), std::move(ending)));
  CUgraphExec ready = nullptr;
  CUDA(cuGraphInstantiateWithFlags, &ready, graph, 0);
  return graphs.emplace_back(ready);
}

Expected<double> GpuScope::timeGraph(void *graph) {
  auto start = std::chrono::steady_clock::now();
  CUDA(cuGraphLaunch, CUgraphExec(graph), ownStream);
  TRY(synchronize());
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now() - start)
      .count();
}

Error GpuScope::synchronize() { return toError(TWI_CUDA(cuCtxSynchronize, )); }

/// The device's own pool gives its memory back whenever a stream is waited for.
Error GpuScope::createPool() {
  auto guard = lockTables();
  if (gpu.pool)
    return Error::success();
  CUmemPoolProps properties = {};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu.device.handle};
  CUmemoryPool pool = nullptr;
  CUDA(cuMemPoolCreate, &pool, &properties);
  gpu.pool = pool;
  uint64_t kept = UINT64_MAX;
  CUDA(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
  return Error::success();
}

/// Nodes that allocate and fill would take microseconds of each replay, and
/// keep a kernel from starting early.
Expected<void *> GpuScope::giveScratchTo(void *graph, size_t bytes) {
  auto relaxed = relaxCaptures();
  TRY(createOwnStream());
  {
    auto guard = lockTables();
    for (CUdeviceptr each : std::exchange(gpu.unowned, {}))
      twi_driver.cuMemFreeAsync(each, ownStream);
  }
  CUdeviceptr address = 0;
  CUDA(cuMemAllocFromPoolAsync, &address, bytes, gpu.pool, ownStream);
  // The end of a graph may not call the driver.
  std::shared_ptr<void> memory(reinterpret_cast<void *>(address),
                               [&owner = gpu, address](void *) {
                                 auto guard = lockTables();
                                 owner.unowned.push_back(address);
                               });
  CUDA(cuMemsetD8Async, address, 0, bytes, ownStream);
  CUDA(cuStreamSynchronize, ownStream);
  TRY(Gpu::attach(graph, memory));
  return memory.get();
}

Error GpuScope::withScratch(size_t bytes, function_ref<Error(void *)> use) {
  TRY(createPool());
  if (void *graph = TAKE(Gpu::findCapture(stream)))
    return use(TAKE(giveScratchTo(graph, bytes)));
  CUdeviceptr address = 0;
  CUDA(cuMemAllocFromPoolAsync, &address, bytes, gpu.pool, stream);
  scope_exit giveBack([&] { twi_driver.cuMemFreeAsync(address, stream); });
  CUDA(cuMemsetD8Async, address, 0, bytes, stream);
  return use(reinterpret_cast<void *>(address));
}
