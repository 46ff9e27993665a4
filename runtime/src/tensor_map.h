//===- tensor_map.h - Encode TMA descriptors ------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_TENSOR_MAP_H
#define TILEWRIGHT_RUNTIME_TENSOR_MAP_H

#include "driver.h"
#include "manifest.h"

/// What a map requires of its base and strides, in bytes.
#define TMA_ALIGNMENT 16
#define TMA_STRIDE_LIMIT ((int64_t)1 << 40)

/// An empty tensor may have no address, but TMA faults on a map whose base it
/// cannot read, even if the box is all padding. This finds a base for such a
/// map in another tensor's memory. Returns null if every tensor is empty.
void *twi_find_stand_in(const tw_arg *args, size_t count);

/// Needs a current context, and the variant's facts to hold for `tensor`.
tw_status twi_encode_tensor_map(const Param *param, const tw_tensor *tensor,
                                void *stand_in, CUtensorMap *out);

#endif // TILEWRIGHT_RUNTIME_TENSOR_MAP_H
