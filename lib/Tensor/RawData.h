//===- RawData.h - The elements that follow a file's header -----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TENSOR_RAWDATA_H
#define TILEWRIGHT_LIB_TENSOR_RAWDATA_H

#include "tilewright/Tensor/HostTensor.h"

namespace tilewright {

/// Copies `data`, which must be just the tensor's elements, last axis fastest.
llvm::Expected<HostTensor> readRowMajor(const ElementType &type,
                                        llvm::ArrayRef<int64_t> sizes,
                                        llvm::StringRef data);

/// Writes the tensor's elements, last axis fastest, whatever its strides.
void writeRowMajor(llvm::raw_ostream &out, const HostTensor &tensor);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TENSOR_RAWDATA_H
