//===- context.c - Which context a launch belongs to ----------------------===//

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

tw_status twi_count_green_sms(CUstream stream, int *out) {
  CUgreenCtx green = NULL;
  CUdevResource resource = {0};
  if (twi_driver.cuStreamGetGreenCtx)
    TWI_TRY(TWI_CUDA(cuStreamGetGreenCtx, stream, &green));
  if (green)
    TWI_TRY(TWI_CUDA(cuGreenCtxGetDevResource, green, &resource,
                     CU_DEV_RESOURCE_TYPE_SM));
  *out = (int)resource.sm.smCount;
  return TW_OK;
}

/// Replaces `*place` if the current context is a green one on `device`.
static tw_status follow_green(CUcontext context, CUdevice device,
                              CUstream stream, Place *place) {
  CUdevice own;
  int sms;
  TWI_TRY(TWI_CUDA(cuCtxGetDevice, &own));
  TWI_TRY(twi_count_green_sms(stream, &sms));
  if (own == device && sms)
    *place = (Place){context, sms, true};
  return TW_OK;
}

tw_status twi_place_enter(Place home, CUdevice device, CUstream stream,
                          Place *out, bool *pushed) {
  CUcontext context;
  TWI_TRY(twi_stream_context(stream, &context));
  *out = home;
  *pushed = false;
  if (context == home.context && twi_is_default_stream(stream))
    return TW_OK;
  if (context && context != home.context && !home.is_green) {
    TWI_TRY(twi_context_enter(context, pushed));
    TWI_TRY(
        twi_context_leave(*pushed, follow_green(context, device, stream, out)));
  }
  return twi_context_enter(out->context, pushed);
}
