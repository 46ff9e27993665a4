//===- BitField.cpp - Narrow integers as parts of wider ones --------------===//

#include "BitField.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilewright::lowering;

static uint32_t countBits(Value value) {
  return value.getType().getIntOrFloatBitWidth();
}

static bool isWord(Value value) {
  return value.getType().isInteger() && countBits(value) <= 32;
}

/// Makes `field` one of what its word was made from, if that can be done.
static bool peel(BitField &field) {
  Operation *op = field.word.getDefiningOp();
  if (!op || op->getNumOperands() == 0)
    return false;
  Value source = op->getOperand(0);
  std::optional<int64_t> known = getConstantIntValue(op->getOperands().back());
  auto constant = uint32_t(known.value_or(0));
  if (known && isa<LLVM::AndOp>(op)) {
    field.mask &= constant >> field.shift;
  } else if (known && isa<LLVM::XOrOp>(op)) {
    field.flip ^= constant >> field.shift & field.mask;
  } else if (known && isa<LLVM::LShrOp>(op) &&
             uint64_t(constant) + field.shift < countBits(source)) {
    field.shift += constant;
  } else if (auto cast = source.getDefiningOp<LLVM::BitcastOp>();
             known && isa<LLVM::ExtractElementOp>(op) && cast &&
             isWord(cast.getArg())) {
    field.shift += constant * countBits(field.word);
    source = cast.getArg();
  } else if (!isa<LLVM::TruncOp, LLVM::ZExtOp>(op) || !isWord(source) ||
             field.shift >= countBits(source)) {
    return false;
  }
  field.word = source;
  field.mask &=
      llvm::maskTrailingOnes<uint32_t>(countBits(source) - field.shift);
  return true;
}

BitField BitField::of(Value value) {
  constexpr int mostSteps = 16;
  BitField field = {value, 0,
                    llvm::maskTrailingOnes<uint32_t>(countBits(value)), 0};
  for (int step = 0; step < mostSteps && peel(field);)
    ++step;
  return field;
}

FieldPair::FieldPair(Builder &builder, BitField low, BitField high)
    : builder(builder), low(low), high(high) {
  auto widen = [&](BitField field) {
    return builder.wrap(field.word).toWidth(32);
  };
  int64_t gap = 16 + int64_t(low.shift) - high.shift;
  if (low.word == high.word && gap == 0) {
    aligned = widen(low) >> low.shift;
    return;
  }
  // A product sets a copy beside a byte, and has a less busy unit than a shift.
  // LLVM would make it a shift and an `or`.
  if (low.word == high.word && countBits(low.word) == 8) {
    Value both = builder.purePtx("mul.lo.u32 $0, $1, $2;", builder.getI32Type(),
                                 {widen(low), builder.i32((1 << gap) + 1)});
    aligned = builder.wrap(both) >> low.shift;
    return;
  }
  aligned = builder.wrap(builder.purePtx(
      "prmt.b32 $0, $1, $2, $3;", builder.getI32Type(),
      {widen(low) >> low.shift % 8, widen(high) >> high.shift % 8,
       builder.i32(low.shift / 8 | (4 + high.shift / 8) << 8)}));
}

/// Given two constants, ptxas would take two instructions.
Int FieldPair::take(uint32_t kept, uint32_t flipped) const {
  auto join = [&](uint32_t first, uint32_t second) {
    return builder.i32(first | second << 16);
  };
  return builder.wrap(builder.purePtx(
      "lop3.b32 $0, $1, $2, $3, 0x6a;", builder.getI32Type(),
      {aligned, join(low.mask & kept, high.mask & kept),
       join((low.flip & kept) ^ flipped, (high.flip & kept) ^ flipped)}));
}
