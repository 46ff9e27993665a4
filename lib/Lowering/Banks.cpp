//===- Banks.cpp - Keeping a warp's lanes in different banks --------------===//

#include "Banks.h"

#include "tilewright/Layout/Layout.h"

#include "llvm/ADT/SmallSet.h"

using namespace llvm;
using namespace tilewright;
using namespace tilewright::lowering;

static constexpr int64_t bankBytes = 4, banks = 32;

/// The passes through the banks that a warp's access takes. The hardware serves
/// as many neighbouring lanes at a time as would fill the banks.
static int64_t countPasses(int64_t bytes, ArrayRef<Skew> skews,
                           function_ref<int64_t(int64_t)> getOffset) {
  int64_t unit = std::max(bytes, bankBytes), slots = banks * bankBytes / unit;
  int64_t passes = 0;
  for (int64_t first = 0; first < warpSize; first += slots) {
    SmallVector<SmallSet<int64_t, 4>, 0> wanted(slots);
    size_t deepest = 0;
    for (int64_t lane : seq(first, first + slots)) {
      int64_t offset = getOffset(lane);
      for (Skew skew : skews)
        offset ^= lane & skew.lane ? skew.flips : 0;
      int64_t place = offset / unit;
      wanted[place % slots].insert(place);
      deepest = std::max(deepest, wanted[place % slots].size());
    }
    passes += int64_t(deepest);
  }
  return passes;
}

SmallVector<Skew, 3>
lowering::chooseSkews(int64_t bytes, ArrayRef<Skew> possible,
                      function_ref<int64_t(int64_t)> getOffset) {
  SmallVector<Skew, 3> chosen;
  int64_t fewest = countPasses(bytes, chosen, getOffset);
  for (Skew skew : possible) {
    SmallVector<Skew, 3> trial = chosen;
    trial.push_back(skew);
    for (trial.back().lane = 1; trial.back().lane < warpSize;
         trial.back().lane *= 2)
      if (int64_t passes = countPasses(bytes, trial, getOffset);
          passes < fewest) {
        fewest = passes;
        chosen = trial;
      }
  }
  return chosen;
}
