//===- Driver.h - Calling the runtime's table of CUDA symbols ---*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_GPU_DRIVER_H
#define TILEWRIGHT_LIB_GPU_DRIVER_H

#include "tilewright/Gpu/Gpu.h"

extern "C" {
#include "runtime/src/context.h"
}

/// Returns the error of a tw_status from the enclosing function.
#define TRY(call)                                                              \
  do {                                                                         \
    if (llvm::Error error = tilewright::toError(call))                         \
      return error;                                                            \
  } while (false)

#define CUDA(...) TRY(TWI_CUDA(__VA_ARGS__))

#endif // TILEWRIGHT_LIB_GPU_DRIVER_H
