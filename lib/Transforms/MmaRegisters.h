//===- MmaRegisters.h - Whether one wgmma fits a thread ---------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_MMAREGISTERS_H
#define TILEWRIGHT_LIB_TRANSFORMS_MMAREGISTERS_H

#include "tilewright/IR/Cta.h"

namespace tilewright {

/// Refuses a dot or an MMA whose widest instruction needs more registers than a
/// thread has at launch. ptxas does so too (C7602), whatever producers give up
/// later, but it may not run until a driver loads the code. `type` is that of
/// one part of the result.
mlir::LogicalResult checkMmaRegisters(mlir::Operation *dot,
                                      mlir::RankedTensorType type,
                                      const tile::Schedule &schedule,
                                      bool hasProducer, bool leftInRegisters);

/// Whether that check would pass with the left operand of `dot` in registers.
bool hasRoomForLeftOperand(tile::DotOp dot, const tile::Schedule &schedule);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_MMAREGISTERS_H
