//===- context.c - Devices, and the context of a launch -------------------===//

#include "context.h"

tw_status twi_context_enter(CUcontext context, bool *pushed) {
  CUcontext current;
  TWI_TRY(TWI_CUDA(cuCtxGetCurrent, &current));
  *pushed = current != context;
  return *pushed ? TWI_CUDA(cuCtxPushCurrent_v2, context) : TW_OK;
}

tw_status twi_context_leave(bool pushed, tw_status status) {
  if (!pushed)
    return status;
  CUcontext popped;
  CUresult result = twi_driver.cuCtxPopCurrent_v2(&popped);
  return status != TW_OK ? status
                         : twi_driver_check("cuCtxPopCurrent_v2", result);
}

tw_status twi_stream_context(CUstream stream, CUcontext *out) {
  return twi_is_default_stream(stream) ? TWI_CUDA(cuCtxGetCurrent, out)
                                       : TWI_CUDA(cuStreamGetCtx, stream, out);
}

static tw_status examine(CUstream stream, CUdevice *device, int *green_sms) {
  CUgreenCtx green = NULL;
  CUdevResource resource = {0};
  if (twi_driver.cuStreamGetGreenCtx)
    TWI_TRY(TWI_CUDA(cuStreamGetGreenCtx, stream, &green));
  if (green)
    TWI_TRY(TWI_CUDA(cuGreenCtxGetDevResource, green, &resource,
                     CU_DEV_RESOURCE_TYPE_SM));
  *green_sms = (int)resource.sm.smCount;
  return TWI_CUDA(cuCtxGetDevice, device);
}

tw_status twi_examine(CUcontext context, CUstream stream, CUdevice *device,
                      int *green_sms) {
  bool pushed;
  TWI_TRY(twi_context_enter(context, &pushed));
  return twi_context_leave(pushed, examine(stream, device, green_sms));
}

tw_status twi_place_enter(const Device *device, CUstream stream, Place *out,
                          bool *pushed) {
  CUcontext context;
  TWI_TRY(twi_stream_context(stream, &context));
  *out = device->home;
  *pushed = false;
  if (context == out->context && twi_is_default_stream(stream))
    return TW_OK;
  CUdevice own;
  int sms = 0;
  if (context && context != out->context && !out->is_green)
    TWI_TRY(twi_examine(context, stream, &own, &sms));
  if (sms && own == device->handle)
    *out = (Place){context, sms, true};
  return twi_context_enter(out->context, pushed);
}

static tw_status attach(int ordinal, Device *out) {
  Place *home = &out->home;
  if (ordinal == TW_CURRENT_CONTEXT) {
    TWI_TRY(TWI_CUDA(cuCtxGetCurrent, &home->context));
    if (!home->context)
      return TWI_FAIL(TW_INVALID_ARGUMENT,
                      "this thread has no current CUDA context; make one "
                      "current, or name a device");
    return twi_examine(home->context, NULL, &out->handle, &home->sm_count);
  }
  int count;
  TWI_TRY(TWI_CUDA(cuDeviceGetCount, &count));
  if (ordinal < 0 || ordinal >= count)
    return TWI_FAIL(TW_INVALID_ARGUMENT,
                    "there is no CUDA device %d: the driver sees %d", ordinal,
                    count);
  TWI_TRY(TWI_CUDA(cuDeviceGet, &out->handle, ordinal));
  TWI_TRY(TWI_CUDA(cuDevicePrimaryCtxRetain, &home->context, out->handle));
  out->retains_primary_context = true;
  return TW_OK;
}

tw_status twi_device_open(int ordinal, Device *out) {
  TWI_TRY(twi_driver_open());
  TWI_TRY(attach(ordinal, out));
#define GET(name, to)                                                          \
  TWI_TRY(TWI_CUDA(cuDeviceGetAttribute, to, CU_DEVICE_ATTRIBUTE_##name,       \
                   out->handle))
  int major;
  int minor;
  GET(COMPUTE_CAPABILITY_MAJOR, &major);
  GET(COMPUTE_CAPABILITY_MINOR, &minor);
  GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &out->max_shared_bytes);
  out->capability = 10 * major + minor;
  out->home.is_green = out->home.sm_count != 0;
  if (!out->home.is_green)
    GET(MULTIPROCESSOR_COUNT, &out->home.sm_count);
  return TW_OK;
}

void twi_device_close(const Device *device) {
  if (device->retains_primary_context)
    twi_driver.cuDevicePrimaryCtxRelease_v2(device->handle);
}
