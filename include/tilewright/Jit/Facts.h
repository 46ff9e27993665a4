//===- Facts.h - What the compiler may assume of given tensors --*- C++ -*-===//

#ifndef TILEWRIGHT_JIT_FACTS_H
#define TILEWRIGHT_JIT_FACTS_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/runtime.h"

namespace tilewright::jit {

/// What holds for `tensor`; docs/module-format.md defines each fact. Where
/// sizes of 1 leave a choice, an aligned axis wins, and then the expected one.
TensorFacts getFacts(const tw_tensor &tensor, int expectedAxis);

/// The same for each tensor among `args`, by name.
Facts getFacts(tile::KernelOp kernel, llvm::ArrayRef<tw_arg> args);

} // namespace tilewright::jit

#endif // TILEWRIGHT_JIT_FACTS_H
