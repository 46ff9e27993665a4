//===- DlPack.h - Other libraries' tensors ----------------------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_NATIVE_DLPACK_H
#define TILEWRIGHT_PYTHON_NATIVE_DLPACK_H

#include "tilewright/runtime.h"

#include <nanobind/nanobind.h>

#include <string>

namespace tilewright::python {

namespace nb = nanobind;

/// What is wrong with an argument, as the rest of a sentence that starts with
/// its name.
struct BadArgument {
  std::string predicate;
};

struct ExchangeApi;

struct BorrowedTensor {
  tw_tensor view;
  /// A CUDA ordinal; negative for the host.
  int device;
  bool isReadOnly;
  /// Null unless the tensor came through DLPack's table of C functions.
  const ExchangeApi *api;

  /// The stream that the tensor's library is working on. Needs `api`.
  void *getCurrentStream() const;
};

/// Reads a tensor whose type has DLPack's table of C functions, or a pair of a
/// DLPack capsule and a tw_dtype, which overrides the capsule's unless it is
/// zero. The view lasts as long as `object`. Returns false for anything else,
/// and throws BadArgument.
bool borrow(nb::handle object, BorrowedTensor &out);

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_NATIVE_DLPACK_H
