//===- Operands.cpp - Where the operands of dots come from ----------------===//

#include "tilewright/Analysis/Operands.h"

#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

Operand::Operand(tile::DotOp dot, unsigned side)
    : dot(dot), side(side), source(side == 0 ? dot.getLhs() : dot.getRhs()) {
  while (auto transpose = source.getDefiningOp<tile::TransposeOp>()) {
    source = transpose.getSource();
    isTransposed = !isTransposed;
  }
}

static bool isFlexible(RankedTensorType tile) {
  return Target::isFlexibleOperand(
      tile::getElementBytes(tile.getElementType()));
}

bool Operand::canLieAlong(unsigned axis) const {
  return axis == getDepthAxis() || isFlexible(source.getType());
}

std::optional<Layout> Operand::getRegisterLayout() const {
  RankedTensorType type = source.getType();
  if (side != 0 || isTransposed || !isFlexible(type) ||
      Layout::isSwapped(type.getDimSize(0)))
    return std::nullopt;
  return Layout::accumulator(
      type.getDimSize(0), type.getDimSize(1),
      cta::getLayout(dot->getResult(0).getType()).count(Digit::Warp));
}

bool Operand::canStayInRegisters() const {
  return getRegisterLayout() == cta::getLayout(source.getType());
}

bool tilewright::startsFromZero(tile::DotOp dot) {
  return matchPattern(dot.getAcc(), m_Zero()) ||
         matchPattern(dot.getAcc(), m_PosZeroFloat());
}

Operands::Operands(Operation *root) {
  SmallVector<Value> work;
  root->walk([&](tile::DotOp dot) {
    for (const Operand &operand : Operand::of(dot)) {
      bySource[operand.source] = all.size();
      all.push_back(operand);
      work.push_back(operand.source);
    }
  });
  while (!work.empty()) {
    Value tile = work.pop_back_val();
    Operation *op = tile.getDefiningOp();
    if (feeding.insert(tile).second && op &&
        (tile::isElementwise(op) || isa<tile::TransposeOp>(op)))
      llvm::append_range(work, op->getOperands());
  }
}

const Operand *Operands::find(Value tile) const {
  auto found = bySource.find(tile);
  return found == bySource.end() ? nullptr : &all[found->second];
}
