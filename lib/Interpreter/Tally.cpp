//===- Tally.cpp - Count the work of a run --------------------------------===//

#include "Tally.h"
#include "tilewright/Interpreter/Evaluate.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

void Tally::addTerms(int64_t terms) {
  depth += terms;
  work.depth = std::max(work.depth, depth);
}

void Tally::addProduct(Type element, int64_t inner, int64_t results) {
  work.operations += 2.0 * inner * results;
  work.multipliesFp8 |= tile::isFp8(element);
  addTerms(element.isF32() ? 2 * inner : inner);
}

void Tally::addAccess(Value address, llvm::SmallDenseSet<unsigned> &seen) {
  unsigned index = tile::TensorArgument::of(address).index;
  if (seen.insert(index).second)
    work.bytes += tensors[index].getNumBytes();
}

void Tally::add(Operation *op) {
  if (auto product = dyn_cast<tile::DotOp>(op)) {
    RankedTensorType lhs = product.getLhs().getType();
    addProduct(lhs.getElementType(), lhs.getDimSize(1),
               product.getType().getNumElements());
  } else if (auto matmul = dyn_cast<tile::MatmulOp>(op)) {
    if (int64_t steps = values.countSteps(matmul)) {
      addProduct(matmul.getLoadedType(0).getElementType(),
                 steps * matmul.getStep(), matmul.getType().getNumElements());
      addAccess(matmul.getLhs(), loaded);
      addAccess(matmul.getRhs(), loaded);
    }
  } else if (auto reduction = dyn_cast<tile::ReduceOp>(op)) {
    RankedTensorType source = reduction.getSource().getType();
    if (reduction.getKind() == tile::Reduction::Sum &&
        isa<FloatType>(source.getElementType()))
      addTerms(source.getDimSize(reduction.getReducedAxis()));
  } else if (auto squares = dyn_cast<tile::SqReduceOp>(op)) {
    addTerms(squares.getSource().getType().getDimSize(1));
  }
  llvm::TypeSwitch<Operation *>(op)
      .Case<tile::CumsumOp, tile::FoldOp, tile::ScanOp>([&](auto lines) {
        if (llvm::any_of(op->getOperands(), [](Value source) {
              return getElementType(source.getType()).isFloat();
            }))
          addTerms(cast<ShapedType>(op->getOperand(0).getType())
                       .getDimSize(lines.getAxis() == tile::Axis::Rows));
      });
  if (isa<tile::LoadOp, tile::LoadScalarOp, tile::GatherOp, tile::AtomicOp>(op))
    addAccess(op->getOperand(0), loaded);
  if (isa<tile::StoreOp, tile::ScatterOp, tile::AtomicOp>(op))
    addAccess(op->getOperand(0), stored);
}

Work Tally::finish() const {
  Work whole = work;
  for (auto [element, count] : values.getAtomicSums())
    whole.depth = std::max(whole.depth, work.depth + count);
  return whole;
}
