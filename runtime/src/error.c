//===- error.c - The thread's last error ----------------------------------===//

#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[2048];

const char *tw_last_error(void) { return message; }

void twi_error_set(const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
}

void twi_error_append(const char *format, ...) {
  size_t used = strlen(message);
  va_list values;
  va_start(values, format);
  vsnprintf(message + used, sizeof message - used, format, values);
  va_end(values);
}

void twi_error_prepend(const char *format, ...) {
  char cause[sizeof message];
  memcpy(cause, message, sizeof message);
  va_list values;
  va_start(values, format);
  // A long prefix, such as a path, must leave room for the cause.
  vsnprintf(message, sizeof message / 2, format, values);
  va_end(values);
  twi_error_append("%s", cause);
}
