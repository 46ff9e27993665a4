//===- AsyncCopy.cpp - Filling a buffer with cp.async ---------------------===//
//
// Neighbouring threads take neighbouring units of 16 bytes. At an edge, each
// copy says whether its unit is in the tensor, and the hardware makes it zero
// if not. That takes five times the instructions, and would leave the dots
// waiting, so a tile that lies wholly inside has code of its own.
//
//===----------------------------------------------------------------------===//

#include "GlobalAccess.h"
#include "SharedAccess.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

static constexpr int64_t unitBytes = Target::unitBytes;
/// How many lines are unrolled. Each may get registers for its address.
static constexpr int64_t wholeBatch = 16, edgeBatch = 4;

/// Where lines end inside a unit, copies that unit an element at a time.
/// cp.async would read all of it, and so pass the end of an allocation.
static void copyLastUnits(Emitter &e, cta::SmemType buffer, Int base,
                          Int origin, GlobalTile::Axis along,
                          GlobalTile::Axis across, Int thread) {
  int64_t element = buffer.getElementBytes(), perUnit = unitBytes / element;
  Int rest = along.high % perUnit;
  auto copyElement = [&](Int number) {
    Int line = number / perUnit, at = along.high - rest + number % perUnit;
    Int inside =
        line.atLeast(across.low) & line.less(across.high) & at.less(along.high);
    Int byte = at * element;
    Value zero = e.integer(0, e.getIntegerType(8 * element));
    Value loaded = loadGlobal(
        e, origin + line.toWidth(64) * across.stride + byte.toWidth(64), inside,
        zero)[0];
    Int offset =
        buffer.isVector() ? byte : getSwizzledOffset(buffer, line, byte);
    LLVM::StoreOp::create(e, loaded, e.getSharedPointer(base + offset));
  };
  e.when(rest.differs(0), [&] {
    e.loop(thread, e.i32(buffer.getLineCount() * perUnit),
           e.i32(e.team.getWarps() * warpSize), copyElement);
    // The slot's barrier orders only the asynchronous copies by itself.
    e.update("fence.acq_rel.cta;", {});
  });
}

static void copyTile(Emitter &e, cta::FillOp op, bool isWhole) {
  // Each instruction of a producer's delays the dots. Only the path that a loop
  // takes on nearly every trip is worth registers to shorten it.
  bool mayHoist = isWhole && op->getParentOfType<scf::ForOp>();
  cta::SmemType buffer = op.getBuffer().getType();
  GlobalTile tile(e, op.getTensor(), op.getOffsets(), buffer.getTile(),
                  /*useFacts=*/true, mayHoist);
  GlobalTile::Axis along = tile.axes[buffer.getContiguous()];
  GlobalTile::Axis across = buffer.isVector()
                                ? GlobalTile::Axis{e.i64(0), e.i32(0), e.i32(1)}
                                : tile.axes[1 - buffer.getContiguous()];
  int64_t element = buffer.getElementBytes(), lines = buffer.getLineCount();
  int64_t lineBytes = buffer.getLineLength() * element;
  int64_t threads = e.team.getWarps() * warpSize;
  int64_t sideBySide =
      lines == 1 ? threads : std::gcd(lineBytes / unitBytes, threads);
  int64_t lineStep = threads / sideBySide;
  Int thread = e.team.warp * warpSize + e.lane;
  thread = mayHoist ? thread : e.opaque(thread);
  Int slot = e.lookupInt(op.getBuffer()), base = e.getSharedAddress(slot);
  Int count = (across.high - across.low).max(0);

  auto copyBatch = [&](Int first, Int byte, int64_t batch) {
    Int left = along.high * element - byte;
    Int size = e.i32(unitBytes).onlyIf(
        left.atLeast(unitBytes) & byte.atLeast(along.low * element), 0);
    Int isUncut = (left - 1).below(unitBytes - 1) ^ e.truth(true);
    Int address =
        tile.origin + (first.toWidth(64) * across.stride + byte.toWidth(64));
    Int start =
        buffer.isVector() ? byte : getSwizzledOffset(buffer, first, byte);
    for (int64_t line = 0; line < batch * lineStep; line += lineStep) {
      // A step of 8 lines keeps the place in the swizzle's pattern.
      Int offset = line % 8 == 0
                       ? start + line * buffer.getSwizzle()
                       : getSwizzledOffset(buffer, first + line, byte);
      Int exists =
          lines % lineStep == 0 ? e.truth(true) : first.less(lines - line);
      constexpr StringLiteral copy =
          "@$0 cp.async.cg.shared.global.L2::128B [$1], [$2], 16";
      // Outside the tensor, nothing is known of the address's alignment.
      if (isWhole)
        e.update((copy + ";").str(), {}, {exists, base + offset, address});
      else
        e.update((copy + ", $3;").str(), {},
                 {exists & isUncut, base + offset, address & -unitBytes,
                  size.onlyIf((first + line - across.low).below(count), 0)});
      address = e.opaque(address + across.stride * lineStep);
    }
  };
  // A loop, unless each thread has exactly one trip.
  auto repeat = [&](Int from, int64_t to, int64_t step,
                    function_ref<void(Int)> body) {
    if (to == step)
      body(from);
    else
      e.loop(from, e.i32(to), e.i32(step), body);
  };
  int64_t steps = llvm::divideCeilSigned(lines, lineStep);
  int64_t batch = isWhole ? wholeBatch : edgeBatch;
  while (steps % batch != 0)
    --batch;
  repeat(thread % sideBySide * unitBytes, lineBytes, sideBySide * unitBytes,
         [&](Int byte) {
           repeat(thread / sideBySide, lines, batch * lineStep,
                  [&](Int first) { copyBatch(first, byte, batch); });
         });
  if (!isWhole)
    copyLastUnits(e, buffer, slot, tile.origin, along, across, thread);
}

void lowering::fillAsync(Emitter &e, cta::FillOp op) {
  e.signature.relyOn(tile::TensorArgument::of(op.getTensor()).index,
                     Signature::Reliance::Aligned);
  e.when(
      isWhollyInside(e, op.getTensor(), op.getOffsets(),
                     op.getBuffer().getType().getTile()),
      [&] { copyTile(e, op, /*isWhole=*/true); },
      [&] { copyTile(e, op, /*isWhole=*/false); });
}
