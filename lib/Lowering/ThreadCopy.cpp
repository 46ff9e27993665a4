//===- ThreadCopy.cpp - Filling a buffer where TMA cannot -----------------===//
//
// Threads write the buffer in units of 16 bytes along its lines, and look at
// the tensor's strides at run time to choose how to fetch them:
//
//  - Contiguous along lines: two aligned 16-byte loads, shifted into place.
//  - Contiguous across lines: aligned words, transposed in registers.
//  - Anything else, and units at the tensor's edge: one element at a time.
//
// A thread starts all the loads of a batch before it uses any.
//
//===----------------------------------------------------------------------===//

#include "GlobalAccess.h"
#include "SharedAccess.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

static constexpr int64_t unitBytes = 16, wordBytes = 4;
static constexpr int64_t unitWords = unitBytes / wordBytes;
/// What a producer needs for its loops and addresses.
static constexpr int64_t reservedRegisters = 40;

namespace {
class ThreadCopy {
public:
  ThreadCopy(Emitter &e, cta::CopyOp op);
  void emit();

private:
  /// Starts an item's loads, and returns what finishes it.
  using Start = function_ref<std::function<void()>(Int item, Int exists)>;
  void forEachItem(int64_t count, int64_t registersEach, Start start);

  void copyAlong();
  void copyAcross();
  void copyElements(Int firstUnit, Int gapStart, Int gapEnd, Int endUnit);

  Int getAddress(Int line, Int position) {
    return tile.origin + line.toWidth(64) * across.stride +
           position.toWidth(64) * along.stride;
  }
  static Int isWithin(Int value, Int low, Int high) {
    return value.atLeast(low) & value.less(high);
  }
  void store(Int line, Int unit, ValueRange words, Int predicate);

  Emitter &e;
  cta::CopyOp op;
  cta::SmemType buffer;
  GlobalTile tile;
  GlobalTile::Axis along, across;
  int64_t element, perUnit, units, threads;
  Int thread;
};
} // namespace

ThreadCopy::ThreadCopy(Emitter &e, cta::CopyOp op)
    : e(e), op(op), buffer(op.getBuffer().getType()),
      tile(e, op.getTensor(), op.getOffsets(), buffer.getTile(),
           /*useFacts=*/false),
      along(tile.axes[buffer.getContiguous()]),
      across(tile.axes[1 - buffer.getContiguous()]),
      element(buffer.getElementBytes()), perUnit(unitBytes / element),
      units(buffer.getLineLength() / perUnit),
      threads(e.team.getWarps() * warpSize),
      thread(e.opaque(e.team.warp * warpSize + e.lane)) {}

void ThreadCopy::store(Int line, Int unit, ValueRange words, Int predicate) {
  Int address =
      e.getSharedAddress(e.lookupInt(op.getBuffer()) +
                         getSwizzledOffset(buffer, line, unit * unitBytes));
  SmallVector<Value> operands(words);
  operands.append({predicate, address});
  e.update("@$4 st.shared.v4.b32 [$5], {$0, $1, $2, $3};", {}, operands);
}

void ThreadCopy::forEachItem(int64_t count, int64_t registersEach,
                             Start start) {
  int64_t each = llvm::divideCeilSigned(count, threads);
  int64_t room = std::max<int64_t>(
      (e.team.registers - reservedRegisters) / registersEach, 1);
  int64_t batch =
      llvm::divideCeilSigned(each, llvm::divideCeilSigned(each, room));
  e.loop(thread, e.i32(count), e.i32(batch * threads), [&](Int first) {
    SmallVector<std::function<void()>> finishes;
    for (int64_t i : llvm::seq(batch)) {
      Int item = first + i * threads;
      finishes.push_back(start(item, count % (batch * threads) == 0
                                         ? e.truth(true)
                                         : item.less(count)));
    }
    for (const std::function<void()> &finish : finishes)
      finish();
  });
}

/// The 16 bytes that start `shift` bytes into eight words.
static SmallVector<Value> shiftBytes(Emitter &e, SmallVector<Value> words,
                                     Int shift) {
  for (int64_t step : {2, 1}) {
    Int moves = (shift & (step * wordBytes)).differs(0);
    for (int64_t i : llvm::seq(unitWords + step))
      words[i] = e.select(moves, words[i + step], words[i]);
  }
  return llvm::map_to_vector(llvm::seq(unitWords), [&](int64_t i) {
    return e.purePtx("shf.r.wrap.b32 $0, $1, $2, $3;", e.getI32Type(),
                     {words[i], words[i + 1], shift * 8});
  });
}

void ThreadCopy::copyAlong() {
  // Units from `first` to `end` have an element in the tensor. Those from
  // `wholeFirst` to `wholeEnd` have all in it, and so does the unit after them,
  // which the second load reaches into.
  unsigned axis = op.getOffsets().size() - 2 + buffer.getContiguous();
  Int rest = e.getExtents(op.getTensor())[axis].size -
             e.lookupInt(op.getOffsets()[axis]);
  Int continues = rest.atLeast(buffer.getLineLength() + perUnit);
  Int aligned = ((tile.origin | across.stride) % unitBytes).equals(0);
  Int first = along.low / perUnit;
  Int end = ((along.high + (perUnit - 1)) / perUnit).max(first);
  Int wholeFirst = ((along.low + (perUnit - 1)) / perUnit).min(end);
  Int wholeEnd =
      (along.high / perUnit - e.i32(0).onlyIf(continues | aligned, 1))
          .max(wholeFirst)
          .onlyIf(along.stride.equals(element), wholeFirst);

  SmallVector<Value> zeros(unitWords, e.i32(0));
  forEachItem(
      buffer.getLineCount() * units, 2 * unitWords + 1,
      [&](Int item, Int exists) -> std::function<void()> {
        Int line = item / units, unit = item % units;
        Int address = tile.origin + line.toWidth(64) * across.stride +
                      (unit * unitBytes).toWidth(64);
        Int shift = address.toWidth(32) % unitBytes;
        Int loads = isWithin(unit, wholeFirst, wholeEnd) &
                    isWithin(line, across.low, across.high);
        Int block = address & -unitBytes;
        SmallVector<Value> words = loadGlobal(e, block, loads, zeros);
        llvm::append_range(words, loadGlobal(e, block + unitBytes,
                                             loads & shift.differs(0), zeros));
        return [=] {
          Int isOwn = isWithin(unit, wholeFirst, wholeEnd) | unit.less(first) |
                      unit.atLeast(end);
          store(line, unit, shiftBytes(e, words, shift), isOwn & exists);
        };
      });
  copyElements(first, wholeFirst, wholeEnd, end);
}

/// Copies units from `firstUnit` to `endUnit` of each line, but for the gap.
void ThreadCopy::copyElements(Int firstUnit, Int gapStart, Int gapEnd,
                              Int endUnit) {
  Int gap = gapEnd - gapStart, perLine = endUnit - firstUnit - gap;
  Value zero = e.integer(0, e.getIntegerType(8 * element));
  e.loop(thread, perLine * buffer.getLineCount(), e.i32(threads),
         [&](Int item) {
           Int line = item % buffer.getLineCount();
           Int unit = firstUnit + item / buffer.getLineCount();
           unit = unit + gap.onlyIf(unit.atLeast(gapStart), 0);
           Int start = unit * perUnit, address = getAddress(line, start);
           Int low = along.low - start;
           Int high = (along.high - start)
                          .onlyIf(isWithin(line, across.low, across.high), 0);
           SmallVector<Value> elements;
           for (int64_t i : llvm::seq(perUnit)) {
             elements.push_back(loadGlobal(
                 e, address, low.less(i + 1) & high.atLeast(i + 1), zero)[0]);
             address = e.opaque(address + along.stride);
           }
           store(line, unit, e.pack(elements), e.truth(true));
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
  forEachItem(
      groups * units, perUnit,
      [&](Int item, Int exists) -> std::function<void()> {
        Int line = item / inner % groups * perWord;
        Int unit = item / (inner * groups) * inner + item % inner;
        Int start = unit * perUnit, address = getAddress(line, start);
        Int low = along.low - start;
        Int high = (along.high - start)
                       .onlyIf(isWithin(line, across.low, across.high), 0);
        SmallVector<Value> words;
        for (int64_t i : llvm::seq(perUnit)) {
          words.push_back(loadGlobal(
              e, address, low.less(i + 1) & high.atLeast(i + 1), e.i32(0))[0]);
          address = e.opaque(address + along.stride);
        }
        return [=] {
          SmallVector<Value> elements =
              e.unpack(words, type, perUnit * perWord);
          for (int64_t i : llvm::seq(perWord)) {
            auto own = llvm::map_to_vector(llvm::seq(perUnit), [&](int64_t j) {
              return elements[j * perWord + i];
            });
            store(line + i, unit, e.pack(own), exists);
          }
        };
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

void lowering::emit(Emitter &e, cta::CopyOp op) { ThreadCopy(e, op).emit(); }
