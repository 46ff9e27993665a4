//===- DlPack.cpp - Other libraries' tensors ------------------------------===//
//
// `__dlpack__` takes microseconds for each tensor. DLPack 1.3 adds a table of C
// functions on the tensor's type, which take a few dozen nanoseconds.
//
//===----------------------------------------------------------------------===//

#include "DlPack.h"

#include <nanobind/ndarray.h>

using namespace tilewright::python;
using nb::dlpack::dltensor;

struct tilewright::python::ExchangeApi {
  uint32_t major, minor;
  const ExchangeApi *previous;
  void *allocate, *exportOwned, *importOwned;
  int (*exportView)(PyObject *, dltensor *);
  int (*getCurrentStream)(int32_t deviceType, int32_t device, void **stream);
};

namespace {
struct VersionedTensor {
  uint32_t major, minor;
  void *manager, *deleter;
  uint64_t flags;
  dltensor tensor;
};

struct KnownType {
  uint8_t code, bits;
  tw_dtype dtype;
};
} // namespace

static constexpr int32_t onHost = 1, onCuda = 2, pinned = 3, managed = 13;
static constexpr uint64_t readOnly = 1, copied = 2;
static constexpr KnownType knownTypes[] = {
    {6, 8, TW_I1},    {0, 8, TW_I8},        {0, 16, TW_I16},    {0, 32, TW_I32},
    {0, 64, TW_I64},  {10, 8, TW_F8E4M3FN}, {12, 8, TW_F8E5M2}, {2, 16, TW_F16},
    {4, 16, TW_BF16}, {2, 32, TW_F32}};

static tw_dtype getDtype(nb::dlpack::dtype type) {
  for (KnownType known : knownTypes)
    if (known.code == type.code && known.bits == type.bits && type.lanes == 1)
      return known.dtype;
  constexpr const char *kinds[] = {"int",    "uint",   "float",
                                   "handle", "bfloat", "complex"};
  std::string name = type.code < std::size(kinds) ? kinds[type.code] : "float";
  throw BadArgument{"has elements of " + name + std::to_string(type.bits) +
                    ", which is not a type that kernels take"};
}

static void read(const dltensor &from, int dtype, BorrowedTensor &out) {
  int32_t place = from.device.device_type;
  if (place != onHost && place != pinned && place != onCuda && place != managed)
    throw BadArgument{"is on a device that is neither the host nor CUDA's"};
  if (from.ndim > TW_MAX_RANK)
    throw BadArgument{"has rank " + std::to_string(from.ndim) +
                      ", which is more than any kernel takes"};
  out.device = place == onCuda || place == managed ? from.device.device_id : -1;
  tw_tensor &view = out.view;
  view.data = static_cast<char *>(from.data) + from.byte_offset;
  view.dtype = dtype ? tw_dtype(dtype) : getDtype(from.dtype);
  view.rank = from.ndim;
  int64_t dense = 1;
  for (int axis = from.ndim - 1; axis >= 0; --axis) {
    view.sizes[axis] = from.shape[axis];
    view.strides[axis] = from.strides ? from.strides[axis] : dense;
    dense *= from.strides ? 1 : from.shape[axis];
  }
}

static bool borrowCapsule(nb::handle pair, BorrowedTensor &out) {
  if (nb::len(pair) != 2 || !nb::isinstance<nb::capsule>(pair[0]))
    return false;
  auto capsule = nb::borrow<nb::capsule>(pair[0]);
  int dtype = nb::cast<int>(pair[1]);
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor")) {
    read(*static_cast<dltensor *>(capsule.data()), dtype, out);
    return true;
  }
  auto *owned = static_cast<VersionedTensor *>(capsule.data());
  if (!PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") ||
      owned->major != 1)
    throw BadArgument{"uses a version of DLPack that is not 1"};
  out.isReadOnly = owned->flags & (readOnly | copied);
  read(owned->tensor, dtype, out);
  return true;
}

/// Null if the type has no table that can be used.
static const ExchangeApi *findApi(nb::handle type) {
  static PyObject *name =
      PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  nb::object capsule = nb::getattr(type, name, nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api"))
    return nullptr;
  const auto *api =
      static_cast<const ExchangeApi *>(nb::borrow<nb::capsule>(capsule).data());
  while (api && api->major != 1)
    api = api->previous;
  return api && api->exportView ? api : nullptr;
}

bool tilewright::python::borrow(nb::handle object, BorrowedTensor &out) {
  out.isReadOnly = false;
  out.api = findApi(object.type());
  if (!out.api)
    return nb::isinstance<nb::tuple>(object) && borrowCapsule(object, out);
  dltensor tensor;
  if (out.api->exportView(object.ptr(), &tensor) != 0) {
    std::string cause = nb::str(nb::python_error().value()).c_str();
    throw BadArgument{"has no memory that a kernel can use: " +
                      cause.substr(0, cause.find('\n'))};
  }
  // PyTorch can keep a view's sign apart from its memory, and DLPack loses it.
  static PyObject *isNegated = PyUnicode_InternFromString("is_neg");
  if (nb::object ask = nb::getattr(object, isNegated, nb::none());
      !ask.is_none() && nb::cast<bool>(ask()))
    throw BadArgument{"is a negated view; pass its resolve_neg()"};
  read(tensor, 0, out);
  return true;
}

void *BorrowedTensor::getCurrentStream() const {
  void *stream = nullptr;
  if (api->getCurrentStream(onCuda, device, &stream) != 0)
    throw nb::python_error();
  return stream;
}
