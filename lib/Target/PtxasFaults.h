//===- PtxasFaults.h - Ways round what ptxas gets wrong ---------*- C++ -*-===//
//
// The driver has the same faults, so these apply whichever ptxas is found.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_TARGET_PTXASFAULTS_H
#define TILEWRIGHT_LIB_TARGET_PTXASFAULTS_H

#include "llvm/IR/Function.h"

namespace tilewright {

/// If nothing but a wgmma in a loop reads a register, ptxas 13.0 and older may
/// give it to another value before the next trip. So a store that never runs
/// reads each such register after the loop. No pass that hoists may follow.
void keepOperandsAlive(llvm::Function &function);

/// ptxas may join two minima or maxima into one instruction, and drop the
/// negation of an operand on the way. It also negates 16 bits as 32, which
/// makes -32768 positive. It does not recognise ~(x - 1).
std::string spellOutNegations(llvm::StringRef ptx);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TARGET_PTXASFAULTS_H
