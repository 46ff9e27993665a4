//===- TensorMap.h - TMA descriptors, from host or device -------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_LOWERING_TENSORMAP_H
#define TILEWRIGHT_LIB_LOWERING_TENSORMAP_H

#include "Emitter.h"

namespace tilewright::lowering {

/// A tensor as TMA sees it: the buffer's contiguous axis first, then its other
/// axis, then the leading ones.
///
/// The runtime encodes an argument's descriptor. For a view, the thread that
/// starts a copy edits a copy of that one in the workspace, whenever the view
/// is not the one that it last saw.
class TensorMap {
public:
  TensorMap(Emitter &e, Value address, ValueRange offsets, cta::SmemType buffer,
            int64_t length, int64_t lines, Signature::Elements elements);

  /// The descriptor for `load`, whose last `inFlight` runs may still be using
  /// theirs. Call these two in the one thread that starts the copy.
  Value getForLoads(mlir::Operation *load, int64_t inFlight);
  Value getForStores();
  /// The descriptor of an argument, with a box of as many lines as are left
  /// after the last whole box.
  Value getForRemainder();

  /// The tile's offsets and the tensor's sizes, in TMA's order.
  SmallVector<Int> origin, sizes;

private:
  Value getForView(const void *user, int64_t owners, Int owner,
                   int64_t rotation, llvm::function_ref<void()> beforeEdit);
  void edit(Int descriptor);

  Emitter &e;
  Value address, encoded;
  SmallVector<int64_t> axes, box;
  int64_t swizzle;
  Signature::Elements elements;
};

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_TENSORMAP_H
