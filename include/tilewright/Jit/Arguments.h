//===- Arguments.h - Between host tensors and a launch's --------*- C++ -*-===//

#ifndef TILEWRIGHT_JIT_ARGUMENTS_H
#define TILEWRIGHT_JIT_ARGUMENTS_H

#include "tilewright/Interpreter/Interpreter.h"
#include "tilewright/runtime.h"

namespace tilewright::jit {

/// `value` as a launch takes it, with its elements at `data`.
tw_arg toLaunchArgument(const HostTensor &value, void *data);

/// Views of `args`, which are in host memory and fit the kernel's signature.
llvm::Expected<interp::Arguments> borrow(tile::KernelOp kernel,
                                         llvm::ArrayRef<tw_arg> args,
                                         llvm::ArrayRef<int64_t> dims);

const ElementType &getElementType(tw_dtype dtype);

} // namespace tilewright::jit

#endif // TILEWRIGHT_JIT_ARGUMENTS_H
