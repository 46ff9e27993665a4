//===- View.h - Move tiles to and from part of a tensor ---------*- C++ -*-===//

#ifndef TILEWRIGHT_INTERPRETER_VIEW_H
#define TILEWRIGHT_INTERPRETER_VIEW_H

#include "tilewright/Interpreter/Tile.h"
#include "tilewright/Tensor/HostTensor.h"

namespace tilewright::interp {

/// Takes an element's position in its tile, and its offset in the tensor.
using ElementVisitor = llvm::function_ref<void(int64_t, int64_t)>;

/// A box within a tensor, which must outlive it. A tile is placed by one offset
/// for each axis, counted from the box's corner, and covers the last axes.
class View {
public:
  explicit View(HostTensor &tensor)
      : tensor(&tensor), sizes(tensor.getSizes()) {}

  int64_t getSize(unsigned axis) const { return sizes[axis]; }

  HostTensor &getTensor() const { return *tensor; }

  /// An element's offset in the tensor, unless it lies outside the view.
  std::optional<int64_t> locate(llvm::ArrayRef<int64_t> indices) const;

  /// At most `size` positions from `start`; none if `start` is outside.
  View narrow(unsigned axis, int64_t start, int64_t size) const;

  /// Elements outside the view read as `pad`.
  Tile load(llvm::ArrayRef<int64_t> offsets, llvm::ArrayRef<int64_t> shape,
            Bits pad = 0) const;

  /// Writes those elements of `tile` that lie inside the view.
  void store(llvm::ArrayRef<int64_t> offsets, const Tile &tile) const;

  /// A tile of i1 that is true where `load` would read.
  Tile getInside(llvm::ArrayRef<int64_t> offsets,
                 llvm::ArrayRef<int64_t> shape) const;

  /// Visits the elements that `load` would read.
  void forEachElement(llvm::ArrayRef<int64_t> offsets,
                      llvm::ArrayRef<int64_t> shape,
                      ElementVisitor visit) const;

private:
  template <typename Visit>
  void forEachInside(llvm::ArrayRef<int64_t> offsets,
                     llvm::ArrayRef<int64_t> shape, Visit visit) const;

  HostTensor *tensor;
  llvm::SmallVector<int64_t, 5> sizes;
  /// The corner's offset in the tensor.
  int64_t corner = 0;
};

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_VIEW_H
