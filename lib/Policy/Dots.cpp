//===- Dots.cpp - How each dot takes the tensor cores ---------------------===//

#include "tilewright/Policy/Dots.h"

#include "tilewright/Policy/RegisterBudget.h"

using namespace mlir;
using namespace tilewright;

/// Whole rows are best, since reductions and chained dots then stay within a
/// warp. A result with few rows is computed as its transpose.
static Division divideByRows(ArrayRef<int64_t> shape, int64_t warpgroups) {
  return {Position(shape), shape[0] % Target::mmaRows != 0, warpgroups};
}

/// Failing that, the least padding wins, and then the widest instructions,
/// which read the least from shared memory.
Division policy::divide(ArrayRef<int64_t> shape, int64_t warpgroups) {
  if (Division usual = divideByRows(shape, warpgroups); usual.isByRows())
    return usual;
  auto rank = [](const Division &d) {
    return std::pair(d.getExtent(0) * d.getExtent(1), -d.getColumns());
  };
  return *llvm::min_element(
      Division::list(shape, warpgroups),
      [&](const Division &a, const Division &b) { return rank(a) < rank(b); });
}

Division policy::divide(tile::DotOp dot, int64_t warpgroups) {
  RankedTensorType type = dot.getType();
  if (std::optional<Division> given = cta::findDivision(type))
    return *given;
  if (std::optional<unsigned> side = cta::getHeldSide(dot))
    return {Position(type.getShape()), *side == 1, warpgroups};
  return divide(type.getShape(), warpgroups);
}

Division policy::divide(tile::DotOp dot) {
  return divide(dot, cta::getSchedule(dot).warpgroups);
}

bool policy::canLieAlong(const Operand &operand, unsigned axis) {
  return axis == operand.getDepthAxis() ||
         (operand.isFlexible() &&
          divide(operand.dot).hasEvenShares(operand.side));
}

/// A dot whose result is multiplied again is not swapped, since the next one
/// could then not take that from registers.
static std::optional<unsigned> findComputedSide(tile::DotOp dot,
                                                const Operands &operands) {
  for (const Operand &operand : Operand::of(dot))
    if (operand.isFlexible() && operands.isComputed(operand) &&
        (operand.side == 0 || !operands.feedsDot(dot) ||
         dot.getType().getDimSize(0) % Target::mmaRows != 0))
      return operand.side;
  return std::nullopt;
}

std::optional<unsigned> policy::chooseHeldSide(tile::DotOp dot,
                                               const Operands &operands,
                                               const Registers &registers,
                                               const tile::Schedule &schedule) {
  std::optional<unsigned> side = findComputedSide(dot, operands);
  if (!side)
    return std::nullopt;
  const Target &target = Target::of(dot);
  Division division = {Position(dot.getType().getShape()), *side == 1,
                       schedule.warpgroups};
  int64_t need = registers.countAt(dot) + getOperandRegisters(target) +
                 registers.count(dot->getOperand(*side).getType());
  if (!division.isByRows() || need > getTileRegisters(schedule, target) ||
      !fitsAtLaunch(division.getColumns(), schedule, target))
    return std::nullopt;
  return side;
}

bool policy::padsEveryDot(tile::GridOp grid) {
  return contains<tile::DotOp>(grid) && !hasOp(grid, [](Operation *op) {
           auto dot = dyn_cast<tile::DotOp>(op);
           return dot && !divide(dot).hasPadding();
         });
}

int64_t policy::chooseWarpgroupsForDots(tile::GridOp grid,
                                        tile::Schedule schedule) {
  SmallVector<tile::DotOp> dots;
  grid.walk([&](tile::DotOp dot) { dots.push_back(dot); });
  Operands operands(grid);
  auto isComputed = [&](tile::DotOp dot) {
    return findComputedSide(dot, operands).has_value();
  };
  auto isEven = [&](tile::DotOp dot) {
    return divideByRows(dot.getType().getShape(), schedule.warpgroups)
        .isByRows();
  };
  auto countRegisters = [&] {
    return Registers(grid, schedule.warpgroups * threadsPerGroup);
  };
  auto holdsOperands = [&] {
    Registers registers = countRegisters();
    return llvm::all_of(dots, [&](tile::DotOp dot) {
      return isComputed(dot)
                 ? chooseHeldSide(dot, operands, registers, schedule)
                       .has_value()
                 : isEven(dot);
    });
  };
  auto find = [&](ArrayRef<int64_t> counts, function_ref<bool()> suits) {
    return llvm::any_of(counts, [&](int64_t count) {
      schedule.warpgroups = count;
      return suits();
    });
  };
  bool isFound =
      (llvm::any_of(dots, isComputed) && find({2, 3, 1}, holdsOperands)) ||
      find({2, 3}, [&] { return llvm::all_of(dots, isEven); }) ||
      find({1, 2}, [&] {
        return countRegisters().countAtDots() <=
               getTileRegisters(schedule, Target::of(grid));
      });
  return isFound ? schedule.warpgroups : 2;
}
