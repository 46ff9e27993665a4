//===- Facts.cpp - What the compiler may assume of given tensors ----------===//

#include "tilewright/Jit/Facts.h"
#include "tilewright/Jit/Arguments.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace tilewright;
using jit::FactFinder;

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
    // One ragged row has the facts of many, so that it compiles nothing new.
    if (size == 1 && (facts.wholeRows || int(axis) == contiguous))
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

/// The tensors that are accessed in tiles with two axes, or if there is none,
/// those with the most axes.
static DenseSet<unsigned> findMatrices(tile::KernelOp kernel) {
  DenseSet<unsigned> matrices;
  kernel.walk([&](Operation *op) {
    RankedTensorType type = tile::findTileType(op);
    if (type && type.getRank() == 2 && !tile::neverRuns(op))
      for (Value operand : op->getOperands())
        if (isa<tile::RefType, tile::PtrType>(operand.getType()))
          matrices.insert(tile::TensorArgument::of(operand).index);
  });
  for (unsigned rank = tile::maxTensorRank; rank > 1 && matrices.empty();
       --rank)
    for (unsigned i : llvm::seq(kernel.getNumArguments()))
      if (kernel.getArgument(i).getRank() == rank)
        matrices.insert(i);
  return matrices;
}

FactFinder::FactFinder(tile::KernelOp kernel)
    : argumentCount(kernel.getNumArguments()) {
  DenseSet<unsigned> matrices = findMatrices(kernel), fetched;
  kernel.walk([&](tile::DescriptorOp op) {
    fetched.insert(tile::TensorArgument::of(op.getTensor()).index);
  });
  // Between dots, a load that nothing fetches ahead would hold up each trip.
  kernel.walk([&](tile::DotOp dot) {
    if (auto loop = dyn_cast<scf::ForOp>(dot->getParentOp()))
      for (tile::LoadOp load : loop.getOps<tile::LoadOp>())
        fetched.insert(tile::TensorArgument::of(load->getOperand(0)).index);
  });
  // These are masks of the kernel's dimensions.
  auto getDims = [](tile::ArgumentAttr tensor, int axis) {
    uint64_t dims = 0;
    tensor.getShape().getValue().getResult(axis).walk([&](AffineExpr part) {
      if (auto dim = dyn_cast<AffineSymbolExpr>(part))
        dims |= uint64_t(1) << dim.getPosition();
    });
    return dims;
  };
  uint64_t rowLengths = 0, rowCounts = 0;
  unsigned leastRank = tile::maxTensorRank;
  for (unsigned i : matrices) {
    tile::ArgumentAttr matrix = kernel.getArgument(i);
    leastRank = std::min(leastRank, matrix.getRank());
    for (int axis : llvm::seq<int>(matrix.getRank()))
      (axis == matrix.getExpectedAxis() ? rowLengths : rowCounts) |=
          getDims(matrix, axis);
  }
  for (unsigned i : llvm::seq(kernel.getNumArguments())) {
    tile::ArgumentAttr tensor = kernel.getArgument(i);
    if (!tensor.isTensor())
      continue;
    uint64_t own = getDims(tensor, tensor.getExpectedAxis()) & ~rowLengths;
    bool isPerRow = (own & rowCounts) != 0 && tensor.getRank() < leastRank &&
                    !fetched.contains(i);
    tensors.push_back({i, tensor.getName().str(), int(tensor.getRank()),
                       tensor.getExpectedAxis(),
                       own == 0   ? Assume::All
                       : isPerRow ? Assume::Nothing
                                  : Assume::AllButLength});
  }
}

TensorFacts FactFinder::get(const Tensor &tensor, const tw_arg &arg,
                            bool forAllSizes) {
  if (tensor.assume == Assume::Nothing)
    return {};
  TensorFacts facts = getFacts(arg.as.tensor, tensor.expectedAxis);
  if (tensor.assume == Assume::AllButLength && forAllSizes)
    facts.wholeRows = facts.contiguousAxis >= 0;
  return facts;
}

bool FactFinder::summarize(ArrayRef<tw_arg> args,
                           SmallVectorImpl<int64_t> &key) const {
  if (args.size() != argumentCount)
    return false;
  for (const Tensor &tensor : tensors) {
    const tw_arg &arg = args[tensor.index];
    if (arg.kind != TW_ARG_TENSOR || arg.as.tensor.rank != tensor.rank)
      return false;
    TensorFacts facts = get(tensor, arg, /*forAllSizes=*/true);
    key.push_back(facts.contiguousAxis * 4 + int(facts.aligned) * 2 +
                  int(facts.wholeRows));
  }
  return true;
}

void FactFinder::specialize(CompileOptions &options,
                            ArrayRef<tw_arg> args) const {
  Facts &facts = options.facts.emplace();
  for (const Tensor &tensor : tensors) {
    facts[tensor.name] = get(tensor, args[tensor.index], !options.dims);
    if (tensor.assume == Assume::AllButLength && !options.dims)
      options.anyLength.push_back(tensor.name);
    for (TunedChoice &tuned : options.tuned)
      if (tensor.assume == Assume::Nothing)
        tuned.facts[tensor.name] = {};
  }
}
