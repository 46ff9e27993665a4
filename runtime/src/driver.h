//===- driver.h - The CUDA driver, opened at run time ---------------------===//

#ifndef TILEWRIGHT_RUNTIME_DRIVER_H
#define TILEWRIGHT_RUNTIME_DRIVER_H

#include "cuda_types.h"
#include "error.h"

#include <stdbool.h>

typedef struct Driver {
#define CUDA_SYMBOL(name, ...) CUresult (*name)(__VA_ARGS__);
#include "cuda_symbols.def"
} Driver;

/// Usable once twi_driver_open has succeeded.
extern Driver twi_driver;

/// Opens and initialises the driver, or fails with TW_UNAVAILABLE.
tw_status twi_driver_open(void);

/// Turns what the driver's `function` returned into a status and a message.
tw_status twi_driver_check(const char *function, CUresult result);

/// Calls the driver and yields a tw_status.
#define TWI_CUDA(name, ...)                                                    \
  twi_driver_check(#name, twi_driver.name(__VA_ARGS__))

/// Makes `context` current, if it is not. Pass `*pushed` to twi_context_leave.
tw_status twi_context_enter(CUcontext context, bool *pushed);

/// Restores the thread's context. Returns `status`, the result of the work done
/// in between, unless that is TW_OK and restoring fails.
tw_status twi_context_leave(bool pushed, tw_status status);

#endif // TILEWRIGHT_RUNTIME_DRIVER_H
