//===- IndexedAccess.cpp - Gathers, scatters and atomics ------------------===//

#include "GlobalAccess.h"
#include "LaneTrade.h"
#include "SharedAccess.h"
#include "tilewright/Analysis/Indices.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;
using tile::Update;

namespace {
/// The instructions of one access. Each takes one element, or a run of them.
class Runs {
public:
  /// No run has more than `limit` elements.
  Runs(Emitter &e, Operation *op, int64_t limit = INT64_MAX);

  /// Has lanes trade `parts` until their runs are as long as the indices allow.
  void lengthen(SmallVector<Value> &parts);
  /// Copies of an element all read it, but only one writes.
  void forEach(RunVisitor visit);

  int64_t getWidth() const {
    return run.length == 1 ? 1 : std::gcd(run.length, layout.getRun(run.axis));
  }

private:
  Emitter &e;
  Access access;
  IndexRun run;
  /// That of the indices, and that of the elements, which trades change.
  Layout given, layout;
};
} // namespace

Runs::Runs(Emitter &e, Operation *op, int64_t limit)
    : e(e), access(*Access::of(op)), run(IndexRun::of(access)) {
  run.length = std::min(run.length, limit);
  if (RankedTensorType tile = tile::findTileType(op))
    given = layout = cta::getLayout(tile);
}

void Runs::lengthen(SmallVector<Value> &parts) {
  while (getWidth() < run.length) {
    std::optional<LaneTrade> trade = LaneTrade::find(layout, run.axis);
    if (!trade || trade->getResult().getRun(run.axis) > run.length ||
        !llvm::isPowerOf2_64(layout.getRun(run.axis)))
      return;
    parts = trade->emit(e, parts);
    layout = trade->getResult();
    // Another lane may have loaded what this one now overwrites.
    e.syncWarp();
  }
}

void Runs::forEach(RunVisitor visit) {
  Operation *op = access.getOperation();
  unsigned tensor = access.getTensor().index;
  int64_t bytes = tile::getElementBytes(access.getType().getElementType());
  int64_t width = getWidth();
  int contiguous = width > 1 ? access.getFacts().getContiguous() : -1;
  if (width > 1)
    e.signature.relyOn(tensor, Signature::Reliance::WholeRows);
  SmallVector<Extent> extents = e.getExtents(access.getAddress());
  auto strides =
      llvm::map_to_vector(llvm::seq<int>(extents.size()), [&](int axis) {
        return axis == contiguous
                   ? e.i64(bytes)
                   : e.opaque(e.wrap(e.signature.getStride(tensor, axis))) *
                         bytes;
      });
  RankedTensorType tile = tile::findTileType(op);
  SmallVector<Position> positions = layout.getRegisterPositions();
  SmallVector<Int> owned(positions.size(), e.truth(true));
  if (tile::isObservable(op))
    owned = e.findOwned(tile ? cta::withLayout(tile, layout) : tile);
  // A trade keeps each thread in its rows, and moves it along them.
  Int moved = e.i32(0);
  if (layout != given)
    moved = e.getThreadPosition(layout, run.axis, e.lane, e.team.warp) -
            e.getThreadPosition(given, run.axis, e.lane, e.team.warp);

  for (auto [position, active] : llvm::zip(positions, owned)) {
    // The indices of a whole row follow from those of its first register.
    Position first = position;
    int64_t along = width > 1 ? std::exchange(first[run.axis], 0) : 0;
    if (along % width != 0)
      continue;
    int64_t source = given.getRegisterAt(first);
    Int address = e.wrap(e.signature.getPointer(tensor));
    if (Value mask = getMask(op))
      active = active & e.lookup(mask, source);
    for (auto [axis, value, extent] :
         llvm::enumerate(access.getOffsets(), extents)) {
      Int index = e.wrap(e.lookup(value, source));
      if (int(axis) == contiguous)
        index = index + (moved + along)
                            .signExtendTo64()
                            .toWidth(index.getType().getIntOrFloatBitWidth());
      index = index.signExtendTo64();
      active = index.below(extent.size) & active;
      address = address + (index + extent.start) * strides[axis];
    }
    SmallVector<int64_t> registers = {layout.getRegisterAt(position)};
    for (int64_t i = 1; i < width; ++i) {
      first[run.axis] = along + i;
      registers.push_back(layout.getRegisterAt(first));
    }
    visit(registers, address, active);
  }
}

void lowering::emit(Emitter &e, tile::GatherOp op) {
  if (llvm::any_of(op->getUsers(), llvm::IsaPred<cta::FetchOp>))
    return;
  e.bind(op, loadRuns(e, op.getType(), op.getPad(),
                      [&](RunVisitor load) { Runs(e, op).forEach(load); }));
}

void lowering::emit(Emitter &e, cta::FetchOp op) {
  cta::SmemType buffer = op.getBuffer().getType();
  const Layout &layout = cta::getLayout(op.getRows().getType());
  SmallVector<Position> positions = layout.getRegisterPositions();
  SmallVector<Int> owned = e.findOwned(op.getRows().getType());
  unsigned along = buffer.getContiguous(), across = 1 - along;
  Int line = e.getThreadPosition(layout, across, e.lane, e.team.warp),
      start = e.getThreadPosition(layout, along, e.lane, e.team.warp);
  Int base = e.getSharedAddress(e.lookupInt(op.getBuffer()));
  auto copy = [&](ArrayRef<int64_t> registers, Int address, Int active) {
    const Position &at = positions[registers[0]];
    // A step of 8 lines keeps the place in the swizzle's pattern.
    int64_t rest = at[across] % cta::patternLines;
    Int offset =
        getSwizzledOffset(buffer, line + rest,
                          (start + at[along]) * buffer.getElementBytes()) +
        (at[across] - rest) * buffer.getSwizzle();
    // Outside the tensor, nothing is known of the address's alignment.
    e.update("@$0 cp.async.cg.shared.global.L2::128B [$1], [$2], 16, $3;", {},
             {owned[registers[0]], base + offset, address & -16,
              e.i32(16).onlyIf(active, 0)});
  };
  Runs(e, op.getRows().getDefiningOp()).forEach(copy);
}

/// Calls `write` with the words, address and predicate of each run.
static void writeRuns(Emitter &e, Operation *op, int64_t limit,
                      function_ref<void(ValueRange, Int, Int)> write) {
  SmallVector<Value> parts = e.lookup(Access::of(op)->getValue());
  for (Value &part : parts)
    part = e.toMemory(part);
  Runs runs(e, op, limit);
  runs.lengthen(parts);
  runs.forEach([&](ArrayRef<int64_t> registers, Int address, Int active) {
    write(e.pack(llvm::map_to_vector(registers,
                                     [&](int64_t i) { return parts[i]; })),
          address, active);
  });
}

void lowering::emit(Emitter &e, tile::ScatterOp op) {
  writeRuns(e, op, INT64_MAX, [&](ValueRange words, Int address, Int active) {
    storeGlobal(e, address, active, words);
  });
}

/// Adds floats, and gives nothing back.
static void emitSums(Emitter &e, tile::AtomicOp op) {
  Type element = getElementTypeOrSelf(op.getType());
  auto add = [&](ValueRange words, Int address, Int active) {
    std::string type = element.isF32()   ? "f32"
                       : element.isF16() ? "f16"
                                         : "bf16";
    if (!element.isF32() && words[0].getType().getIntOrFloatBitWidth() == 32)
      type += "x2";
    std::string values = listOperands(2, words.size());
    if (words.size() > 1) {
      type = llvm::formatv("v{0}.{1}", words.size(), type).str();
      values = "{" + values + "}";
    }
    SmallVector<Value> inputs = {active, address};
    llvm::append_range(inputs, words);
    e.update(llvm::formatv("@$0 red.relaxed.gpu.global.add{0}.{1} [$1], {2};",
                           element.isF32() ? "" : ".noftz", type, values)
                 .str(),
             {}, inputs);
  };
  writeRuns(e, op,
            e.target.hasHopperExtras ? INT64_MAX
            : element.isF16()        ? 2
                                     : 1,
            add);
}

/// In the text, $0 is the old value. The predicate, the address, the value and
/// any expected value follow.
static std::string describeAtomic(tile::AtomicOp op, const Target &target) {
  Type type = getRegisterType(op.getType());
  unsigned bits = type.getIntOrFloatBitWidth();
  Update kind = op.getKind();
  bool isOrdering = kind == Update::Max || kind == Update::Min;
  std::string name = stringifyUpdate(kind).take_front(4).str();
  std::string suffix = (kind == Update::Add && type.isInteger() ? "u"
                        : isOrdering && type.isInteger()        ? "s"
                        : kind != Update::Add && !isOrdering    ? "b"
                        : type.isBF16()                         ? "bf"
                                                                : "f") +
                       std::to_string(bits);
  std::string start = llvm::formatv("mov.b{0} $0, 0;\n\t", bits);

  // Where there is no instruction, swap the result in until none intervenes.
  std::string step;
  if (isOrdering && !type.isInteger())
    step = llvm::formatv("{0}.NaN.{1} best, $0, $3;", name, suffix);
  else if (kind == Update::Add && type.isBF16() && !target.hasHopperExtras)
    step = "mov.b16 best, 0x3F80;\n\tfma.rn.bf16 best, best, $0, $3;";
  if (!step.empty())
    return start + llvm::formatv(R"({{
	.reg .pred done;
	.reg .b{0} best, seen;
	@!$1 bra DONE;
	ld.relaxed.gpu.global.b{0} $0, [$2];
AGAIN:
	{1}
	setp.eq.b{0} done, best, $0;
	@done bra DONE;
	atom.relaxed.gpu.global.cas.b{0} seen, [$2], $0, best;
	setp.eq.b{0} done, seen, $0;
	mov.b{0} $0, seen;
	@!done bra AGAIN;
DONE:
	})",
                                 bits, step)
                       .str();
  bool givesNothing =
      op->use_empty() && kind != Update::Exchange && kind != Update::Cas;
  return start +
         llvm::formatv("@$1 {0}.relaxed.gpu.global.{1}{2}.{3} {4}[$2], {5};",
                       givesNothing ? "red" : "atom", name,
                       bits == 16 ? ".noftz" : "", suffix,
                       givesNothing ? "" : "$0, ",
                       kind == Update::Cas ? "$4, $3" : "$3")
             .str();
}

void lowering::emit(Emitter &e, tile::AtomicOp op) {
  Type type = getRegisterType(op.getType());
  if (op.getKind() == Update::Add && op->use_empty() && !type.isInteger() &&
      (e.target.hasHopperExtras || !type.isBF16()))
    return emitSums(e, op);
  Type word = e.getIntegerType(type.getIntOrFloatBitWidth());
  std::string text = describeAtomic(op, e.target);
  SmallVector<Value> parts;
  Runs(e, op, /*limit=*/1)
      .forEach([&](ArrayRef<int64_t> registers, Int address, Int active) {
        int64_t i = registers[0];
        SmallVector<Value> inputs = {
            active, address, e.bitcast(e.lookup(op.getValue(), i), word)};
        if (op.getExpected())
          inputs.push_back(e.lookup(op.getExpected(), i));
        parts.push_back(
            e.bitcast(e.ptx(text, word, inputs, /*hasEffects=*/true)[0], type));
      });
  e.bind(op, parts);
}
