//===- Facts.cpp - What the compiler may assume of given tensors ----------===//

#include "tilewright/Jit/Facts.h"
#include "tilewright/Jit/Arguments.h"

using namespace mlir;
using namespace tilewright;

/// The facts with `contiguous` as the contiguous axis; none if it is not one.
static std::optional<TensorFacts> getFactsAlong(const tw_tensor &tensor,
                                                int contiguous) {
  ArrayRef sizes(tensor.sizes, tensor.rank);
  if (llvm::is_contained(sizes, 0))
    return TensorFacts{contiguous, true, true};
  // Unsigned, since the runtime has not yet checked that nothing overflows.
  uint64_t bytes = jit::getElementType(tensor.dtype).getBytes();
  TensorFacts facts{contiguous, uintptr_t(tensor.data) % 16 == 0,
                    sizes[contiguous] * bytes % 16 == 0};
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    facts.aligned &= llvm::isUInt<31>(size);
    if (size == 1)
      continue;
    uint64_t stride = tensor.strides[axis] * bytes;
    if (int(axis) != contiguous)
      facts.aligned &=
          stride != 0 && stride % 16 == 0 && llvm::isUInt<40>(stride);
    else if (stride != bytes)
      return std::nullopt;
  }
  return facts;
}

TensorFacts jit::getFacts(const tw_tensor &tensor, int expectedAxis) {
  std::optional<TensorFacts> best = getFactsAlong(tensor, expectedAxis);
  for (int axis = tensor.rank - 1; axis >= 0 && !(best && best->aligned);
       --axis)
    if (std::optional<TensorFacts> facts = getFactsAlong(tensor, axis);
        facts && (!best || facts->aligned))
      best = facts;
  return best.value_or(TensorFacts());
}

Facts jit::getFacts(tile::KernelOp kernel, ArrayRef<tw_arg> args) {
  Facts facts;
  for (auto [index, arg] : llvm::enumerate(args))
    if (tile::ArgumentAttr argument = kernel.getArgument(index);
        argument.isTensor())
      facts[argument.getName().str()] =
          getFacts(arg.as.tensor, argument.getExpectedAxis());
  return facts;
}
