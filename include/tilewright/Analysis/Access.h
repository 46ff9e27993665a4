//===- Access.h - Loads and stores, and when they meet ----------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_ACCESS_H
#define TILEWRIGHT_ANALYSIS_ACCESS_H

#include "tilewright/Analysis/Offsets.h"
#include "tilewright/IR/Cta.h"

namespace tilewright {

/// An op that reads or writes an argument or a view, at offsets or indices.
class Access {
public:
  // NOLINTBEGIN(google-explicit-constructor): each of these ops is an access.
  Access(tile::LoadOp load) : Access(load.getOperation()) {}
  Access(tile::LoadScalarOp load) : Access(load.getOperation()) {}
  Access(tile::StoreOp store) : Access(store.getOperation()) {}
  // NOLINTEND(google-explicit-constructor)

  static std::optional<Access> of(mlir::Operation *op);

  /// All accesses inside `root`, in program order.
  static llvm::SmallVector<Access, 8> collect(mlir::Operation *root);

  mlir::Operation *getOperation() const { return op; }
  /// Whether it writes. An atomic reads too.
  bool isStore() const { return writes; }
  /// Whether each element has indices of its own, and so may be anywhere.
  bool isIndexed() const { return tile::isPerElement(op); }
  tile::TensorArgument getTensor() const { return tensor; }
  mlir::Value getAddress() const { return op->getOperand(0); }
  /// The tensor's facts, less those that a view may spoil.
  tile::FactsAttr getFacts() const;
  mlir::OperandRange getOffsets() const;

  /// What it covers along one axis of its tensor. A tile of indices has no
  /// `extent`.
  struct Range {
    LinearSum start;
    std::optional<int64_t> extent;
  };
  llvm::ArrayRef<Range> getRanges() const;

  mlir::Value getValue() const;
  /// A scalar counts as a tile of one element, with no layout.
  mlir::RankedTensorType getType() const;
  /// A buffer that would hold the tile, contiguous along that axis.
  cta::SmemType getBufferType(unsigned contiguous) const;

  /// The tile's axis that is known to be contiguous in memory. With indices, it
  /// has to be in aligned runs too.
  std::optional<unsigned> getContiguousAxis() const;

  /// Says what keeps this access from being an asynchronous copy, by TMA or by
  /// cp.async, or nothing if that is legal.
  std::optional<std::string> findAsyncObstacle() const;
  /// The same, on a target that has every kind of asynchronous copy.
  std::optional<std::string> findAddressObstacle() const;

  /// Whether both cover the same positions of their tensors.
  bool hasSamePlace(const Access &other) const;

  /// Whether, within one grid iteration, `later` may run after this access and
  /// touch one of its elements, with at least one of them writing. Different
  /// arguments can be one view, but are then read before they are written: a
  /// launch is refused unless findInPlaceRaces has proved that.
  bool conflictsWith(const Access &later) const;
  /// The same, where a loop goes round in between: `only`, or else any.
  bool conflictsRoundLoop(const Access &later,
                          mlir::Operation *only = nullptr) const;
  /// Whether both are atomics whose order shows only in the rounding of sums.
  bool commutesWith(const Access &other) const;

private:
  explicit Access(mlir::Operation *op);

  mlir::Operation *op;
  // Accesses are compared in pairs, so each works these out only once.
  tile::TensorArgument tensor;
  bool writes;
  mutable std::vector<Range> ranges;
};

/// Whether a launch could pass one view, not empty, for both arguments. Their
/// types may differ, if their elements are of one size.
bool canBeOneView(tile::ArgumentAttr a, tile::ArgumentAttr b);

/// Whether `second` can follow `first` with no loop going round.
bool precedes(mlir::Operation *first, mlir::Operation *second);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_ACCESS_H
