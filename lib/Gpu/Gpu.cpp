//===- Gpu.cpp - A device and its streams ---------------------------------===//

#include "tilewright/Gpu/Gpu.h"
#include "tilewright/Support/Locks.h"

#include "llvm/ADT/ScopeExit.h"

#include <map>

using namespace llvm;
using namespace tilewright;

static constexpr size_t mostRetired = 32;
static auto &opened = *new std::map<int, std::unique_ptr<Gpu>>;

/// The result has no target if there is none for the device.
Expected<Gpu *> Gpu::find(int ordinal) {
  auto guard = lockTables();
  std::unique_ptr<Gpu> &known = opened[ordinal];
  if (known)
    return known.get();
  auto gpu = std::make_unique<Gpu>();
  char text[256] = "";
  TRY(twi_device_open(ordinal, &gpu->device));
  CUDA(cuDeviceGetName, text, sizeof text - 1, gpu->device.handle);
  gpu->ordinal = ordinal;
  gpu->name = text;
  gpu->target = Target::forDevice(gpu->device.capability / 10,
                                  gpu->device.capability % 10);
  known = std::move(gpu);
  return known.get();
}

Expected<Gpu *> Gpu::get(int ordinal) {
  Gpu *gpu = TAKE(find(ordinal));
  if (!gpu->target)
    return fail(formatv("{0} has compute capability {1:f1}, and Tilewright has "
                        "no target for that",
                        gpu->name, gpu->device.capability / 10.0));
  return gpu;
}

Expected<Gpu *> Gpu::getFirst(bool &present) {
  tw_status status = twi_driver_open();
  present = status == TW_OK ||
            (twi_driver.cuInit && twi_driver.cuInit(0) != CUDA_ERROR_NO_DEVICE);
  TRY(status);
  int count = 0;
  CUDA(cuDeviceGetCount, &count);
  for (int ordinal = 0; ordinal + 1 < count; ++ordinal)
    if (Expected<Gpu *> gpu = find(ordinal); !gpu || (*gpu)->target)
      return gpu;
  return get(count - 1);
}

void Gpu::closeAll() { opened.clear(); }

Gpu::~Gpu() {
  retired.clear();
  if (pool)
    twi_driver.cuMemPoolDestroy(pool);
  twi_device_close(&device);
}

Expected<Gpu::Context> Gpu::locate(void *stream) const {
  CUcontext context = nullptr, primary = device.home.context;
  TRY(twi_stream_context(CUstream(stream), &context));
  if (!context || context == primary)
    return Context{primary, 0};
  CUdevice own = 0;
  int greenSms = 0;
  TRY(twi_examine(context, CUstream(stream), &own, &greenSms));
  if (own != device.handle && twi_is_default_stream(CUstream(stream)))
    return Context{primary, 0};
  if (own != device.handle)
    return fail(
        formatv("stream is on cuda:{0}, but the tensors are on cuda:{1}", own,
                ordinal),
        badArgument);
  if (greenSms != 0)
    return Context{context, 0};
  // A handle may be used again for a later context, but an ID is not.
  unsigned long long id = 0;
  CUDA(cuCtxGetId, context, &id);
  return Context{context, id + 1};
}

Expected<void *> Gpu::findCapture(void *stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  constexpr uintptr_t legacyStream = 1;
  if (uintptr_t(stream) > legacyStream)
    CUDA(cuStreamGetCaptureInfo_v2, CUstream(stream), &status, nullptr, &graph,
         nullptr, nullptr);
  return status == CU_STREAM_CAPTURE_STATUS_NONE ? nullptr : graph;
}

Error Gpu::attach(void *graph, std::shared_ptr<const void> object) {
  using Holder = std::shared_ptr<const void>;
  auto holder = std::make_unique<Holder>(std::move(object));
  CUuserObject handle = nullptr;
  CUDA(
      cuUserObjectCreate, &handle, holder.get(),
      [](void *held) { delete static_cast<Holder *>(held); }, 1,
      CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  std::ignore = holder.release();
  CUDA(cuGraphRetainUserObject, CUgraph(graph), handle, 1,
       CU_GRAPH_USER_OBJECT_MOVE);
  return Error::success();
}

Error Gpu::order(void *first, void *second) {
  // A graph cannot wait for work outside it; whoever replays it orders the two.
  if (TAKE(findCapture(second)) && !TAKE(findCapture(first)))
    return Error::success();
  CUevent event = TAKE(TAKE(GpuScope::enter(*this, first))->mark());
  scope_exit destroy([&] { twi_driver.cuEventDestroy_v2(event); });
  auto scope = TAKE(GpuScope::enter(*this, second));
  return toError(TWI_CUDA(cuStreamWaitEvent, CUstream(second), event, 0));
}

void Gpu::retire(LoadedKernel code) {
  auto guard = lockTables();
  retired.push_back(std::move(code));
}

Error Gpu::unloadRetired() {
  std::vector<LoadedKernel> taken;
  if (auto guard = lockTables(); retired.size() >= mostRetired)
    taken.swap(retired);
  if (taken.empty())
    return Error::success();
  bool pushed = false;
  TRY(twi_context_enter(device.home.context, &pushed));
  return toError(twi_context_leave(pushed, TWI_CUDA(cuCtxSynchronize, )));
}
