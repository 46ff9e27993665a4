//===- driver.h - The CUDA driver, opened at run time ---------------------===//

#ifndef TILEWRIGHT_RUNTIME_DRIVER_H
#define TILEWRIGHT_RUNTIME_DRIVER_H

#include "cuda_types.h"
#include "error.h"

typedef struct Driver {
#define CUDA_SYMBOL(name, ...) CUresult (*name)(__VA_ARGS__);
#include "cuda_symbols.def"
} Driver;

/// Usable once twi_driver_open has succeeded. A later symbol may be null.
extern Driver twi_driver;

/// Opens and initialises the driver, or fails with TW_UNAVAILABLE.
tw_status twi_driver_open(void);

/// Turns what the driver's `function` returned into a status and a message.
tw_status twi_driver_check(const char *function, CUresult result);

/// Calls the driver and yields a tw_status.
#define TWI_CUDA(name, ...)                                                    \
  twi_driver_check(#name, twi_driver.name(__VA_ARGS__))

#endif // TILEWRIGHT_RUNTIME_DRIVER_H
