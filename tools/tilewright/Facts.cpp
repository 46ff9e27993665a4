//===- Facts.cpp - What the compiler may assume of given tensors ----------===//

#include "Facts.h"

using namespace tilewright;

/// The facts with `contiguous` as the contiguous axis; none if it is not one.
static std::optional<TensorFacts> getFactsAlong(const HostTensor &tensor,
                                                int contiguous) {
  if (tensor.getNumElements() == 0)
    return TensorFacts{contiguous, true, true};
  int64_t bytes = tensor.getType().getBytes();
  TensorFacts facts{contiguous, true,
                    tensor.getSizes()[contiguous] * bytes % 16 == 0};
  for (auto [axis, size, stride] :
       enumerate(tensor.getSizes(), tensor.getStrides())) {
    facts.aligned &= llvm::isUInt<31>(size);
    if (size == 1)
      continue;
    if (int(axis) != contiguous)
      facts.aligned &=
          stride * bytes % 16 == 0 && llvm::isUInt<40>(stride * bytes);
    else if (stride != 1)
      return std::nullopt;
  }
  return facts;
}

/// Where sizes of 1 leave a choice, an aligned axis wins, then the expected.
static TensorFacts chooseFacts(const HostTensor &tensor, int expectedAxis) {
  std::optional<TensorFacts> best = getFactsAlong(tensor, expectedAxis);
  for (int axis = tensor.getRank() - 1; axis >= 0; --axis)
    if (std::optional<TensorFacts> facts = getFactsAlong(tensor, axis);
        facts && (!best || facts->aligned > best->aligned))
      best = facts;
  return best.value_or(TensorFacts());
}

std::map<std::string, TensorFacts>
cli::getFacts(tile::KernelOp kernel, const interp::Arguments &arguments) {
  std::map<std::string, TensorFacts> facts;
  for (auto [index, tensor] : llvm::enumerate(arguments.values)) {
    tile::ArgumentAttr argument = kernel.getArgument(index);
    if (argument.isTensor())
      facts[argument.getName().str()] = chooseFacts(
          tensor, argument.getRank() - (argument.getColumnMajor() ? 2 : 1));
  }
  return facts;
}
