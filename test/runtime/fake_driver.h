//===- fake_driver.h - What the fake driver's files share -----------------===//

#ifndef TILEWRIGHT_TEST_FAKE_DRIVER_H
#define TILEWRIGHT_TEST_FAKE_DRIVER_H

#include "cuda_types.h"

#define CUDA_SYMBOL(name, ...) CUresult name(__VA_ARGS__);
#include "cuda_symbols.def"

enum { INVALID_VALUE = 1 };

/// Logs a call, and fails it if it is the one to fail or has no context.
CUresult fake_enter_context(const char *name);
void fake_count_objects(int change);
/// Logs {"KEY": [STREAM, OTHER]}.
void fake_note(const char *key, CUstream stream, size_t other);

#define ENTER_CONTEXT()                                                        \
  do {                                                                         \
    CUresult status = fake_enter_context(__func__);                            \
    if (status != CUDA_SUCCESS)                                                \
      return status;                                                           \
  } while (0)

#endif // TILEWRIGHT_TEST_FAKE_DRIVER_H
