//===- context.h - Devices, and the context of a launch -------------------===//

#ifndef TILEWRIGHT_RUNTIME_CONTEXT_H
#define TILEWRIGHT_RUNTIME_CONTEXT_H

#include "driver.h"

#include <stdbool.h>

/// A context, and how many SMs it has.
typedef struct Place {
  CUcontext context;
  int sm_count;
  bool is_green;
} Place;

typedef struct Device {
  CUdevice handle;
  /// 90 for sm_90 and sm_90a.
  int capability;
  int max_shared_bytes;
  /// The context that it was opened in.
  Place home;
  bool retains_primary_context;
} Device;

/// `ordinal` is as for tw_kernel_load. Close the zeroed `*out`, even after a
/// failure.
tw_status twi_device_open(int ordinal, Device *out);
void twi_device_close(const Device *device);

/// Makes `context` current, if it is not. Pass `*pushed` to twi_context_leave.
tw_status twi_context_enter(CUcontext context, bool *pushed);

/// Restores the thread's context. Returns `status`, the result of the work done
/// in between, unless that is TW_OK and restoring fails.
tw_status twi_context_leave(bool pushed, tw_status status);

/// Null, the legacy stream, or the thread's own.
static inline bool twi_is_default_stream(CUstream stream) {
  return (uintptr_t)stream <= 2;
}

/// Default streams belong to the current context, and there may be none.
tw_status twi_stream_context(CUstream stream, CUcontext *out);

/// Finds the device of the stream's `context`, and its SMs if it is green.
tw_status twi_examine(CUcontext context, CUstream stream, CUdevice *device,
                      int *green_sms);

/// Enters the context in which the device's code runs on `stream`: its home, or
/// a green context. That shares the code and the memory of the primary one, but
/// has its own default stream, so leaving it would lose the caller's order.
tw_status twi_place_enter(const Device *device, CUstream stream, Place *out,
                          bool *pushed);

#endif // TILEWRIGHT_RUNTIME_CONTEXT_H
