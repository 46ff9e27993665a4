//===- Facts.h - What the compiler may assume of given tensors --*- C++ -*-===//

#ifndef TILEWRIGHT_JIT_FACTS_H
#define TILEWRIGHT_JIT_FACTS_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/runtime.h"

namespace tilewright::jit {

/// What holds for `tensor`; docs/module-format.md defines each fact. Where
/// sizes of 1 leave a choice, an aligned axis wins, and then the expected one.
TensorFacts getFacts(const tw_tensor &tensor, int expectedAxis);

/// The facts that one kernel is compiled for. New ones mean compiling again,
/// so they leave out whatever follows a vector's length, as a count of tokens
/// does from one call to the next.
class FactFinder {
public:
  explicit FactFinder(tile::KernelOp kernel);

  /// Appends a number for each tensor, which changes when `specialize` would.
  /// Returns false if `args` is too far from the signature to have facts.
  bool summarize(llvm::ArrayRef<tw_arg> args,
                 llvm::SmallVectorImpl<int64_t> &key) const;
  /// Gives `options`, whose other fields are set, the facts of `args`.
  void specialize(CompileOptions &options, llvm::ArrayRef<tw_arg> args) const;

private:
  enum class Assume : uint8_t {
    All,
    /// The module has a second variant, for ragged lengths.
    AllButLength,
    /// It has one element for each row of a matrix, so its speed is of no
    /// account.
    Nothing
  };
  struct Tensor {
    unsigned index;
    std::string name;
    int rank, expectedAxis;
    Assume assume;
  };
  static TensorFacts get(const Tensor &tensor, const tw_arg &arg,
                         bool forAllSizes);

  size_t argumentCount;
  std::vector<Tensor> tensors;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_JIT_FACTS_H
