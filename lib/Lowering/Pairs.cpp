//===- Pairs.cpp - Arithmetic on two 16-bit floats at once ----------------===//
//
// A weight that is converted on its way to a dot costs more instructions than
// anything else in its loop. These forms halve them, and avoid the conversion
// unit, which has a quarter of the rate.
//
//===----------------------------------------------------------------------===//

#include "BitField.h"
#include "Emitter.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

using Pair = std::array<int64_t, 2>;

/// The registers of neighbours along some axis, or none if they do not pair up.
static SmallVector<Pair> findPairs(const Layout &layout) {
  SmallVector<Pair> pairs;
  for (unsigned axis : llvm::reverse(llvm::seq(layout.getRank()))) {
    if (!pairs.empty() || layout.getRun(axis) % 2 != 0)
      continue;
    for (auto [i, position] : llvm::enumerate(layout.getRegisterPositions()))
      if (Position next = position; next[axis]++ % 2 == 0)
        pairs.push_back({int64_t(i), layout.getRegisterAt(next)});
  }
  return pairs;
}

static bool convertsIntegers(Operation *op) {
  if (!isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op))
    return false;
  Type type = getElementTypeOrSelf(op->getOperand(0));
  return type.isInteger(8) || type.isInteger(16) || type.isInteger(32);
}

/// Two results of the conversion `op`, less `offset`. Null unless they are
/// bytes or narrower, and that takes one subtraction.
///
/// An integer in the fraction of the right power of two is that much more than
/// it. bf16 has room for seven bits, so an eighth decides what is taken away.
static Value convertPair(Emitter &e, Operation *op, Pair pair, double offset) {
  constexpr uint32_t top = 0x80, byte = 0xff;
  Value source = op->getOperand(0);
  BitField low = BitField::of(e.lookup(source, pair[0])),
           high = BitField::of(e.lookup(source, pair[1]));
  uint32_t reach = low.getReach() | high.getReach();
  Type element = getElementTypeOrSelf(op->getResult(0));
  bool isSigned = isa<arith::SIToFPOp>(op) && reach >= top &&
                  getElementTypeOrSelf(source).isInteger(8);
  bool fits = element.isF16() || reach < top;
  uint32_t unit = element.isF16() ? 0x6400 : 0x4300, sign = isSigned * top;
  double taken = (element.isF16() ? 1024 : 128) + sign + offset;
  FloatAttr rounded = e.getFloatAttr(element, taken);
  if (reach > byte || offset != std::round(offset) ||
      (fits ? rounded.getValueAsDouble() != taken : offset != 0))
    return {};

  FieldPair fields(e, low, high);
  auto type = VectorType::get(2, element);
  Value excess;
  if (fits)
    excess = e.toVector({e.constant(rounded), e.constant(rounded)});
  else
    excess = e.bitcast(isSigned ? fields.take(top, unit)
                                : fields.take(top, top) * (unit / top),
                       type);
  Int more = fits ? fields.take(byte, unit | sign) : fields.take(top - 1, unit);
  return LLVM::FSubOp::create(e, e.bitcast(more, type), excess);
}

/// From bf16. By itself, ptxas moves the upper one down and then up again.
static Value widenPair(Emitter &e, Value pair) {
  Value word = e.bitcast(pair, e.getI32Type());
  return e.toVector(
      {e.purePtx("shl.b32 $0, $1, 16;", e.getF32Type(), word),
       e.purePtx("and.b32 $0, $1, 0xffff0000;", e.getF32Type(), word)});
}

static Value skipBroadcast(Value value) {
  auto broadcast = value.getDefiningOp<tile::BroadcastOp>();
  return broadcast ? broadcast->getOperand(0) : value;
}

/// Null if `op` has no form for this pair.
static Value emitPair(Emitter &e, Operation *op, Pair pair) {
  if (convertsIntegers(op))
    return convertPair(e, op, pair, /*offset=*/0);
  Operation *before = op->getOperand(0).getDefiningOp();
  if (APFloat constant(0.0); isa<arith::AddFOp, arith::SubFOp>(op) &&
                             convertsIntegers(before) &&
                             matchPattern(skipBroadcast(op->getOperand(1)),
                                          m_ConstantFloat(&constant))) {
    double offset = constant.convertToDouble();
    if (Value joined = convertPair(e, before, pair,
                                   isa<arith::SubFOp>(op) ? offset : -offset))
      return joined;
  }
  auto x = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return e.toVector({e.lookup(operand, pair[0]), e.lookup(operand, pair[1])});
  });
  if (isa<arith::ExtFOp>(op))
    return widenPair(e, x[0]);
  if (isa<arith::AddFOp>(op))
    return LLVM::FAddOp::create(e, x[0], x[1]);
  if (isa<arith::SubFOp>(op))
    return LLVM::FSubOp::create(e, x[0], x[1]);
  if (isa<arith::MulFOp>(op))
    return LLVM::FMulOp::create(e, x[0], x[1]);
  return LLVM::FMAOp::create(e, x[0], x[1], x[2]);
}

static bool hasPairedForm(Operation *op) {
  if (isa<arith::ExtFOp>(op))
    return getElementTypeOrSelf(op->getOperand(0)).isBF16();
  return isa<Float16Type, BFloat16Type>(
             getElementTypeOrSelf(op->getResult(0))) &&
         (convertsIntegers(op) ||
          isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, math::FmaOp>(op));
}

bool lowering::emitInPairs(Emitter &e, Operation *op) {
  Value result = op->getResult(0);
  if (!tile::isTile(result.getType()) || !hasPairedForm(op))
    return false;
  auto pairs = findPairs(cta::getLayout(result.getType()));
  if (pairs.empty())
    return false;
  SmallVector<Value> parts(2 * pairs.size());
  for (Pair pair : pairs) {
    Value both = emitPair(e, op, pair);
    if (!both)
      return false;
    for (auto [i, half] : llvm::zip(pair, e.fromVector(both)))
      parts[i] = half;
  }
  e.bind(result, parts);
  return true;
}
