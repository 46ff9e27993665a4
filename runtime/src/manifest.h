//===- manifest.h - A module's verified manifest --------------------------===//
// docs/module-format.md defines the fields. Once a Manifest is read, every
// position in it is in range and every blob lies within the payload.

#ifndef TILEWRIGHT_RUNTIME_MANIFEST_H
#define TILEWRIGHT_RUNTIME_MANIFEST_H

#include "capacity.h"
#include "cost.h"
#include "expr.h"

#include <stdbool.h>

typedef struct Blob {
  int offset;
  int size;
} Blob;

typedef struct Argument {
  const char *name;
  tw_dtype dtype;
  /// Zero for a scalar.
  int rank;
  Expr shape[MAX_TENSOR_RANK];
  bool written;
  /// A bit for each argument that may not be the same view as this one.
  uint64_t apart_from;
} Argument;

/// The axis that gives a dimension its value: the first that names it alone.
typedef struct DimSource {
  int argument;
  int axis;
} DimSource;

typedef struct Fact {
  int argument;
  int contiguous_axis;
  bool aligned;
  bool whole_rows;
} Fact;

/// Two tensor arguments that a variant takes not to be one view.
typedef struct Distinct {
  int read;
  int written;
} Distinct;

typedef struct SizeRange {
  int dim;
  int64_t min;
  int64_t max;
} SizeRange;

/// Sizes of a launch: each of the ranges holds.
typedef struct SizeBox {
  int range_count;
  SizeRange *ranges;
} SizeBox;

typedef struct Cost {
  /// `work` is a guess, where only the kernel knows its own.
  Expr work, trips;
  struct CostTerms terms;
  /// The blocks on each SM that count.
  int occupancy;
} Cost;

typedef enum ParamKind {
  PARAM_TENSOR_MAP,
  PARAM_POINTER,
  PARAM_STRIDE,
  PARAM_DIM,
  PARAM_SCALAR,
  PARAM_WORKSPACE
} ParamKind;

/// Each kind uses the fields that it has in the manifest.
typedef struct Param {
  ParamKind kind;
  int argument;
  int axis;
  int dim;
  int axes[MAX_TENSOR_RANK];
  int box[MAX_TENSOR_RANK];
  int swizzle;
  bool remainder;
  bool tf32;
  bool adds;
} Param;

typedef struct Target {
  const char *name;
  /// 90 for sm_90 and sm_90a.
  int capability;
  /// Code for sm_90a runs on that capability only, not on later ones.
  bool exact;
} Target;

/// In bytes. Both are zero if the variant needs none.
typedef struct Workspace {
  int fixed;
  int per_block;
} Workspace;

typedef struct Variant {
  Target target;
  const char *entry;
  int threads;
  int shared_bytes;
  int cluster;
  bool early_launch;
  bool persistent;
  /// Its code is only a stand-in, which the driver can be asked about.
  bool is_pending;
  bool has_work;
  Expr work;
  Workspace workspace;
  int fact_count;
  Fact *facts;
  int distinct_count;
  Distinct *distinct;
  /// A launch's sizes must be in one of these.
  SizeBox sizes, *other_sizes;
  int other_size_count;
  /// Null if there is none.
  Cost *cost;
  int param_count, map_count;
  Param *params;
  Blob ptx;
  /// Empty if there is none.
  Blob cubin;
} Variant;

typedef struct Manifest {
  const char *kernel;
  Blob source;
  DimNames dims;
  DimSource dim_sources[MAX_DIMS];
  int argument_count;
  Argument *arguments;
  int variant_count;
  Variant *variants;
} Manifest;

/// Fills the zeroed `*out`, which then points into `arena` and `json`.
tw_status twi_manifest_read(Arena *arena, const Json *json, int payload_size,
                            Manifest *out);

#endif // TILEWRIGHT_RUNTIME_MANIFEST_H
