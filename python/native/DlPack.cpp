//===- DlPack.cpp - Other libraries' tensors ------------------------------===//

#include "DlPack.h"

using namespace tilewright;
using namespace tilewright::python;

static tw_dtype getDtype(DLDataType type) {
  for (const KnownType &known : knownTypes)
    if (known.code == type.code && known.bytes * 8 == type.bits &&
        type.lanes == 1)
      return known.dtype;
  constexpr const char *kinds[] = {"int",    "uint",   "float",
                                   "handle", "bfloat", "complex"};
  std::string name = type.code < std::size(kinds) ? kinds[type.code] : "float";
  throw BadArgument{"has elements of " + name + std::to_string(type.bits) +
                    ", which is not a type that kernels take"};
}

BorrowedTensor python::borrow(const DLTensor &tensor, int dtype) {
  DLDeviceType place = tensor.device.device_type;
  bool isOnGpu = place == kDLCUDA || place == kDLCUDAManaged;
  if (!isOnGpu && place != kDLCPU && place != kDLCUDAHost)
    throw BadArgument{"is on a device that is neither the host nor CUDA's"};
  if (tensor.ndim > TW_MAX_RANK)
    throw BadArgument{"has rank " + std::to_string(tensor.ndim) +
                      ", which is more than any kernel takes"};
  tw_tensor view = {static_cast<char *>(tensor.data) + tensor.byte_offset,
                    dtype ? tw_dtype(dtype) : getDtype(tensor.dtype),
                    tensor.ndim,
                    {},
                    {}};
  int64_t dense = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    view.sizes[axis] = tensor.shape[axis];
    view.strides[axis] = tensor.strides ? tensor.strides[axis] : dense;
    dense *= tensor.strides ? 1 : tensor.shape[axis];
  }
  return {view, isOnGpu ? tensor.device.device_id : -1, false};
}

BorrowedTensor python::borrowCapsule(nb::handle pair) {
  nb::object capsule = pair[0];
  int dtype = nb::cast<int>(pair[1]);
  auto open = [&](const char *name) {
    return PyCapsule_IsValid(capsule.ptr(), name)
               ? PyCapsule_GetPointer(capsule.ptr(), name)
               : nullptr;
  };
  if (void *old = open("dltensor"))
    return borrow(static_cast<DLManagedTensor *>(old)->dl_tensor, dtype);
  auto *owned =
      static_cast<DLManagedTensorVersioned *>(open("dltensor_versioned"));
  if (!owned || owned->version.major != DLPACK_MAJOR_VERSION)
    throw BadArgument{"has a __dlpack__ that gives no capsule of DLPack 1"};
  BorrowedTensor tensor = borrow(owned->dl_tensor, dtype);
  tensor.isReadOnly = owned->flags & (DLPACK_FLAG_BITMASK_READ_ONLY |
                                      DLPACK_FLAG_BITMASK_IS_COPIED);
  return tensor;
}
