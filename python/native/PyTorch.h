//===- PyTorch.h - The quick way for plain PyTorch tensors ------*- C++ -*-===//
//
// `__dlpack__` takes microseconds for each tensor, and DLPack's table of C
// functions a few dozen nanoseconds. Whatever needs more than that and a new
// version number is left to _torch.py.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_PYTHON_NATIVE_PYTORCH_H
#define TILEWRIGHT_PYTHON_NATIVE_PYTORCH_H

#include "DlPack.h"

#include <optional>

namespace tilewright::python {

struct PyTorch {
  /// `helpers` is tilewright._torch.
  static void enable(nb::handle helpers);
  /// Null before that, and if PyTorch has no such table.
  static const PyTorch *get();
  /// Null too while it is tracing or transforming a function.
  static const PyTorch *getIfPlain();

  bool isOfPlainType(nb::handle object) const {
    return object.type().is(tensorType) || object.type().is(parameterType);
  }
  /// None unless it is a tensor of no subclass, with memory of its own.
  std::optional<BorrowedTensor> borrowMemory(nb::handle object) const;
  /// None too if it is a lazy view, or autograd is following it.
  std::optional<BorrowedTensor> borrow(nb::handle object) const;
  void *getCurrentStream(int device) const;

  const DLPackExchangeAPI *api;
  nb::object tensorType, parameterType, isNegated, isGradEnabled, isTracing,
      isTransforming, forwardMode, incrementVersion, zeros;
};

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_NATIVE_PYTORCH_H
