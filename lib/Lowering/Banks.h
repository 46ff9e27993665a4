//===- Banks.h - Keeping a warp's lanes in different banks ------*- C++ -*-===//
//
// Threads that hold patches of several lines start at lines that are a multiple
// of the patch apart, and a swizzle then gives them the same banks. The cure is
// for some lanes to take their own lines in another order, and to put the
// registers right with selects.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_LOWERING_BANKS_H
#define TILEWRIGHT_LIB_LOWERING_BANKS_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace tilewright::lowering {

/// Lanes whose number has the bit `lane` take line i ^ `line` when the others
/// take line i.
struct Skew {
  int64_t lane, line;
};

/// The skews that bring an access of `bytes` for each lane the nearest to no
/// conflict. Each thread has `lines` neighbouring lines, and `getOffset` gives
/// where a lane's part of one is.
llvm::SmallVector<Skew, 3>
chooseSkews(int64_t bytes, int64_t lines,
            llvm::function_ref<int64_t(int64_t lane, int64_t line)> getOffset);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_BANKS_H
