//===- SharedMemory.cpp - What is worth shared memory ---------------------===//

#include "tilewright/Policy/SharedMemory.h"

using namespace mlir;
using namespace tilewright;

/// With no dot there is room for three of the largest tiles. In two slots each,
/// they take at most six sevenths of shared memory, and leave the rest for
/// staging and buffers. Beside a dot there is room for one.
int64_t policy::getPrefetchRoom(const Target &target, bool hasDot) {
  return std::min(maxPrefetchBytes, target.sharedBytes / 7) * (hasDot ? 1 : 3);
}

/// Larger groups could not be double-buffered, and smaller ones may take turns.
int64_t policy::getLargestSlot(const Target &target) {
  return target.sharedBytes / 2;
}

/// In a pipeline they have to be few, since they hold registers and the release
/// of a slot waits for them. Elsewhere it is enough that they fill sectors, and
/// they meet no bank conflicts.
bool policy::isGoodDirect(const Access &store, unsigned contiguous,
                          bool isPipelined) {
  const Layout &layout = cta::getLayout(store.getType());
  int64_t bytes = layout.getRun(contiguous) *
                  tile::getElementBytes(store.getType().getElementType());
  ArrayRef<Digit> digits =
      layout.getDigits(contiguous).drop_while([](Digit digit) {
        return digit.owner == Digit::Register;
      });
  return bytes >= Target::unitBytes ||
         (!isPipelined && !digits.empty() && digits[0].owner == Digit::Lane &&
          bytes * digits[0].size >= Target::sectorBytes);
}
