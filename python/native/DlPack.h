//===- DlPack.h - Other libraries' tensors ----------------------*- C++ -*-===//

#ifndef TILEWRIGHT_PYTHON_NATIVE_DLPACK_H
#define TILEWRIGHT_PYTHON_NATIVE_DLPACK_H

#include "tilewright/runtime.h"

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>

#include <string>

namespace tilewright::python {

namespace nb = nanobind;

struct KnownType {
  tw_dtype dtype;
  /// A kernel's name for it, and the one that array libraries share.
  const char *name, *arrayName;
  uint8_t code, bytes;
};

inline constexpr KnownType knownTypes[] = {
#define DTYPE(tag, name, bits, exponent, mantissa, llvm, dlpack, array, ...)   \
  {tag, name, array, dlpack, ((bits) + 7) / 8},
#include "runtime/src/dtypes.def"
};

/// What is wrong with an argument, as the rest of a sentence that starts with
/// its name.
struct BadArgument {
  std::string predicate;
};

struct BorrowedTensor {
  tw_tensor view;
  /// A CUDA ordinal; negative for the host.
  int device;
  bool isReadOnly;
};

/// A `dtype` other than zero overrides the tensor's. These throw BadArgument.
BorrowedTensor borrow(const DLTensor &tensor, int dtype = 0);
/// Reads a pair of a DLPack capsule and a `dtype`. The view lasts as it does.
BorrowedTensor borrowCapsule(nb::handle pair);

} // namespace tilewright::python

#endif // TILEWRIGHT_PYTHON_NATIVE_DLPACK_H
