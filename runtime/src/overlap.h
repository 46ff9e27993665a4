//===- overlap.h - Prove that tensors share memory ------------------------===//
// The search is short, since a launch has only microseconds to spend.

#ifndef TILEWRIGHT_RUNTIME_OVERLAP_H
#define TILEWRIGHT_RUNTIME_OVERLAP_H

#include "tilewright/runtime.h"

#include <stdbool.h>

/// The bytes that a tensor's elements lie among, both ends included.
typedef struct Extent {
  uint64_t first;
  uint64_t last;
} Extent;

typedef enum Overlap { APART, OVERLAPPING, TOO_TANGLED } Overlap;

/// Measures a tensor that is not empty. Returns false if it wraps around the
/// address space or spans 2^60 bytes; the functions below cannot take those.
bool twi_measure(const tw_tensor *tensor, Extent *out);

/// Whether two different indices of `tensor` name one element.
Overlap twi_overlaps_itself(const tw_tensor *tensor);

/// Whether some byte is in an element of `a` and in an element of `b`.
Overlap twi_overlap(const tw_tensor *a, Extent a_extent, const tw_tensor *b,
                    Extent b_extent);

#endif // TILEWRIGHT_RUNTIME_OVERLAP_H
