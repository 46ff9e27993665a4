//===- Gathers.h - Handing a gather of rows to the producer -----*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_GATHERS_H
#define TILEWRIGHT_LIB_TRANSFORMS_GATHERS_H

#include "tilewright/IR/Cta.h"

namespace tilewright {

/// Gives `gather` a route, and its own copy of the code for its indices, laid
/// out for a producer of so many `warps`. Its users get a change of layout,
/// which the buffer will make free. `isEarly` says whether an op can run ahead
/// of the consumers. Changes nothing and returns false if some op cannot.
bool handToProducer(tile::GatherOp gather, unsigned contiguous, int64_t warps,
                    llvm::function_ref<bool(mlir::Operation *)> isEarly);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_GATHERS_H
