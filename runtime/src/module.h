//===- module.h - An open module ------------------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_MODULE_H
#define TILEWRIGHT_RUNTIME_MODULE_H

#include "manifest.h"

#include <stdatomic.h>

struct tw_module {
  /// The caller's handle, and one for each kernel.
  atomic_size_t references;
  /// Holds everything that the other fields point to.
  Arena arena;
  const char *manifest_text;
  size_t manifest_size;
  const char *source;
  const char *payload;
  Manifest manifest;
};

/// An aligned, null-terminated copy of `size` bytes; NULL if memory runs out.
char *twi_copy_terminated(Arena *arena, const char *bytes, size_t size);

#endif // TILEWRIGHT_RUNTIME_MODULE_H
