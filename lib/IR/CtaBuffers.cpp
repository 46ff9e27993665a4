//===- CtaBuffers.cpp - The geometry of buffers and TMA boxes -------------===//

#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::cta;

/// TMA reads and writes shared memory at multiples of this.
static constexpr int64_t tmaAlignment = 128;

SmemType SmemType::get(ArrayRef<int64_t> shape, Type element,
                       unsigned contiguous) {
  int64_t lineBytes = shape[contiguous] * tile::getElementBytes(element);
  int64_t swizzle = shape.size() == 1 ? 16 : std::gcd(lineBytes, 128);
  return get(element.getContext(), RankedTensorType::get(shape, element),
             contiguous, std::max<int64_t>(swizzle, 16));
}

LogicalResult SmemType::verify(function_ref<InFlightDiagnostic()> emitError,
                               RankedTensorType tile, unsigned contiguous,
                               unsigned swizzle) {
  if (!tile::isTile(tile) || !tile::isElementType(tile.getElementType()) ||
      tile.getEncoding() || contiguous >= tile.getRank())
    return emitError() << "a buffer holds a tile without a layout, contiguous "
                          "along one of its axes";
  if (!llvm::is_contained({16, 32, 64, 128}, swizzle))
    return emitError() << "a swizzle is 16, 32, 64 or 128 bytes";
  return success();
}

int64_t SmemType::getElementBytes() const {
  return tile::getElementBytes(getTile().getElementType());
}

int64_t SmemType::getPanelBytes() const {
  return int64_t(llvm::alignTo(getLineCount(), patternLines)) * getSwizzle();
}

int64_t SmemType::getBytes() const {
  int64_t lineBytes = getLineLength() * getElementBytes();
  if (isVector())
    return int64_t(llvm::alignTo(lineBytes, tmaAlignment));
  return llvm::divideCeilSigned(lineBytes, int64_t(getSwizzle())) *
         getPanelBytes();
}

int64_t SmemType::getAlignment() const { return patternLines * getSwizzle(); }

SmemType SmemType::transpose() const {
  if (isVector())
    return *this;
  return get(getContext(), getTile().clone({getShape()[1], getShape()[0]}),
             1 - getContiguous(), getSwizzle());
}

int64_t cta::getNaturalAlignment(int64_t bytes) {
  return std::gcd(bytes, patternLines * 128);
}

bool cta::isCorner(SmemType buffer, ArrayRef<int64_t> position) {
  unsigned along = buffer.getContiguous();
  return position[1 - along] % patternLines == 0 &&
         position[along] * buffer.getElementBytes() % buffer.getSwizzle() == 0;
}

bool cta::hasWholeUnits(SmemType buffer) {
  return buffer.getLineLength() * buffer.getElementBytes() %
             Target::unitBytes ==
         0;
}

bool cta::suitsThreads(SmemType buffer) {
  return !buffer.isVector() && buffer.getElementBytes() <= 4 &&
         hasWholeUnits(buffer) && buffer.getLineCount() % 8 == 0;
}

/// The longest equal pieces of `extent` that are a multiple of `unit`, unless
/// it can stay whole.
static int64_t cut(int64_t extent, int64_t unit) {
  if (extent <= Target::tmaBoxExtent)
    return extent;
  int64_t piece = Target::tmaBoxExtent / unit * unit;
  while (piece > 0 && extent % piece != 0)
    piece -= unit;
  return piece;
}

TmaBox cta::getTmaBox(SmemType buffer, int64_t shares) {
  int64_t element = buffer.getElementBytes();
  if (buffer.getLineLength() * element % buffer.getSwizzle() != 0 ||
      (shares > 1 && buffer.getLineCount() % (shares * patternLines) != 0))
    return {};
  int64_t length = buffer.isVector()
                       ? cut(buffer.getLineLength(), tmaAlignment / element)
                       : buffer.getSwizzle() / element;
  return {length, cut(buffer.getLineCount() / shares, patternLines)};
}
