//===- Gpu.cpp - A device and its streams ---------------------------------===//

#include "tilewright/Gpu/Gpu.h"
#include "tilewright/Support/Locks.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace llvm;
using namespace tilewright;

static constexpr size_t mostRetired = 32;
static auto &opened = *new std::map<int, std::unique_ptr<Gpu>>;

/// Makes `call`, which returns a tw_status, with `context` current.
template <typename Call>
static tw_status within(CUcontext context, Call call) {
  bool pushed = false;
  TWI_TRY(twi_context_enter(context, &pushed));
  return twi_context_leave(pushed, call());
}

/// The result has no target if there is none for the device.
Expected<Gpu *> Gpu::find(int ordinal) {
  auto guard = lockTables();
  std::unique_ptr<Gpu> &known = opened[ordinal];
  if (known)
    return known.get();
  auto gpu = std::make_unique<Gpu>();
  char text[256] = "";
  TRY(twi_driver_open());
  CUDA(cuDeviceGet, &gpu->device, ordinal);
  CUDA(cuDeviceGetName, text, sizeof text - 1, gpu->device);
  CUDA(cuDeviceGetAttribute, &gpu->major,
       CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu->device);
  CUDA(cuDeviceGetAttribute, &gpu->minor,
       CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu->device);
  gpu->ordinal = ordinal;
  gpu->name = text;
  gpu->target = Target::forDevice(gpu->major, gpu->minor);
  CUcontext primary = nullptr;
  if (gpu->target)
    CUDA(cuDevicePrimaryCtxRetain, &primary, gpu->device);
  gpu->primary = primary;
  known = std::move(gpu);
  return known.get();
}

Error Gpu::refuse() const {
  return fail(formatv("{0} has compute capability {1}.{2}, and "
                      "Tilewright has no target for that",
                      name, major, minor));
}

Expected<Gpu *> Gpu::get(int ordinal) {
  Expected<Gpu *> gpu = find(ordinal);
  if (gpu && !(*gpu)->target)
    return (*gpu)->refuse();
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
  if (primary)
    twi_driver.cuDevicePrimaryCtxRelease_v2(device);
}

Expected<Gpu::Context> Gpu::locate(void *stream) const {
  CUcontext context = nullptr;
  TRY(twi_stream_context(CUstream(stream), &context));
  if (!context || context == primary)
    return Context{primary, 0};
  CUdevice own = 0;
  int greenSms = 0;
  TRY(within(context, [&] {
    TWI_TRY(TWI_CUDA(cuCtxGetDevice, &own));
    return twi_count_green_sms(CUstream(stream), &greenSms);
  }));
  if (own != device && twi_is_default_stream(CUstream(stream)))
    return Context{primary, 0};
  if (own != device)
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

Expected<void *> Gpu::record(void *stream) const {
  Context context = TAKE(locate(stream));
  CUevent event = nullptr;
  tw_status status = within(context.handle, [&] {
    TWI_TRY(TWI_CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
    return TWI_CUDA(cuEventRecord, event, CUstream(stream));
  });
  if (status != TW_OK && event)
    twi_driver.cuEventDestroy_v2(event);
  TRY(status);
  return event;
}

Error Gpu::order(void *first, void *second) const {
  Context context = TAKE(locate(second));
  // A graph cannot wait for work outside it; whoever replays it orders the two.
  if (TAKE(findCapture(second)) && !TAKE(findCapture(first)))
    return Error::success();
  void *event = TAKE(record(first));
  scope_exit destroy([&] { twi_driver.cuEventDestroy_v2(CUevent(event)); });
  return toError(within(context.handle, [&] {
    return TWI_CUDA(cuStreamWaitEvent, CUstream(second), CUevent(event), 0);
  }));
}

Expected<void *> Gpu::mark(void *stream) const {
  return TAKE(findCapture(stream)) ? nullptr : record(stream);
}

bool Gpu::pass(void *mark) {
  // In the usual mode, asking would spoil any capture that is under way.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  twi_driver.cuThreadExchangeStreamCaptureMode(&mode);
  bool isReached =
      twi_driver.cuEventQuery(CUevent(mark)) != CUDA_ERROR_NOT_READY;
  twi_driver.cuThreadExchangeStreamCaptureMode(&mode);
  if (isReached)
    twi_driver.cuEventDestroy_v2(CUevent(mark));
  return isReached;
}

Error Gpu::synchronize(void *stream) const {
  Context context = TAKE(locate(stream));
  return toError(within(context.handle, [&] {
    return TWI_CUDA(cuStreamSynchronize, CUstream(stream));
  }));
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
  return toError(within(primary, [] { return TWI_CUDA(cuCtxSynchronize, ); }));
}
