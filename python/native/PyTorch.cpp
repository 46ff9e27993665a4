//===- PyTorch.cpp - The quick way for plain PyTorch tensors --------------===//

#include "PyTorch.h"

using namespace tilewright::python;

/// Never destroyed, since Python is gone by then.
static const PyTorch *enabled = nullptr;

void PyTorch::enable(nb::handle helpers) {
  nb::object torch = helpers.attr("torch"), inner = torch.attr("_C");
  nb::object tensor = torch.attr("Tensor");
  nb::object table =
      nb::getattr(tensor, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(table.ptr(), "dlpack_exchange_api"))
    return;
  const auto *api =
      static_cast<DLPackExchangeAPI *>(nb::borrow<nb::capsule>(table).data());
  if (api->header.version.major != DLPACK_MAJOR_VERSION ||
      !api->dltensor_from_py_object_no_sync)
    return;
  enabled = new PyTorch{api,
                        tensor,
                        torch.attr("nn").attr("Parameter"),
                        tensor.attr("is_neg"),
                        torch.attr("is_grad_enabled"),
                        inner.attr("_is_tracing"),
                        inner.attr("_are_functorch_transforms_active"),
                        helpers.attr("forward_ad"),
                        inner.attr("_increment_version"),
                        helpers.attr("zeros")};
}

const PyTorch *PyTorch::get() { return enabled; }

const PyTorch *PyTorch::getIfPlain() {
  static PyObject *level = PyUnicode_InternFromString("_current_level");
  bool isPlain = enabled && !enabled->isTracing().is(Py_True) &&
                 !enabled->isTransforming().is(Py_True) &&
                 nb::cast<int>(nb::getattr(enabled->forwardMode, level)) < 0;
  return isPlain ? enabled : nullptr;
}

std::optional<BorrowedTensor> PyTorch::borrowMemory(nb::handle object) const {
  if (!isOfPlainType(object))
    return std::nullopt;
  DLTensor tensor;
  if (api->dltensor_from_py_object_no_sync(object.ptr(), &tensor) == 0)
    return python::borrow(tensor);
  PyErr_Clear();
  return std::nullopt;
}

std::optional<BorrowedTensor> PyTorch::borrow(nb::handle object) const {
  static PyObject *requiresGrad = PyUnicode_InternFromString("requires_grad");
  if (!isOfPlainType(object) || isNegated(object).is(Py_True) ||
      (nb::getattr(object, requiresGrad).is(Py_True) &&
       isGradEnabled().is(Py_True)))
    return std::nullopt;
  return borrowMemory(object);
}

void *PyTorch::getCurrentStream(int device) const {
  void *stream = nullptr;
  if (device >= 0 && api->current_work_stream(kDLCUDA, device, &stream) != 0)
    throw nb::python_error();
  return stream;
}
