//===- ThreadCopy.cpp - Filling a buffer where TMA cannot -----------------===//
//
// Threads write the buffer in units of 16 bytes along its lines, and look at
// the tensor's strides at run time to choose how to fetch them:
//
//  - Contiguous along lines: three aligned 8-byte loads, shifted into place.
//  - Contiguous across lines: aligned words, transposed in registers.
//  - Anything else, and units at the tensor's edge: one element at a time.
//
// A thread starts all the loads of a batch before it uses any.
//
//===----------------------------------------------------------------------===//

#include "GlobalAccess.h"
#include "SharedAccess.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

static constexpr int64_t unitBytes = Target::unitBytes;
static constexpr int64_t blockBytes = 8, wordBytes = 4;
static constexpr int64_t unitWords = unitBytes / wordBytes;
/// What a producer needs for its loops and addresses, and for those of each
/// copy past a dot's two.
static constexpr int64_t reservedRegisters = 40, registersPerCopy = 12;
static constexpr int64_t prefetchTiles = 3;

namespace {
class ThreadCopy {
public:
  ThreadCopy(Emitter &e, cta::FillOp op);
  void emit();

private:
  /// How many of `count` items to load at once, in even batches.
  int64_t chooseBatch(int64_t count, int64_t registersEach);

  void copyAlong();
  void copyColumn(Int firstLine, int64_t step, Int unit, Int loads, Int stores);
  void prefetchAhead(Int rest);
  void copyAcross();
  void copyElements(Int firstUnit, Int gapStart, Int gapEnd, Int endUnit);

  static Int isWithin(Int value, Int low, Int high) {
    return value.atLeast(low) & value.less(high);
  }
  Int getOffset(Int line, Int unit) {
    return e.lookupInt(op.getBuffer()) +
           getSwizzledOffset(buffer, line, unit * unitBytes);
  }
  void store(Int offset, ValueRange words, Int predicate);
  SmallVector<Value> gather(Int line, Int unit, Type type);

  Emitter &e;
  cta::FillOp op;
  cta::SmemType buffer;
  GlobalTile tile;
  GlobalTile::Axis along, across;
  int64_t element, perUnit, units, threads;
  Int thread;
};
} // namespace

ThreadCopy::ThreadCopy(Emitter &e, cta::FillOp op)
    : e(e), op(op), buffer(op.getBuffer().getType()),
      tile(e, op.getTensor(), op.getOffsets(), buffer.getTile(),
           /*useFacts=*/false),
      along(tile.axes[buffer.getContiguous()]),
      across(tile.axes[1 - buffer.getContiguous()]),
      element(buffer.getElementBytes()), perUnit(unitBytes / element),
      units(buffer.getLineLength() / perUnit),
      threads(e.team.getWarps() * warpSize),
      thread(e.opaque(e.team.warp * warpSize + e.lane)) {}

void ThreadCopy::store(Int offset, ValueRange words, Int predicate) {
  SmallVector<Value> operands(words);
  operands.append({predicate, e.getSharedAddress(offset)});
  e.update("@$4 st.shared.v4.b32 [$5], {$0, $1, $2, $3};", {}, operands);
}

/// Loads a value of `type` at each element of a unit.
SmallVector<Value> ThreadCopy::gather(Int line, Int unit, Type type) {
  Int start = unit * perUnit;
  Int address = tile.origin + line.toWidth(64) * across.stride +
                start.toWidth(64) * along.stride;
  Int low = along.low - start;
  Int high =
      (along.high - start).onlyIf(isWithin(line, across.low, across.high), 0);
  SmallVector<Value> values;
  for (int64_t i : llvm::seq(perUnit)) {
    values.push_back(loadGlobal(e, address,
                                low.less(i + 1) & high.atLeast(i + 1),
                                e.integer(0, type))[0]);
    address = e.opaque(address + along.stride);
  }
  return values;
}

int64_t ThreadCopy::chooseBatch(int64_t count, int64_t registersEach) {
  int64_t copies = e.countFills(e.team.role, cta::Path::Threads);
  int64_t reserved = reservedRegisters +
                     std::clamp<int64_t>(copies - 2, 0, 2) * registersPerCopy;
  int64_t room =
      std::max<int64_t>((e.team.registers - reserved) / registersEach, 1);
  return llvm::divideCeilSigned(count, llvm::divideCeilSigned(count, room));
}

/// The 16 bytes that start `shift` bytes into six words.
static SmallVector<Value> shiftBytes(Emitter &e, ArrayRef<Value> words,
                                     Int shift) {
  Int skips = shift.atLeast(wordBytes), bits = shift * 8;
  auto from = llvm::map_to_vector(llvm::seq(unitWords + 1), [&](int64_t i) {
    return e.select(skips, words[i + 1], words[i]);
  });
  return llvm::map_to_vector(llvm::seq(unitWords), [&](int64_t i) {
    return e.purePtx("shf.r.wrap.b32 $0, $1, $2, $3;", e.getI32Type(),
                     {from[i], from[i + 1], bits});
  });
}

/// Copies one unit of every `step`-th line. With `loads` false, it writes
/// zeros.
void ThreadCopy::copyColumn(Int firstLine, int64_t step, Int unit, Int loads,
                            Int stores) {
  int64_t lines = buffer.getLineCount();
  // Such steps keep the misalignment, and the place in the swizzle's pattern.
  bool isRegular = step % 8 == 0;
  int64_t batch = chooseBatch(llvm::divideCeilSigned(lines, step),
                              unitWords + (isRegular ? 2 : 4));
  Int low = across.low, high = across.high.onlyIf(loads, 0);
  SmallVector<Value> zeros(blockBytes / wordBytes, e.i32(0));
  e.loop(firstLine, e.i32(lines), e.i32(batch * step), [&](Int first) {
    Int address = tile.origin + first.toWidth(64) * across.stride +
                  (unit * unitBytes).toWidth(64);
    Int block, shift;
    SmallVector<std::pair<SmallVector<Value>, Int>> fetched;
    for (int64_t i : llvm::seq(batch)) {
      if (i == 0 || !isRegular) {
        Int own = address + across.stride * (i * step);
        block = own & -blockBytes;
        shift = own.toWidth(32) % blockBytes;
      } else {
        block = e.opaque(block + across.stride * step);
      }
      Int inside = isWithin(first + i * step, low, high);
      SmallVector<Value> words;
      for (int64_t offset = 0; offset <= unitBytes; offset += blockBytes)
        llvm::append_range(
            words,
            loadGlobal(e, block + offset,
                       offset < unitBytes ? inside : inside & shift.differs(0),
                       zeros));
      fetched.emplace_back(words, shift);
    }
    Int start = getOffset(first, unit);
    for (auto [i, data] : llvm::enumerate(fetched)) {
      int64_t distance = int64_t(i) * step;
      store(isRegular ? start + distance * buffer.getSwizzle()
                      : getOffset(first + distance, unit),
            shiftBytes(e, data.first, data.second),
            lines % (batch * step) == 0
                ? stores
                : stores & (first + distance).less(lines));
    }
  });
}

/// Loads wait far less once their lines are in L2, and a loop over K goes on
/// along the same lines.
void ThreadCopy::prefetchAhead(Int rest) {
  int64_t ahead = prefetchTiles * buffer.getLineLength();
  e.when(rest.atLeast(ahead + 1) & along.stride.equals(element) &
             along.low.equals(0),
         [&] {
           e.loop(thread + across.low, across.high, e.i32(threads),
                  [&](Int line) {
                    e.update("prefetch.global.L2 [$0];", {},
                             tile.origin + line.toWidth(64) * across.stride +
                                 ahead * element);
                  });
         });
}

void ThreadCopy::copyAlong() {
  // Units from `first` to `end` have an element in the tensor. Those from
  // `wholeFirst` to `wholeEnd` have all in it, and so does the unit after them,
  // which the last load reaches into.
  unsigned axis = op.getOffsets().size() - 2 + buffer.getContiguous();
  Int rest = e.getExtents(op.getTensor())[axis].size -
             e.lookupInt(op.getOffsets()[axis]);
  Int continues = rest.atLeast(buffer.getLineLength() + perUnit);
  Int aligned = ((tile.origin | across.stride) % blockBytes).equals(0);
  Int first = along.low / perUnit;
  Int end = ((along.high + (perUnit - 1)) / perUnit).max(first);
  Int wholeFirst = ((along.low + (perUnit - 1)) / perUnit).min(end);
  Int wholeEnd =
      (along.high / perUnit - e.i32(0).onlyIf(continues | aligned, 1))
          .max(wholeFirst)
          .onlyIf(along.stride.equals(element), wholeFirst);

  prefetchAhead(rest);
  int64_t sideBySide = std::gcd(units, threads);
  e.loop(thread % sideBySide, e.i32(units), e.i32(sideBySide), [&](Int unit) {
    Int isWhole = isWithin(unit, wholeFirst, wholeEnd);
    copyColumn(thread / sideBySide, threads / sideBySide, unit, isWhole,
               isWhole | unit.less(first) | unit.atLeast(end));
  });
  copyElements(first, wholeFirst, wholeEnd, end);
}

/// Copies units from `firstUnit` to `endUnit` of each line, but for the gap.
void ThreadCopy::copyElements(Int firstUnit, Int gapStart, Int gapEnd,
                              Int endUnit) {
  Int gap = gapEnd - gapStart, perLine = endUnit - firstUnit - gap;
  e.loop(thread, perLine * buffer.getLineCount(), e.i32(threads),
         [&](Int item) {
           Int line = item % buffer.getLineCount();
           Int unit = firstUnit + item / buffer.getLineCount();
           unit = unit + gap.onlyIf(unit.atLeast(gapStart), 0);
           store(getOffset(line, unit),
                 e.pack(gather(line, unit, e.getIntegerType(8 * element))),
                 e.truth(true));
         });
}

void ThreadCopy::copyAcross() {
  // An item is one unit of as many lines as a word has elements. Neighbouring
  // lanes take a few units of neighbouring lines, which fills sectors of global
  // memory and spreads the stores over the banks.
  int64_t perWord = wordBytes / element,
          groups = buffer.getLineCount() / perWord;
  int64_t inner = units % 4 == 0 ? 4 : 1;
  Type type = e.getIntegerType(8 * element);
  int64_t count = groups * units;
  int64_t batch = chooseBatch(llvm::divideCeilSigned(count, threads), perUnit);
  e.loop(thread, e.i32(count), e.i32(batch * threads), [&](Int first) {
    auto locate = [&](int64_t i) {
      Int item = first + i * threads;
      return std::pair(item / inner % groups * perWord,
                       item / (inner * groups) * inner + item % inner);
    };
    SmallVector<SmallVector<Value>> fetched;
    for (auto [line, unit] : llvm::map_range(llvm::seq(batch), locate))
      fetched.push_back(gather(line, unit, e.getI32Type()));
    for (int64_t i : llvm::seq(batch)) {
      auto [line, unit] = locate(i);
      SmallVector<Value> elements =
          e.unpack(fetched[i], type, perUnit * perWord);
      for (int64_t own : llvm::seq(perWord)) {
        SmallVector<Value> gathered;
        for (int64_t j : llvm::seq(perUnit))
          gathered.push_back(elements[j * perWord + own]);
        store(getOffset(line + own, unit), e.pack(gathered), unit.less(units));
      }
    }
  });
}

void ThreadCopy::emit() {
  Int inWords = across.stride.equals(element) &
                ((tile.origin | along.stride) % wordBytes).equals(0) &
                ((across.low | across.high) % (wordBytes / element)).equals(0);
  e.when(
      inWords & along.stride.differs(element), [&] { copyAcross(); },
      [&] { copyAlong(); });
}

void lowering::fillByThreads(Emitter &e, cta::FillOp op) {
  ThreadCopy(e, op).emit();
}
