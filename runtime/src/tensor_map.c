//===- tensor_map.c - Encode TMA descriptors ------------------------------===//

#include "tensor_map.h"

#include "arguments.h"
#include "dtype.h"

void *twi_find_stand_in(const tw_arg *args, size_t count) {
  for (size_t i = 0; i < count; ++i)
    if (args[i].kind == TW_ARG_TENSOR && !twi_is_empty(&args[i].as.tensor)) {
      char *data = args[i].as.tensor.data;
      return data - (uintptr_t)data % TMA_ALIGNMENT;
    }
  return NULL;
}

/// By width. Unless it rounds or adds, TMA only moves bits and pads with zero,
/// so that is all that matters.
static const CUtensorMapDataType types[] = {
    [1] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
    [2] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
    [4] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
    [8] = CU_TENSOR_MAP_DATA_TYPE_UINT64};

/// An atomic sum of f32 flushes denormals.
static const CUtensorMapDataType sum_types[] = {
    [TW_F16] = CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
    [TW_BF16] = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
    [TW_F32] = CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ};

/// By 32 bytes.
static const CUtensorMapSwizzle swizzles[] = {[0] = CU_TENSOR_MAP_SWIZZLE_NONE,
                                              [1] = CU_TENSOR_MAP_SWIZZLE_32B,
                                              [2] = CU_TENSOR_MAP_SWIZZLE_64B,
                                              [4] = CU_TENSOR_MAP_SWIZZLE_128B};

/// A stride for an axis of size 1. The hardware never uses it, but the driver
/// checks it, so it is that of a packed tensor where that is within the limit.
static uint64_t made_up_stride(uint64_t inner_stride, uint64_t inner_size) {
  uint64_t packed = (inner_stride * inner_size + TMA_ALIGNMENT - 1) /
                    TMA_ALIGNMENT * TMA_ALIGNMENT;
  return packed < TMA_STRIDE_LIMIT ? packed : inner_stride;
}

tw_status twi_encode_tensor_map(const Param *param, const tw_tensor *tensor,
                                void *stand_in, CUtensorMap *out) {
  static const uint32_t every_element[MAX_TENSOR_RANK] = {1, 1, 1, 1, 1};
  int bytes = twi_dtype(tensor->dtype)->bytes;
  bool empty = twi_is_empty(tensor);
  uint64_t sizes[MAX_TENSOR_RANK];
  uint64_t strides[MAX_TENSOR_RANK] = {bytes};
  uint32_t box[MAX_TENSOR_RANK];
  for (int i = 0; i < tensor->rank; ++i) {
    int axis = param->axes[i];
    sizes[i] = empty ? 1 : tensor->sizes[axis];
    box[i] = param->box[i];
    // The kernel waits for this many lines, even of an empty tensor.
    if (i == 1 && param->remainder && tensor->sizes[axis] % box[i] != 0)
      box[i] = tensor->sizes[axis] % box[i];
    if (i > 0)
      strides[i] = sizes[i] == 1 ? made_up_stride(strides[i - 1], sizes[i - 1])
                                 : (uint64_t)tensor->strides[axis] * bytes;
  }
  // What lies beside a narrow box is another block's, which may run much later.
  CUtensorMapL2promotion promotion = param->box[0] * bytes < 128
                                         ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B
                                         : CU_TENSOR_MAP_L2_PROMOTION_L2_256B;
  CUtensorMapDataType type = param->adds   ? sum_types[tensor->dtype]
                             : param->tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                           : types[bytes];
  // The driver takes no stride for the first axis.
  return TWI_CUDA(cuTensorMapEncodeTiled, out, type, tensor->rank,
                  empty ? stand_in : tensor->data, sizes, strides + 1, box,
                  every_element, CU_TENSOR_MAP_INTERLEAVE_NONE,
                  swizzles[param->swizzle / 32], promotion,
                  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}
