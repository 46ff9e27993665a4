//===- GlobalAccess.cpp - Bounds-safe access to global memory -------------===//
//
// Accesses are predicated instructions rather than branches, so that a thread
// has many in flight.
//
//===----------------------------------------------------------------------===//

#include "GlobalAccess.h"

#include "LaneTrade.h"
#include "tilewright/Analysis/Access.h"
#include "tilewright/Analysis/Offsets.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

GlobalTile::GlobalTile(Emitter &e, Value address, ValueRange offsets,
                       RankedTensorType tile, bool useFacts, bool mayHoist) {
  auto tensor = tile::TensorArgument::of(address);
  int64_t bytes = tile::getElementBytes(tile.getElementType());
  size_t leading = offsets.size() - tile.getRank();
  origin = e.wrap(e.signature.getPointer(tensor.index));
  Int inside = e.truth(true);
  SmallVector<Extent> extents = e.getExtents(address);
  for (auto [axis, value] : llvm::enumerate(offsets)) {
    Int offset = e.lookupInt(value), size = extents[axis].size;
    Int stride = e.i64(bytes);
    if (useFacts && int(axis) == tensor.getFacts().getContiguous()) {
      e.signature.relyOn(tensor.index, Signature::Reliance::Contiguous);
    } else {
      Int elements = e.wrap(e.signature.getStride(tensor.index, axis));
      stride = (mayHoist ? elements : e.opaque(elements)) * bytes;
    }
    origin = origin + (offset + extents[axis].start) * stride;
    if (axis < leading) {
      inside = offset.below(size) & inside;
      continue;
    }
    // Clamping first keeps any offset from overflowing.
    int64_t extent = tile.getDimSize(axis - leading);
    Int start = offset.max(-extent).min(size);
    Int low =
        isNonNegative(value) ? e.i32(0) : (e.i64(0) - start).max(0).toWidth(32);
    axes.push_back({stride, low, (size - start).min(extent).toWidth(32)});
  }
  axes[0].high = axes[0].high.onlyIf(inside, 0);
}

Int lowering::isWhollyInside(Emitter &e, Value address, ValueRange offsets,
                             RankedTensorType tile) {
  SmallVector<int64_t> shape(offsets.size() - tile.getRank(), 1);
  llvm::append_range(shape, tile.getShape());
  Int inside = e.truth(true);
  for (auto [offset, extent, size] :
       llvm::zip(offsets, e.getExtents(address), shape))
    inside =
        e.lookupInt(offset).below((extent.size - (size - 1)).max(0)) & inside;
  return inside;
}

/// The type and operands of an access, such as `.v2.b32` and `{$0, $1}`.
static std::pair<std::string, std::string> describe(ValueRange words) {
  std::string type =
      words.size() > 1 ? ".v" + std::to_string(words.size()) : "";
  type += ".b" + std::to_string(words[0].getType().getIntOrFloatBitWidth());
  return {type, "{" + listOperands(0, words.size()) + "}"};
}

/// PTX has no 8-bit registers.
static SmallVector<Value> widenBytes(lowering::Builder &b, ValueRange words) {
  if (words[0].getType().isInteger(8))
    return {b.wrap(words[0]).toWidth(16)};
  return llvm::to_vector(words);
}

SmallVector<Value> lowering::loadGlobal(Builder &b, Int address, Int predicate,
                                        ValueRange words) {
  auto [type, operands] = describe(words);
  SmallVector<Value> loaded =
      b.update(llvm::formatv("@${0} ld.global{1} {2}, [${3}];", words.size(),
                             type, operands, words.size() + 1)
                   .str(),
               widenBytes(b, words), {predicate, address});
  loaded[0] =
      b.wrap(loaded[0]).toWidth(words[0].getType().getIntOrFloatBitWidth());
  return loaded;
}

void lowering::storeGlobal(Builder &b, Int address, Int predicate,
                           ValueRange words) {
  auto [type, operands] = describe(words);
  SmallVector<Value> inputs = widenBytes(b, words);
  inputs.append({predicate, address});
  b.update(llvm::formatv("@${0} st.global{1} [${2}], {3};", words.size(), type,
                         words.size() + 1, operands)
               .str(),
           {}, inputs);
}

/// How many of a `run` of neighbours along `axis` one instruction can take.
/// They have to be aligned, and all inside the tensor or all outside.
static int64_t chooseWidth(Emitter &e, const Access &access, unsigned axis,
                           int64_t run) {
  tile::FactsAttr facts = access.getFacts();
  RankedTensorType type = access.getType();
  if (!facts.getAligned() || !facts.getWholeRows())
    return 1;
  int64_t width = tile::getUnitElements(type.getElementType());
  width = std::gcd(width, std::gcd(run, type.getDimSize(axis)));
  while (!isMultipleOf(access.getOffsets()[facts.getContiguous()], width))
    width /= 2;
  if (width > 1)
    e.signature.relyOn(access.getTensor().index,
                       Signature::Reliance::WholeRows);
  return width;
}

static GlobalTile locate(Emitter &e, const Access &access) {
  return {e, access.getAddress(), access.getOffsets(), access.getType(),
          /*useFacts=*/true};
}

static void forEachRun(Emitter &e, const Access &access, const Layout &layout,
                       GlobalTile tile, RunVisitor visit) {
  // From here on, the tile is seen from this thread's first element.
  for (auto [i, axis] : llvm::enumerate(tile.axes)) {
    Int own = e.getThreadPosition(layout, i, e.lane, e.team.warp);
    tile.origin = tile.origin + own.toWidth(64) * axis.stride;
    axis.high = axis.high - own;
    axis.low = matchPattern(axis.low, m_Zero()) ? Int() : axis.low - own;
  }

  std::optional<unsigned> contiguous = access.getContiguousAxis();
  unsigned along = contiguous.value_or(0);
  int64_t width =
      contiguous ? chooseWidth(e, access, along, layout.getRun(along)) : 1;
  // Each address follows from the one before. There are few distinct steps, but
  // many distinct distances, which ptxas would hoist and keep in registers.
  Position previous(tile.axes.size());
  Int running = tile.origin;
  for (Position position : layout.getRegisterPositions()) {
    if (position[along] % width != 0)
      continue;
    for (unsigned i : llvm::seq(layout.getRank()))
      if (i != contiguous && position[i] != previous[i])
        running = e.opaque(running +
                           tile.axes[i].stride * (position[i] - previous[i]));
    previous = position;
    Int address = contiguous
                      ? running + tile.axes[along].stride * position[along]
                      : running;
    Int inside = e.truth(true);
    for (auto [at, axis] : llvm::zip(position, tile.axes)) {
      inside = axis.high.atLeast(at + 1) & inside;
      if (axis.low)
        inside = axis.low.less(at + 1) & inside;
    }
    SmallVector<int64_t> registers;
    for (int64_t i = 0; i < width; ++i, ++position[along])
      registers.push_back(layout.getRegisterAt(position));
    visit(registers, address, inside);
  }
}

SmallVector<Value> lowering::loadRuns(Emitter &e, Type type, Value pad,
                                      function_ref<void(RunVisitor)> forEach) {
  Type element = getElementTypeOrSelf(type), stored = getMemoryType(element);
  Value filler =
      pad ? e.toMemory(e.lookup(pad, 0)) : e.constant(e.getZeroAttr(stored));
  SmallVector<Value> parts(countRegisters(type));
  forEach([&](ArrayRef<int64_t> registers, Int address, Int active) {
    SmallVector<Value> words =
        loadGlobal(e, address, active,
                   e.pack(SmallVector<Value>(registers.size(), filler)));
    for (auto [i, value] :
         llvm::zip(registers, e.unpack(words, stored, registers.size())))
      parts[i] = e.fromMemory(value, element);
  });
  return parts;
}

void lowering::emit(Emitter &e, tile::LoadOp op) {
  e.bind(op, loadRuns(e, op.getType(), op.getPad(), [&](RunVisitor load) {
           forEachRun(e, op, cta::getLayout(op.getType()), locate(e, op), load);
         }));
}

/// A store to part of a sector takes longer than one to all of it, so lanes
/// trade `parts` until they write whole ones. Returns the layout that results.
static Layout fillSectors(Emitter &e, const Access &store,
                          SmallVector<Value> &parts) {
  Layout layout = cta::getLayout(store.getType());
  std::optional<unsigned> axis = store.getContiguousAxis();
  int64_t bytes = tile::getElementBytes(store.getType().getElementType());
  while (std::optional<LaneTrade> trade =
             axis ? LaneTrade::find(layout, *axis) : std::nullopt) {
    int64_t run = trade->getResult().getRun(*axis);
    if (trade->getSpan() * bytes >= Target::sectorBytes ||
        chooseWidth(e, store, *axis, run) != run)
      break;
    parts = trade->emit(e, parts);
    layout = trade->getResult();
    // Another lane may have loaded what this one now overwrites.
    e.syncWarp();
  }
  return layout;
}

void lowering::emit(Emitter &e, tile::StoreOp op) {
  SmallVector<Value> parts = e.lookup(op.getValue());
  for (Value &part : parts)
    part = e.toMemory(part);
  auto store = [&](ArrayRef<int64_t> registers, Int address, Int inside) {
    storeGlobal(e, address, inside,
                e.pack(llvm::map_to_vector(
                    registers, [&](int64_t i) { return parts[i]; })));
  };
  // The branch also keeps ptxas from interleaving the chunks of an epilogue,
  // for which there are no registers.
  GlobalTile tile = locate(e, op);
  Int touches = e.truth(true);
  for (GlobalTile::Axis axis : tile.axes)
    touches = axis.low.less(axis.high) & touches;
  e.when(touches,
         [&] { forEachRun(e, op, fillSectors(e, op, parts), tile, store); });
}

void lowering::emit(Emitter &e, tile::LoadScalarOp op) {
  GlobalTile tile(e, op.getAddress(), op.getOffsets(), Access(op).getType(),
                  /*useFacts=*/false);
  Type stored = getMemoryType(op.getType());
  SmallVector<Value> words =
      loadGlobal(e, tile.origin, tile.axes[0].low.less(tile.axes[0].high),
                 e.pack(e.constant(e.getZeroAttr(stored))));
  e.bind(op, e.fromMemory(e.unpack(words, stored, 1)[0], op.getType()));
}

/// A view becomes its start in the whole tensor, and its size.
void lowering::emit(Emitter &e, tile::ViewOp op) {
  Extent outer = e.getExtents(op.getTensor())[op.getAxis()];
  Int start = e.lookupInt(op.getStart()), inside = start.below(outer.size);
  Int size = e.lookupInt(op.getSize()).max(0).min(outer.size - start);
  e.bind(op, {start.onlyIf(inside, 0) + outer.start, size.onlyIf(inside, 0)});
}

void lowering::emit(Emitter &e, tile::DimOp op) {
  e.bind(op, e.getExtents(op.getTensor())[op.getAxis()].size);
}
