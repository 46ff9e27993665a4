//===- Banks.h - Keeping a warp's lanes in different banks ------*- C++ -*-===//
//
// Threads that hold patches of several lines start at lines that are a multiple
// of the patch apart, and a swizzle then gives them the same banks. So it does
// to neighbouring lines of an accumulator of 32 bits. The cure is for some
// lanes to take their own elements in another order, and to put the registers
// right with selects.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_LOWERING_BANKS_H
#define TILEWRIGHT_LIB_LOWERING_BANKS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace tilewright::lowering {

/// Lanes whose number has the bit `lane` take position i ^ `bit` along `axis`
/// when the others take i. That changes the bits `flips` of their addresses.
struct Skew {
  unsigned axis;
  int64_t bit, flips, lane = 0;
};

/// Those of the `possible` skews, each with its lanes, that bring an access of
/// `bytes` for each lane the nearest to no conflict.
llvm::SmallVector<Skew, 3>
chooseSkews(int64_t bytes, llvm::ArrayRef<Skew> possible,
            llvm::function_ref<int64_t(int64_t lane)> getOffset);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_BANKS_H
