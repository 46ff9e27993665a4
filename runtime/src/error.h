//===- error.h - The thread's last error ----------------------------------===//
// Names shared between the runtime's files start with twi_, so that the static
// library cannot clash with its host.

#ifndef TILEWRIGHT_RUNTIME_ERROR_H
#define TILEWRIGHT_RUNTIME_ERROR_H

#include "tilewright/runtime.h"

#define TWI_PRINTF __attribute__((format(printf, 1, 2)))

/// Replaces, extends or gives context to the message. Long ones are cut short.
TWI_PRINTF void twi_error_set(const char *format, ...);
TWI_PRINTF void twi_error_append(const char *format, ...);
TWI_PRINTF void twi_error_prepend(const char *format, ...);

/// Sets the message and yields `status`.
#define TWI_FAIL(status, ...) (twi_error_set(__VA_ARGS__), (status))

/// Returns from the caller if `call` fails.
#define TWI_TRY(call)                                                          \
  do {                                                                         \
    tw_status tried = (call);                                                  \
    if (tried != TW_OK)                                                        \
      return tried;                                                            \
  } while (0)

/// As TWI_TRY, and says where by putting a prefix on the message.
#define TWI_TRY_IN(call, ...)                                                  \
  do {                                                                         \
    tw_status tried = (call);                                                  \
    if (tried != TW_OK) {                                                      \
      twi_error_prepend(__VA_ARGS__);                                          \
      return tried;                                                            \
    }                                                                          \
  } while (0)

/// Returns from the calling API function if `pointer` is null.
#define TWI_REQUIRE(pointer)                                                   \
  do {                                                                         \
    if (!(pointer))                                                            \
      return TWI_FAIL(TW_INVALID_ARGUMENT, "%s: " #pointer " is null",         \
                      __func__);                                               \
  } while (0)

#define TWI_OUT_OF_MEMORY() TWI_FAIL(TW_OUT_OF_MEMORY, "out of host memory")

#endif // TILEWRIGHT_RUNTIME_ERROR_H
