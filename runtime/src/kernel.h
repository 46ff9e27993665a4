//===- kernel.h - A module loaded into a context --------------------------===//

#ifndef TILEWRIGHT_RUNTIME_KERNEL_H
#define TILEWRIGHT_RUNTIME_KERNEL_H

#include "driver.h"
#include "module.h"

typedef struct Device {
  CUdevice handle;
  /// As in Target.
  int capability;
  int sm_count;
  int max_shared_bytes;
} Device;

typedef struct LoadedVariant {
  /// Null if the variant was not loaded.
  CUmodule code;
  CUfunction function;
  bool from_ptx;
  /// How many clusters the device holds at once; zero if it cannot run one.
  int resident_clusters;
} LoadedVariant;

enum { REMEMBERED_CHOICES = 256 };

/// Only `choices` changes between load and release, so launches need no lock.
struct tw_kernel {
  tw_module *module;
  Device device;
  CUcontext context;
  bool retains_primary_context;
  /// The variants that were cheapest at recent sizes; see select.c.
  _Atomic uint64_t choices[REMEMBERED_CHOICES];
  /// One for each of the manifest's variants.
  LoadedVariant variants[];
};

/// Appends to the error message why `device` cannot run `variant`.
void twi_error_append_misfit(const Device *device, const Variant *variant);

/// A configuration for `clusters` clusters of `variant`, with no attributes.
CUlaunchConfig twi_launch_config(const Variant *variant, unsigned clusters);

#endif // TILEWRIGHT_RUNTIME_KERNEL_H
