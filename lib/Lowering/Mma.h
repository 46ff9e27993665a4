//===- Mma.h - Dots on the tensor cores -------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_LOWERING_MMA_H
#define TILEWRIGHT_LIB_LOWERING_MMA_H

#include "Emitter.h"

namespace tilewright::lowering {

/// A buffer, and where the block starts that this warpgroup takes from it.
struct SharedOperand {
  cta::SmemType buffer;
  Int base;
};

/// A dot as the tensor cores see it, with its operands swapped if need be.
struct Product {
  /// Its buffer is null if it is in registers.
  SharedOperand lhs;
  SharedOperand rhs;
  Division division;
  /// The rows of all warpgroups, the columns of this one, and the size along K.
  int64_t rows, columns, depth;
  /// This warp's number among those that have different rows.
  Int warp;
  cta::Precision precision;
  /// Whether `sums` hold anything yet.
  bool accumulates;
  SmallVector<Value> sums;

  Product(Emitter &e, cta::MmaOp op);

  /// The thread's four sums in the 16x8 block at this corner of its warp's
  /// rows.
  SmallVector<int64_t, 4> getRegisters(int64_t row, int64_t column) const;
  /// The four words of a left operand in registers, for 16 rows and 16 columns.
  SmallVector<Value> getLeftWords(int64_t row, int64_t k) const;

private:
  void packLeft(Emitter &e, Value held);

  const Layout &layout;
  /// A left operand in registers, in pairs along K, by the first's position.
  llvm::DenseMap<std::pair<int64_t, int64_t>, Value> leftWords;
};

/// The distance in bytes from a buffer's start to a corner of an instruction's
/// operand. Such corners are where the swizzle moves nothing.
int64_t getCornerOffset(cta::SmemType buffer, int64_t row, int64_t column);

/// The name of a buffer's type among the tensor cores' operands.
mlir::NVVM::WGMMATypes getOperandType(cta::SmemType buffer);

/// Each adds the product to `product.sums`.
void emitWgmma(Emitter &e, Product &product);
void emitMmaSync(Emitter &e, Product &product);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_MMA_H
