//===- context.h - Which context a launch belongs to ----------------------===//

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

/// The SMs of the stream's context if that is green, and otherwise zero.
tw_status twi_count_green_sms(CUstream stream, int *out);

/// Enters the context in which code that was loaded in `home` runs on `stream`.
/// A green context shares the code and the memory of its device's primary one,
/// but has its own default stream, so leaving it would lose the caller's order.
tw_status twi_place_enter(Place home, CUdevice device, CUstream stream,
                          Place *out, bool *pushed);

#endif // TILEWRIGHT_RUNTIME_CONTEXT_H
