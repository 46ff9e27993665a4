//===- TensorFile.h - The .npy and .safetensors formats ---------*- C++ -*-===//
//
// The parsers take any bytes. Their errors give the cause; callers add the
// file's name.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TENSOR_TENSORFILE_H
#define TILEWRIGHT_TENSOR_TENSORFILE_H

#include "tilewright/Tensor/HostTensor.h"

namespace tilewright {

/// Reads formats 1 to 3, in either byte order. A file in Fortran order keeps
/// its strides.
llvm::Expected<HostTensor> parseNpy(llvm::StringRef bytes);

/// Reads the tensor called `name`, or the only one if `name` is empty.
llvm::Expected<HostTensor> parseSafetensors(llvm::StringRef bytes,
                                            llvm::StringRef name);

/// The tensor's type must be one that NumPy has.
void writeNpy(llvm::raw_ostream &out, const HostTensor &tensor);

void writeSafetensors(llvm::raw_ostream &out, const HostTensor &tensor,
                      llvm::StringRef name);

} // namespace tilewright

#endif // TILEWRIGHT_TENSOR_TENSORFILE_H
