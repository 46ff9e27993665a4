//===- Offsets.cpp - What is known of an index at compile time ------------===//

#include "tilewright/Analysis/Offsets.h"

#include "tilewright/IR/Cta.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;

/// Bounds the work of one query, and so its recursion.
static constexpr int maxSteps = 512;
/// The bits of an index that is not negative.
static constexpr int indexBits = 63;

static Operation *getOwner(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

SmallVector<Value, 2> tilewright::getIncoming(Value value) {
  Operation *owner = getOwner(value);
  auto result = dyn_cast<OpResult>(value);
  if (auto loop = dyn_cast<scf::ForOp>(owner);
      loop && value != loop.getInductionVar()) {
    unsigned i = result ? result.getResultNumber()
                        : cast<BlockArgument>(value).getArgNumber() - 1;
    return {loop.getInitArgs()[i], loop.getYieldedValues()[i]};
  }
  if (auto branch = dyn_cast<scf::IfOp>(owner))
    return {branch.thenYield().getOperand(result.getResultNumber()),
            branch.elseYield().getOperand(result.getResultNumber())};
  if (auto select = dyn_cast<arith::SelectOp>(owner))
    return {select.getTrueValue(), select.getFalseValue()};
  return {};
}

namespace {
/// Proves a property by induction: a claim that is met again while it is being
/// proved, round a loop, is assumed.
class Prover {
public:
  bool isMultiple(Value value, int64_t factor) {
    return factor == 1 ||
           prove(value, factor, [&] { return checkMultiple(value, factor); });
  }
  /// Whether `value` lies in [0, 2^bits). Arithmetic wraps, so a sum or a
  /// product is known not to be negative only if its terms are small.
  bool fits(Value value, int bits) {
    return bits >= 0 &&
           prove(value, -bits, [&] { return checkFits(value, bits); });
  }

private:
  bool prove(Value value, int64_t claim, function_ref<bool()> check) {
    size_t before = assumed.size();
    if (!assumed.insert({value, claim}))
      return true;
    if (++steps < maxSteps && check())
      return true;
    while (assumed.size() > before)
      assumed.pop_back();
    return false;
  }
  bool checkMultiple(Value value, int64_t factor);
  bool checkFits(Value value, int bits);
  bool countsWithin(Value start, Value step, int bits) {
    return fits(start, bits - 1) && fits(step, bits - 1 - tripBits);
  }

  llvm::SetVector<std::pair<Value, int64_t>> assumed;
  int steps = 0;
};
} // namespace

bool Prover::checkMultiple(Value value, int64_t factor) {
  auto all = [&](ValueRange values) {
    return llvm::all_of(values, [&](Value v) { return isMultiple(v, factor); });
  };
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant % factor == 0;
  if (SmallVector<Value, 2> incoming = getIncoming(value); !incoming.empty())
    return all(incoming);
  Operation *op = getOwner(value);
  if (auto grid = dyn_cast<tile::GridOp>(op))
    return grid.getSteps()[cast<BlockArgument>(value).getArgNumber()] %
               factor ==
           0;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return all({loop.getLowerBound(), loop.getStep()});
  if (isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp,
          arith::MinUIOp, arith::MaxUIOp, arith::IndexCastOp,
          arith::IndexCastUIOp>(op))
    return all(op->getOperands());
  if (isa<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp,
          arith::CeilDivSIOp>(op)) {
    int64_t divisor = getConstantIntValue(op->getOperand(1)).value_or(0);
    return divisor > 0 && divisor < INT32_MAX / factor &&
           llvm::isPowerOf2_64(divisor) &&
           isMultiple(op->getOperand(0), factor * divisor);
  }
  if (!isa<arith::MulIOp>(op))
    return false;
  for (unsigned side : {0, 1})
    if (std::optional<int64_t> k = getConstantIntValue(op->getOperand(side)))
      return isMultiple(op->getOperand(1 - side),
                        factor / std::gcd(factor, *k % factor));
  return isMultiple(op->getOperand(0), factor) ||
         isMultiple(op->getOperand(1), factor);
}

bool Prover::checkFits(Value value, int bits) {
  auto holds = [&](Value v) { return fits(v, bits); };
  auto notNegative = [&](Value v) { return fits(v, indexBits); };
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant >= 0 && *constant >> bits == 0;
  // Narrower integers wrap at sizes that tensors really have.
  if (!value.getType().isIndex())
    return false;
  Operation *op = getOwner(value);
  if (SmallVector<Value, 2> incoming = getIncoming(value); !incoming.empty()) {
    auto next = incoming[1].getDefiningOp<arith::AddIOp>();
    if (isa<scf::ForOp>(op) && next && getIncoming(next.getLhs()) == incoming)
      return countsWithin(incoming[0], next.getRhs(), bits);
    return llvm::all_of(incoming, holds);
  }
  if (auto kernel = dyn_cast<tile::KernelOp>(op))
    return bits == indexBits && cast<BlockArgument>(value).getArgNumber() >=
                                    kernel.getNumArguments();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return bits == indexBits
               ? holds(loop.getLowerBound())
               : countsWithin(loop.getLowerBound(), loop.getStep(), bits);
  if (auto grid = dyn_cast<tile::GridOp>(op)) {
    int64_t step = grid.getSteps()[cast<BlockArgument>(value).getArgNumber()];
    return bits >=
           std::min(indexBits, tripBits + int(llvm::Log2_64_Ceil(step)));
  }
  OperandRange operands = op->getOperands();
  if (isa<arith::IndexCastUIOp>(op))
    return int(operands[0].getType().getIntOrFloatBitWidth()) <= bits;
  if (isa<arith::MinUIOp>(op) || (isa<arith::MaxSIOp>(op) && bits == indexBits))
    return llvm::any_of(operands, holds);
  if (isa<arith::MinSIOp, arith::RemSIOp>(op))
    return llvm::all_of(operands, notNegative) && holds(operands[0]);
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::CeilDivSIOp,
          arith::FloorDivSIOp, arith::RemUIOp>(op))
    return holds(operands[0]) && notNegative(operands[1]);
  if (isa<arith::AddIOp>(op))
    return fits(operands[0], bits - 1) && fits(operands[1], bits - 1);
  for (unsigned side : {0, 1})
    if (isa<arith::MulIOp>(op))
      if (int64_t k = getConstantIntValue(operands[side]).value_or(0); k > 0)
        return fits(operands[1 - side], bits - int(llvm::Log2_64_Ceil(k)));
  return isa<cta::TileLoopOp, cta::RankOp, cta::SharersOp>(op)
             ? bits >= tripBits
             : isa<tile::DimOp>(op) && bits == indexBits;
}

bool tilewright::isMultipleOf(Value value, int64_t factor) {
  return Prover().isMultiple(value, factor);
}

bool tilewright::isNonNegative(Value value) {
  return Prover().fits(value, indexBits);
}

/// Adds `scale * value` to `sum`.
static void accumulate(LinearSum &sum, Value value, int64_t scale, int &steps) {
  // With factors this small and steps this few, no sum can overflow.
  constexpr int64_t limit = int64_t(1) << 24;
  auto getSmall = [&](Value v) {
    std::optional<int64_t> k = getConstantIntValue(v);
    return k && *k > -limit && *k < limit ? k : std::nullopt;
  };
  if (++steps < maxSteps && std::abs(scale) < limit) {
    Operation *op = value.getDefiningOp();
    if (std::optional<int64_t> constant = getSmall(value)) {
      sum.constant += scale * *constant;
      return;
    }
    if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
      accumulate(sum, op->getOperand(0), scale, steps);
      accumulate(sum, op->getOperand(1),
                 isa<arith::AddIOp>(op) ? scale : -scale, steps);
      return;
    }
    if (isa_and_present<arith::DivUIOp, arith::DivSIOp>(op) &&
        getSmall(op->getOperand(1)) == 1)
      return accumulate(sum, op->getOperand(0), scale, steps);
    if (isa_and_present<arith::MulIOp>(op))
      for (unsigned side : {0, 1})
        if (std::optional<int64_t> k = getSmall(op->getOperand(side)))
          return accumulate(sum, op->getOperand(1 - side), scale * *k, steps);
  }
  sum.terms[value] += scale;
}

LinearSum LinearSum::of(Value value) {
  LinearSum sum;
  int steps = 0;
  accumulate(sum, value, 1, steps);
  sum.terms.remove_if([](auto term) { return term.second == 0; });
  return sum;
}

bool LinearSum::hasSameTerms(const LinearSum &other) const {
  return terms.size() == other.terms.size() &&
         llvm::all_of(terms, [&](auto term) {
           return other.terms.lookup(term.first) == term.second;
         });
}

AffineExpr tilewright::getHostSize(Value bound, tile::KernelOp kernel) {
  if (std::optional<int64_t> constant = getConstantIntValue(bound))
    return *constant >= 0 && *constant <= INT32_MAX
               ? getAffineConstantExpr(*constant, kernel.getContext())
               : AffineExpr();
  for (unsigned i : llvm::seq<unsigned>(kernel.getDims().size()))
    if (bound == kernel.getDimValue(i))
      return getAffineSymbolExpr(i, kernel.getContext());
  return {};
}
