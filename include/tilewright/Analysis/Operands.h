//===- Operands.h - Where the operands of dots come from --------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_OPERANDS_H
#define TILEWRIGHT_ANALYSIS_OPERANDS_H

#include "tilewright/IR/Tile.h"

namespace tilewright {

/// One of the two tiles that a dot multiplies. The tensor cores take either
/// way round what lies in shared memory, so transposes cost nothing.
struct Operand {
  /// `side` is 0 for the left operand, and 1 for the right.
  Operand(tile::DotOp dot, unsigned side);

  static std::array<Operand, 2> of(tile::DotOp dot) {
    return {Operand(dot, 0), Operand(dot, 1)};
  }

  /// The axis of `source` that the dot sums over.
  unsigned getDepthAxis() const { return side == unsigned(isTransposed); }
  /// The load or the gather that `source` is, or is a block of. Null if it is
  /// computed.
  mlir::Operation *getRead() const;
  tile::LoadOp getLoad() const {
    return llvm::dyn_cast_if_present<tile::LoadOp>(getRead());
  }
  /// Whether its type can be in registers, or lie along either axis.
  bool isFlexible() const;
  /// The layout in which the tensor cores can take it from registers, after any
  /// transposes. None if the dot's own layout rules that out.
  std::optional<Layout> getRegisterLayout() const;
  /// Whether it has that layout.
  bool canStayInRegisters() const;

  tile::DotOp dot;
  unsigned side;
  /// The tile before any transposes, and whether their number is odd.
  mlir::TypedValue<mlir::RankedTensorType> source;
  bool isTransposed = false;
};

/// Whether `op` gives neighbouring elements of its operand: it is a slice with
/// no gaps, in registers or through shared memory.
bool takesBlock(mlir::Operation *op);

/// Whether `dot` adds to a constant zero, so that its MMA needs no accumulator.
bool startsFromZero(tile::DotOp dot);

/// Whether `dot` has f32 operands, and asks for all their bits.
bool needsFullF32(tile::DotOp dot);

/// The operands of all dots inside one op.
class Operands {
public:
  explicit Operands(mlir::Operation *root);

  llvm::ArrayRef<Operand> getAll() const { return all; }
  /// An operand whose source or load is `tile`, or null.
  const Operand *find(mlir::Value tile) const;
  /// Whether `tile` is an operand, or becomes one by elementwise ops and
  /// changes of shape.
  bool feedsDot(mlir::Value tile) const { return feeding.contains(tile); }
  /// Whether such ops make `operand` from loads, each time that its dot runs.
  /// Nothing else then decides its layout.
  bool isComputed(const Operand &operand) const;

private:
  llvm::SmallVector<Operand> all;
  llvm::DenseMap<mlir::Value, size_t> bySource;
  llvm::DenseSet<mlir::Value> feeding, free;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_OPERANDS_H
