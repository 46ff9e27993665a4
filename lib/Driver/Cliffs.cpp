//===- Cliffs.cpp - Paths that are several times slower than the best -----===//
//
// Each is correct, so none is a warning. Its cost is counted, not timed.
//
//===----------------------------------------------------------------------===//

#include "Variant.h"
#include "tilewright/Analysis/Indices.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using llvm::formatv;

static constexpr StringLiteral alignment =
    "a base, strides and offsets that are multiples of 16 bytes";

static bool isInLoopOfDots(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  return loop && contains<cta::MmaOp>(loop);
}

static std::optional<Cliff> findInFill(cta::FillOp fill) {
  if (fill.getPath() != cta::Path::Threads)
    return std::nullopt;
  cta::SmemType buffer = fill.getBuffer().getType();
  return Cliff{
      formatv("{0} bytes pass through the producer's registers, and it waits "
              "for each load",
              buffer.getBytes()),
      formatv("give the tensor {0}{1}", alignment,
              Target::isFlexibleOperand(buffer.getElementBytes())
                  ? ""
                  : ", and make it contiguous along K")};
}

static std::optional<Cliff> findInAccess(const Access &access) {
  RankedTensorType tile = access.getType();
  Operation *op = access.getOperation();
  if (tile.getRank() != 2 || cta::getRoute(op))
    return std::nullopt;
  bool isScalar = access.isIndexed() ? IndexRun::of(access).length == 1
                                     : !access.getContiguousAxis() ||
                                           !access.getFacts().getAligned() ||
                                           !access.getFacts().getWholeRows();
  if (int64_t unit = tile::getUnitElements(tile.getElementType());
      isScalar && tile.getNumElements() >= unit * threadsPerGroup)
    return Cliff{formatv("each instruction moves one element, not {0}", unit),
                 formatv("{0}give the tensor {1}, and rows of whole 16 bytes",
                         access.isIndexed()
                             ? "let the index of the contiguous axis be a "
                               "run, as in %x[%rows, %k:], and "
                             : "",
                         alignment)};
  if (!access.isStore() && isInLoopOfDots(op))
    return Cliff{"the dots wait for memory on each trip",
                 "remove the reason above, so that it is fetched ahead"};
  return std::nullopt;
}

/// `op` takes `tile` through shared memory.
static std::optional<Cliff> findInCopy(Operation *op, RankedTensorType tile) {
  int64_t bytes = tile::getTileBytes(tile);
  if (!isInLoopOfDots(op) || tile.getRank() != 2 ||
      tile.getNumElements() < 8 * threadsPerGroup)
    return std::nullopt;
  return Cliff{
      formatv("on each trip, {0} bytes go through shared memory between two "
              "barriers",
              bytes),
      isa<cta::WriteOp>(op)
          ? "compute only one operand of a dot, in 16 bits, with 64 rows or "
            "columns of the result for each warpgroup"
          : "avoid the slice, reshape or transpose, or take it of a load"};
}

static std::optional<Cliff> findInMma(cta::MmaOp mma) {
  Division division = mma.getDivision();
  int64_t rows = division.getExtent(0), columns = division.getExtent(1);
  if (rows * columns >= 2 * mma.getTile().getNumElements())
    return Cliff{formatv("the tensor cores compute {0}x{1}, for {2}x{3}", rows,
                         columns, division.shape[0], division.shape[1]),
                 "make one size a multiple of 64 for each warpgroup, and the "
                 "other a multiple of 8"};
  if (mma.getPrecision() == cta::Precision::Split)
    return Cliff{"f32 takes three products for each",
                 "if 11 bits will do, add {tf32 = true}"};
  if (mma.getPrecision() == cta::Precision::Round && Target::of(mma).hasWgmma)
    return Cliff{"threads round the operands, so it takes mma.sync, not wgmma",
                 "take both straight from loads by TMA that nothing else uses"};
  return std::nullopt;
}

std::optional<Cliff> tilewright::findCliff(Operation *op) {
  if (std::optional<Access> access = Access::of(op))
    return findInAccess(*access);
  return llvm::TypeSwitch<Operation *, std::optional<Cliff>>(op)
      .Case<cta::FillOp>(findInFill)
      .Case<cta::MmaOp>(findInMma)
      .Case<cta::WriteOp, cta::ConvertOp>([](Operation *copy) {
        return findInCopy(
            copy, cast<RankedTensorType>(copy->getOperand(0).getType()));
      })
      .Default(std::optional<Cliff>());
}
