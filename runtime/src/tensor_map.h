//===- tensor_map.h - Encode TMA descriptors ------------------------------===//

#ifndef TILEWRIGHT_RUNTIME_TENSOR_MAP_H
#define TILEWRIGHT_RUNTIME_TENSOR_MAP_H

#include "driver.h"
#include "manifest.h"

/// What a map requires of its base and strides, in bytes.
#define TMA_ALIGNMENT 16
#define TMA_STRIDE_LIMIT ((int64_t)1 << 40)

/// Needs a current context, and the variant's facts to hold for `tensor`.
tw_status twi_encode_tensor_map(const Param *param, const tw_tensor *tensor,
                                CUtensorMap *out);

#endif // TILEWRIGHT_RUNTIME_TENSOR_MAP_H
