//===- Finished.h - Whether cta code is ready to run ------------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_FINISHED_H
#define TILEWRIGHT_ANALYSIS_FINISHED_H

#include "tilewright/IR/Tile.h"

namespace tilewright {

/// Checks that a verified kernel is as the passes of `tile-to-cta` leave it: in
/// roles, with its tiles laid out and its shared memory placed. The lowering
/// and the checker both rely on that.
mlir::LogicalResult checkFinished(tile::KernelOp kernel);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_FINISHED_H
