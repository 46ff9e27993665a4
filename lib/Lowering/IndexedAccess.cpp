//===- IndexedAccess.cpp - Gathers, scatters and atomics ------------------===//

#include "GlobalAccess.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;
using tile::Update;

/// Calls `visit` with each register's number, address and predicate. Copies of
/// an element all read it, but only one writes.
template <typename Op>
static void forEachElement(Emitter &e, Op op,
                           function_ref<void(size_t, Int, Int)> visit) {
  auto tensor = tile::TensorArgument::of(op.getTensor());
  int64_t bytes = tile::getElementBytes(tensor.declaration.getElementType());
  SmallVector<Extent> extents = e.getExtents(op.getTensor());
  auto strides =
      llvm::map_to_vector(llvm::seq(extents.size()), [&](size_t axis) {
        return e.opaque(e.wrap(e.signature.getStride(tensor.index, axis))) *
               bytes;
      });
  RankedTensorType tile = tile::findTileType(op);
  SmallVector<Int> runs(tile ? countRegisters(tile) : 1, e.truth(true));
  if (tile::isObservable(op))
    runs = e.findOwned(tile);
  for (auto [i, active] : llvm::enumerate(runs)) {
    Int address = e.wrap(e.signature.getPointer(tensor.index));
    if (op.getMask())
      active = active & e.lookup(op.getMask(), i);
    for (auto [axis, value, extent] :
         llvm::enumerate(op.getIndices(), extents)) {
      Int index = e.wrap(e.lookup(value, i)).signExtendTo64();
      active = index.below(extent.size) & active;
      address = address + (index + extent.start) * strides[axis];
    }
    visit(i, address, active);
  }
}

void lowering::emit(Emitter &e, tile::GatherOp op) {
  Type element = getElementTypeOrSelf(op.getType());
  Type stored = getMemoryType(element);
  Value pad = op.getPad() ? e.toMemory(e.lookup(op.getPad(), 0))
                          : e.constant(e.getZeroAttr(stored));
  SmallVector<Value> parts;
  forEachElement(e, op, [&](size_t, Int address, Int active) {
    SmallVector<Value> words = loadGlobal(e, address, active, e.pack(pad));
    parts.push_back(e.fromMemory(e.unpack(words, stored, 1)[0], element));
  });
  e.bind(op, parts);
}

void lowering::emit(Emitter &e, tile::ScatterOp op) {
  forEachElement(e, op, [&](size_t i, Int address, Int active) {
    storeGlobal(e, address, active,
                e.pack(e.toMemory(e.lookup(op.getValue(), i))));
  });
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
  Type word = e.getIntegerType(type.getIntOrFloatBitWidth());
  std::string text = describeAtomic(op, e.target);
  SmallVector<Value> parts;
  forEachElement(e, op, [&](size_t i, Int address, Int active) {
    SmallVector<Value> inputs = {active, address,
                                 e.bitcast(e.lookup(op.getValue(), i), word)};
    if (op.getExpected())
      inputs.push_back(e.lookup(op.getExpected(), i));
    parts.push_back(
        e.bitcast(e.ptx(text, word, inputs, /*hasEffects=*/true)[0], type));
  });
  e.bind(op, parts);
}
