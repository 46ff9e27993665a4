//===- kernel.h - A module loaded into a context --------------------------===//

#ifndef TILEWRIGHT_RUNTIME_KERNEL_H
#define TILEWRIGHT_RUNTIME_KERNEL_H

#include "context.h"
#include "module.h"

typedef struct LoadedVariant {
  /// Null if the variant was not loaded, or shares another's stand-in.
  CUmodule code;
  CUfunction function;
  bool from_ptx;
  /// How many clusters the kernel's own context holds at once; zero if it
  /// cannot run one.
  int resident_clusters;
  /// What the driver said, if it would not take the code.
  char *refusal;
  /// For a pending variant: its own code, once that has been supplied.
  struct LoadedVariant *_Atomic supplied;
} LoadedVariant;

enum { REMEMBERED_CHOICES = 256 };

/// Only what is atomic changes between load and release, so launches need no
/// lock.
struct tw_kernel {
  tw_module *module;
  Device device;
  /// The variants that were cheapest at recent sizes; see select.c.
  _Atomic uint64_t choices[REMEMBERED_CHOICES];
  /// One for each of the manifest's variants.
  LoadedVariant variants[];
};

/// How many clusters of a variant `place` holds at once, given its `code`. The
/// context of `place` is current.
int twi_resident_clusters(const tw_kernel *kernel, int variant,
                          const LoadedVariant *code, Place place);

/// Appends to the error message why that is none.
void twi_error_append_misfit(const tw_kernel *kernel, int variant);

/// A configuration for `clusters` clusters of `variant`, with no attributes.
CUlaunchConfig twi_launch_config(const Variant *variant, unsigned clusters);

#endif // TILEWRIGHT_RUNTIME_KERNEL_H
