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

bool tilewright::takesBlock(Operation *op) {
  auto areOnes = [](ArrayRef<int64_t> steps) {
    return !steps.empty() &&
           llvm::all_of(steps, [](int64_t step) { return step == 1; });
  };
  if (auto slice = dyn_cast_if_present<tile::SliceOp>(op))
    return areOnes(slice.getSteps());
  auto convert = dyn_cast_if_present<cta::ConvertOp>(op);
  return convert && areOnes(convert.getSteps());
}

Operation *Operand::getRead() const {
  Operation *op = source.getDefiningOp();
  if (takesBlock(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_present<tile::LoadOp, tile::GatherOp>(op) ? op : nullptr;
}

bool Operand::isFlexible() const {
  return Target::isFlexibleOperand(
      tile::getElementBytes(source.getType().getElementType()));
}

std::optional<Layout> Operand::getRegisterLayout() const {
  std::optional<Division> division =
      cta::findDivision(dot->getResult(0).getType());
  if (!division || side != division->getLeftSide() || !isFlexible())
    return std::nullopt;
  return division->getLeftLayout(source.getType().getDimSize(getDepthAxis()));
}

bool Operand::canStayInRegisters() const {
  std::optional<Layout> layout = getRegisterLayout();
  return layout && *layout == cta::getLayout(dot->getOperand(side).getType());
}

bool tilewright::startsFromZero(tile::DotOp dot) {
  return matchPattern(dot.getAcc(), m_Zero()) ||
         matchPattern(dot.getAcc(), m_PosZeroFloat());
}

bool tilewright::needsFullF32(tile::DotOp dot) {
  return dot.getLhs().getType().getElementType().isF32() && !dot.getTf32();
}

/// Whether each element of the result comes of a few of the operands'.
static bool passesOn(Operation *op) {
  return op && (tile::isElementwise(op) ||
                isa<tile::BroadcastOp, tile::ConcatOp, tile::ReshapeOp,
                    tile::SliceOp, tile::TransposeOp, cta::ConvertOp>(op));
}

Operands::Operands(Operation *root) {
  SmallVector<Value> work;
  root->walk([&](Operation *op) {
    auto isFree = [&](Value v) {
      return !tile::isTile(v.getType()) || free.contains(v);
    };
    if (isa<tile::LoadOp, tile::GatherOp, tile::IotaOp, arith::ConstantOp>(
            op) ||
        (passesOn(op) && llvm::all_of(op->getOperands(), isFree)))
      free.insert(op->getResult(0));
    auto dot = dyn_cast<tile::DotOp>(op);
    if (!dot)
      return;
    for (const Operand &operand : Operand::of(dot)) {
      Operation *read = operand.getRead();
      bySource[read ? read->getResult(0) : Value(operand.source)] = all.size();
      all.push_back(operand);
      work.push_back(operand.source);
    }
  });
  while (!work.empty()) {
    Value tile = work.pop_back_val();
    if (feeding.insert(tile).second && passesOn(tile.getDefiningOp()))
      llvm::append_range(work, tile.getDefiningOp()->getOperands());
  }
}

const Operand *Operands::find(Value tile) const {
  auto found = bySource.find(tile);
  return found == bySource.end() ? nullptr : &all[found->second];
}

bool Operands::isComputed(const Operand &operand) const {
  Operation *op = operand.source.getDefiningOp();
  return free.contains(operand.source) && passesOn(op) && !operand.getRead() &&
         op->getParentOfType<scf::ForOp>() ==
             operand.dot->getParentOfType<scf::ForOp>();
}
