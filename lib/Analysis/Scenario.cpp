//===- Scenario.cpp - Two runs of a kernel's code, as facts ---------------===//

#include "Scenario.h"

#include "tilewright/Analysis/Offsets.h"
#include "tilewright/IR/Cta.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;

/// Past either limit, values are unknown. That bounds recursion and time.
static constexpr int maxSteps = 256;
static constexpr size_t maxVariables = 64;
static constexpr int64_t maxSize = INT32_MAX;

static unsigned getBits(Value value) {
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
  return integer ? integer.getWidth() : 64;
}

/// Integers are signed here, so true is -1.
static Interval getTypeRange(unsigned bits) {
  return {Number(llvm::minIntN(bits)), Number(llvm::maxIntN(bits))};
}

static Form isTrue(const Form &flag) { return below(flag, 0); }
static Form isFalse(const Form &flag) { return atLeast(flag, 0); }

static bool isSize(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return value.getDefiningOp<tile::DimOp>();
  auto kernel = dyn_cast<tile::KernelOp>(argument.getOwner()->getParentOp());
  return kernel && argument.getArgNumber() >= kernel.getNumArguments();
}

static Interval getValueRange(Value value) {
  return isSize(value) ? Interval{Number(0), Number(maxSize)}
                       : getTypeRange(getBits(value));
}

Scenario::Key Scenario::getKey(Value value, Run run, ArrayRef<Form> at) const {
  Key key = {value.getAsOpaquePointer(), at};
  if (fork && fork->isAncestor(value.getParentBlock()->getParentOp()))
    key.second.emplace_back(run);
  return key;
}

Form Scenario::getTrip(Value counter, Run run) {
  auto [found, isNew] = trips.try_emplace(getKey(counter, run, {}));
  if (isNew) {
    auto grid = dyn_cast<tile::GridOp>(counter.getParentBlock()->getParentOp());
    int64_t most =
        grid ? (maxSize - 1) /
                   grid.getSteps()[cast<BlockArgument>(counter).getArgNumber()]
             : int64_t(1) << tripBits;
    found->second = addVariable({Number(0), Number(most)});
    require(found->second);
  }
  return found->second;
}

void Scenario::reach(Operation *op, Run run) {
  Operation *parent = op->getParentOp();
  if (isa<tile::KernelOp>(parent))
    return;
  reach(parent, run);
  if (auto grid = dyn_cast<tile::GridOp>(parent)) {
    for (auto [counter, bound] :
         llvm::zip(grid.getBody()->getArguments(), grid.getBounds())) {
      Form end = evaluateExactly(bound, run);
      require(below(0, end));
      require(below(evaluateExactly(counter, run), end));
    }
  } else if (auto loop = dyn_cast<scf::ForOp>(parent)) {
    Form start = evaluateExactly(loop.getLowerBound(), run);
    Form end = evaluateExactly(loop.getUpperBound(), run);
    Value counter = loop.getInductionVar();
    // The range of the trip then shows that a narrow counter does not wrap.
    if (std::optional<int64_t> step = getConstantIntValue(loop.getStep());
        step > 0)
      limit(getTrip(counter, run),
            floorDiv(getRange(end).high - getRange(start).low - 1,
                     Number(*step)));
    require(atLeast(evaluateExactly(counter, run), start));
    require(below(evaluateExactly(counter, run), end));
  } else if (auto branch = dyn_cast<scf::IfOp>(parent)) {
    Form flag = evaluateExactly(branch.getCondition(), run);
    require(op->getBlock() == branch.thenBlock() ? isTrue(flag)
                                                 : isFalse(flag));
  }
}

Form Scenario::unwrap(const Form &form, unsigned bits) {
  Interval range = getRange(form), type = getTypeRange(bits);
  if (type.holds(range))
    return form;
  auto [found, isNew] = unwrapped.try_emplace({bits, form});
  if (!isNew)
    return found->second;
  Form number = found->second = addVariable(type);
  // The last tile's indices may pass the largest i32, and turn negative.
  Number lap = type.high - type.low + 1;
  if (bits < 64 && Interval{type.low, type.high + lap}.holds(range))
    requireOneOf({equal(number, form, {atLeast(type.high, form)}),
                  equal(number, form - lap,
                        {below(type.high, form), atLeast(range.high, form)})});
  return number;
}

void Scenario::requireSame(const Form &a, const Form &b) {
  Number most = Number(INT64_MAX) * 2 + 1;
  if (Interval{-most, most}.holds(getRange(a - b)))
    requireZero(a - b);
}

Form Scenario::evaluateExactly(Value value, Run run, ArrayRef<Form> at) {
  return unwrap(evaluate(value, run, at), getBits(value));
}

Form Scenario::evaluate(Value value, Run run, ArrayRef<Form> at) {
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  if (!tile::isTile(value.getType()))
    at = {};
  Key key = getKey(value, run, at);
  if (auto found = values.find(key); found != values.end())
    return found->second;
  std::optional<Form> form;
  if (++steps < maxSteps && countVariables() < maxVariables) {
    if (auto result = dyn_cast<OpResult>(value)) {
      form = evaluateLinear(result.getOwner(), run, at);
      if (!form)
        form = evaluateShape(result.getOwner(), run, at);
      if (!form)
        form = evaluateFunction(result, run, at);
    } else {
      form = evaluateCounter(cast<BlockArgument>(value), run, at);
    }
  }
  return values[key] = form ? *form : addVariable(getValueRange(value));
}

/// What a loop adds to `carried` on each trip, if that is constant.
std::optional<Number> Scenario::findAdvance(scf::ForOp loop,
                                            BlockArgument carried, Run run,
                                            ArrayRef<Form> at) {
  Value next = loop.getTiedLoopYieldedValue(carried)->get();
  // Once its guard has failed, a while loop does nothing more.
  if (scf::IfOp guard = cta::findGuard(loop);
      guard && next.getDefiningOp() == guard)
    next = guard.thenYield().getOperand(cast<OpResult>(next).getResultNumber());
  LinearSum sum = LinearSum::of(next);
  if (sum.terms.lookup(carried) != 1)
    return std::nullopt;
  sum.terms.erase(carried);
  Form advance = sum.constant;
  for (auto [term, factor] : sum.terms) {
    if (!loop.isDefinedOutsideOfLoop(term) && !matchPattern(term, m_Constant()))
      return std::nullopt;
    advance = advance + evaluate(term, run, at) * Number(factor);
  }
  return advance.isConstant() ? std::optional(advance.getConstant())
                              : std::nullopt;
}

std::optional<Form> Scenario::evaluateCounter(BlockArgument counter, Run run,
                                              ArrayRef<Form> at) {
  Operation *owner = counter.getOwner()->getParentOp();
  if (auto grid = dyn_cast<tile::GridOp>(owner))
    return getTrip(counter, run) *
           Number(grid.getSteps()[counter.getArgNumber()]);
  auto loop = dyn_cast<scf::ForOp>(owner);
  if (!loop)
    return std::nullopt;
  auto count = [&](Value start, const Number &step) {
    Form first = evaluate(start, run, at);
    return first + getTrip(loop.getInductionVar(), run) * step;
  };
  if (counter == loop.getInductionVar()) {
    if (std::optional<int64_t> step = getConstantIntValue(loop.getStep()))
      return count(loop.getLowerBound(), Number(*step));
  } else if (std::optional<Number> step = findAdvance(loop, counter, run, at)) {
    return count(loop.getTiedLoopInit(counter)->get(), *step);
  }
  return std::nullopt;
}

/// 2 to the power of `form`, if that is a constant shift within so many `bits`.
static std::optional<Number> getPowerOfTwo(const Form &form, unsigned bits) {
  if (!form.isConstant() || form.getConstant() < 0 ||
      form.getConstant() >= bits - 1)
    return std::nullopt;
  return Number(int64_t(1) << int64_t(form.getConstant()));
}

std::optional<Form> Scenario::evaluateLinear(Operation *op, Run run,
                                             ArrayRef<Form> at) {
  auto operand = [&](unsigned i) {
    return evaluate(op->getOperand(i), run, at);
  };
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp>(op)) {
    Form a = operand(0), b = operand(1);
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return isa<arith::AddIOp>(op) ? a + b : a - b;
    if (isa<arith::ShLIOp>(op)) {
      if (std::optional<Number> factor =
              getPowerOfTwo(b, getBits(op->getResult(0))))
        return a * *factor;
    } else if (a.isConstant() || b.isConstant()) {
      // Products of constants would otherwise grow without bound.
      Form product = a.isConstant() ? b * a.getConstant() : a * b.getConstant();
      if (llvm::all_of(product.terms,
                       [](const Number &n) { return abs(n) <= INT64_MAX; }))
        return product;
    }
    return std::nullopt;
  }
  bool isUnsigned = isa<arith::ExtUIOp, arith::IndexCastUIOp>(op);
  if (!isUnsigned &&
      !isa<arith::ExtSIOp, arith::TruncIOp, arith::IndexCastOp>(op))
    return std::nullopt;
  unsigned from = getBits(op->getOperand(0));
  if (getBits(op->getResult(0)) <= from)
    return operand(0);
  Form narrow = unwrap(operand(0), from);
  if (isUnsigned && getRange(narrow).low < 0)
    return std::nullopt;
  return narrow;
}

std::optional<Form> Scenario::evaluateShape(Operation *op, Run run,
                                            ArrayRef<Form> at) {
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    return at[0] + iota.getStartAttr().getInt();
  std::vector<Form> from;
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    if (std::optional<tile::Axis> axis = broadcast.getAxis())
      from = {at[axis == tile::Axis::Rows ? 0 : 1]};
  } else if (isa<tile::TransposeOp>(op)) {
    from = {at[1], at[0]};
  } else if (auto slice = dyn_cast<tile::SliceOp>(op)) {
    for (auto [position, offset, step] :
         llvm::zip(at, slice.getOffsets(), slice.getSteps()))
      from.push_back(position * Number(step) + offset);
  } else if (auto reshape = dyn_cast<tile::ReshapeOp>(op)) {
    Form flat = at.size() == 1
                    ? at[0]
                    : at[0] * Number(reshape.getType().getDimSize(1)) + at[1];
    ArrayRef<int64_t> shape = reshape.getSource().getType().getShape();
    from = {flat};
    if (shape.size() == 2) {
      Division place = divide(flat, shape[1], /*isSigned=*/true, 64);
      from = {place.quotient, place.remainder};
    }
  } else {
    return std::nullopt;
  }
  return evaluate(op->getOperand(0), run, from);
}

/// For a result that its operands decide.
std::optional<Form> Scenario::evaluateFunction(OpResult result, Run run,
                                               ArrayRef<Form> at) {
  Operation *op = result.getOwner();
  SmallVector<Value> inputs = op->getOperands();
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    inputs.push_back(branch.thenYield().getOperand(result.getResultNumber()));
    inputs.push_back(branch.elseYield().getOperand(result.getResultNumber()));
  } else if (auto load = dyn_cast<tile::LoadScalarOp>(op)) {
    if (written[tile::TensorArgument::of(load.getAddress()).index])
      return std::nullopt;
  } else if (isa<arith::ConstantOp>(op)
                 ? !at.empty()
                 : !tile::isElementwise(op) &&
                       !isa<tile::DimOp, tile::ViewOp>(op)) {
    return std::nullopt;
  }
  Key key = {result.getAsOpaquePointer(), {}};
  for (Value input : inputs)
    key.second.push_back(evaluateExactly(input, run, at));
  auto [found, isNew] = functions.try_emplace(key);
  if (isNew)
    found->second = apply(op, key.second, getBits(result));
  return found->second;
}

Form Scenario::apply(Operation *op, ArrayRef<Form> operands, unsigned bits) {
  if (isa<arith::SelectOp, scf::IfOp>(op)) {
    Interval a = getRange(operands[1]), b = getRange(operands[2]);
    Form chosen =
        addVariable({std::min(a.low, b.low), std::max(a.high, b.high)});
    requireOneOf({equal(chosen, operands[1], {isTrue(operands[0])}),
                  equal(chosen, operands[2], {isFalse(operands[0])})});
    return chosen;
  }
  if (operands.size() != 2)
    return addVariable(getValueRange(op->getResult(0)));

  const Form &a = operands[0], &b = operands[1];
  Interval aRange = getRange(a), bRange = getRange(b);
  bool areNatural = aRange.low >= 0 && bRange.low >= 0;
  bool isMin = isa<arith::MinSIOp>(op) ||
               (isa<arith::MinUIOp>(op) && areNatural) ||
               (isa<arith::OrIOp>(op) && bits == 1);
  if (isMin || isa<arith::MaxSIOp>(op) ||
      (isa<arith::MaxUIOp>(op) && areNatural) ||
      (isa<arith::AndIOp>(op) && bits == 1)) {
    auto pick = [&](const Number &x, const Number &y) {
      return isMin == (x < y) ? x : y;
    };
    Form chosen = addVariable(
        {pick(aRange.low, bRange.low), pick(aRange.high, bRange.high)});
    requireOneOf({equal(chosen, isMin ? a : b, {below(a, b)}),
                  equal(chosen, isMin ? b : a, {below(b, a)}),
                  equal(chosen, a, equal(a, b))});
    return chosen;
  }
  if (auto comparison = dyn_cast<arith::CmpIOp>(op);
      comparison &&
      (areNatural || comparison.getPredicate() < arith::CmpIPredicate::ult))
    return compare(comparison.getPredicate(), a, b);
  if (isa<arith::MulIOp>(op))
    return multiply(a, b, bits);
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(op);
  if (isSigned || isa<arith::DivUIOp, arith::RemUIOp>(op)) {
    Division division = divide(a, b, isSigned, bits);
    return isa<arith::DivSIOp, arith::DivUIOp>(op) ? division.quotient
                                                   : division.remainder;
  }
  if (areNatural && b.isConstant()) {
    const Number &k = b.getConstant();
    if (isa<arith::FloorDivSIOp>(op))
      return divide(a, b, /*isSigned=*/true, bits).quotient;
    if (isa<arith::CeilDivSIOp>(op) && k > 0 &&
        aRange.high + k <= llvm::maxIntN(bits))
      return divide(a + k - 1, b, /*isSigned=*/true, bits).quotient;
    if (std::optional<Number> power = getPowerOfTwo(b, bits);
        power && isa<arith::ShRSIOp, arith::ShRUIOp>(op))
      return divide(a, *power, /*isSigned=*/true, bits).quotient;
  }
  return addVariable(getValueRange(op->getResult(0)));
}

Form Scenario::compare(arith::CmpIPredicate predicate, const Form &a,
                       const Form &b) {
  auto givesFor = [&](uint64_t x, uint64_t y) -> Form {
    return arith::applyCmpPredicate(predicate, APInt(8, x), APInt(8, y)) ? -1
                                                                         : 0;
  };
  Form flag = addVariable(getTypeRange(1));
  requireOneOf({equal(flag, givesFor(0, 1), {below(a, b)}),
                equal(flag, givesFor(1, 0), {below(b, a)}),
                equal(flag, givesFor(0, 0), equal(a, b))});
  return flag;
}

/// Knows only that a product with zero is zero: a grid over a product of counts
/// then has no point that divides by zero.
Form Scenario::multiply(const Form &a, const Form &b, unsigned bits) {
  Interval x = getRange(a), y = getRange(b), range = getTypeRange(bits);
  if (x.low >= 0 && y.low >= 0 && x.high * y.high <= range.high)
    range = {x.low * y.low, x.high * y.high};
  Form product = addVariable(range);
  for (const Form &factor : {a, b})
    requireOneOf({{below(factor, 0)}, {below(0, factor)}, equal(product, 0)});
  return product;
}

Scenario::Division Scenario::divide(const Form &a, const Form &b, bool isSigned,
                                    unsigned bits) {
  Interval range = getRange(a);
  bool isNatural = range.low >= 0;
  bool byConstant = b.isConstant() && b.getConstant() > 0;
  if (isNatural && byConstant)
    isSigned = true;
  for (const Division &known : divisions)
    if (known.dividend == a && known.divisor == b && known.isSigned == isSigned)
      return known;
  Number most = std::max(-range.low, range.high);
  if (!isNatural)
    range = isSigned ? Interval{-most, most} : getTypeRange(bits);
  else
    range = {isSigned && !byConstant ? -most : Number(0), most};

  Division division = {a, b, {}, {}, isSigned};
  if (byConstant) {
    const Number &k = b.getConstant();
    if (isSigned)
      range = {floorDiv(range.low, k), floorDiv(range.high, k)};
    division.quotient = addVariable(range);
    division.remainder = a - division.quotient * k;
    if (isNatural) {
      // A variable of its own has a narrow range.
      Form rest = addCounter(int64_t(k));
      requireZero(division.remainder - rest);
      division.remainder = rest;
    } else {
      requireOneOf(
          {{division.remainder, below(division.remainder, k)}, {below(a, 0)}});
    }
  } else {
    division.quotient = addVariable(range);
    division.remainder = addVariable(range);
    // Together, a quotient and a remainder tell dividends apart.
    for (const Division &other : divisions)
      if (other.divisor == b && other.isSigned == isSigned)
        requireOneOf({{below(division.quotient, other.quotient)},
                      {below(other.quotient, division.quotient)},
                      {below(division.remainder, other.remainder)},
                      {below(other.remainder, division.remainder)},
                      equal(a, other.dividend),
                      equal(b, 0)});
  }
  return divisions.emplace_back(std::move(division));
}
