//===- Pairs.cpp - Arithmetic on two 16-bit floats at once ----------------===//
//
// A weight that is converted on its way to a dot costs more instructions than
// anything else in its loop. These forms halve them, and avoid the conversion
// unit, which has a quarter of the rate.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// The registers of neighbours along some axis, or none if they do not pair up.
static SmallVector<std::array<int64_t, 2>> findPairs(const Layout &layout) {
  SmallVector<std::array<int64_t, 2>> pairs;
  for (unsigned axis : llvm::reverse(llvm::seq(layout.getRank()))) {
    if (!pairs.empty() || layout.getRun(axis) % 2 != 0)
      continue;
    for (auto [i, position] : llvm::enumerate(layout.getRegisterPositions()))
      if (Position next = position; next[axis]++ % 2 == 0)
        pairs.push_back({int64_t(i), layout.getRegisterAt(next)});
  }
  return pairs;
}

/// A byte in the fraction of the right power of two is that much more than it.
/// bf16 has room for seven bits, so the eighth decides what is taken away.
static Value convertBytes(Emitter &e, Value first, Value second, Type element,
                          bool isSigned) {
  auto twice = [](int64_t half) { return half << 16 | half; };
  Int bytes = e.wrap(first).toWidth(32) | e.wrap(second).toWidth(32) << 16;
  Int more, excess;
  if (element.isF16()) {
    Int bias = e.i32(twice(isSigned ? 0x6480 : 0x6400));
    std::tie(more, excess) = std::pair(bytes ^ bias, bias);
  } else {
    constexpr int64_t bias = 0x4300, top = 0x80;
    more = (bytes & twice(top - 1)) | twice(bias);
    excess = isSigned ? (bytes & twice(top)) | twice(bias)
                      : ((bytes ^ -1) & twice(top)) * (bias / top);
  }
  auto type = VectorType::get(2, element);
  return LLVM::FSubOp::create(e, e.bitcast(more, type),
                              e.bitcast(excess, type));
}

/// `operands` has the two halves of each.
static Value emitPair(Emitter &e, Operation *op, Type element,
                      ArrayRef<SmallVector<Value, 2>> operands) {
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return convertBytes(e, operands[0][0], operands[0][1], element,
                        isa<arith::SIToFPOp>(op));
  auto x = llvm::map_to_vector(
      operands, [&](ArrayRef<Value> halves) { return e.toVector(halves); });
  if (isa<arith::AddFOp>(op))
    return LLVM::FAddOp::create(e, x[0], x[1]);
  if (isa<arith::SubFOp>(op))
    return LLVM::FSubOp::create(e, x[0], x[1]);
  if (isa<arith::MulFOp>(op))
    return LLVM::FMulOp::create(e, x[0], x[1]);
  return LLVM::FMAOp::create(e, x[0], x[1], x[2]);
}

bool lowering::emitInPairs(Emitter &e, Operation *op) {
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  bool convertsBytes = isa<arith::SIToFPOp, arith::UIToFPOp>(op) &&
                       getElementTypeOrSelf(op->getOperand(0)).isInteger(8);
  if (!tile::isTile(result.getType()) ||
      !isa<Float16Type, BFloat16Type>(element) ||
      (!convertsBytes &&
       !isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, math::FmaOp>(op)))
    return false;
  auto pairs = findPairs(cta::getLayout(result.getType()));
  if (pairs.empty())
    return false;
  SmallVector<Value> parts(2 * pairs.size());
  for (std::array<int64_t, 2> pair : pairs) {
    auto operands = llvm::map_to_vector<3>(op->getOperands(), [&](Value v) {
      return SmallVector<Value, 2>{e.lookup(v, pair[0]), e.lookup(v, pair[1])};
    });
    for (auto [i, half] :
         llvm::zip(pair, e.fromVector(emitPair(e, op, element, operands))))
      parts[i] = half;
  }
  e.bind(result, parts);
  return true;
}
