//===- SharedAccess.cpp - Between registers and shared buffers ------------===//
//
// 16-bit tiles in the accumulator's arrangement move as 8x8 matrices, four to
// an instruction. Anything else moves in runs of up to 16 bytes.
//
//===----------------------------------------------------------------------===//

#include "SharedAccess.h"

#include "Banks.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// The same arithmetic serves constants and generated code.
template <typename T>
static T swizzle(cta::SmemType buffer, T line, T byte) {
  int64_t width = buffer.getSwizzle();
  T plain = byte / width * buffer.getPanelBytes() + line * width + byte % width;
  return plain ^ (((plain >> 7) & (width / 16 - 1)) << 4);
}

Int lowering::getSwizzledOffset(cta::SmemType buffer, Int line, Int byte) {
  return swizzle(buffer, line, byte);
}

int64_t lowering::getSwizzledOffset(cta::SmemType buffer, int64_t line,
                                    int64_t byte) {
  return swizzle(buffer, line, byte);
}

namespace {
/// The part of a position that differs between threads, and all its values.
struct ThreadPart {
  Int value;
  SmallVector<int64_t> possible = {0};

  void add(Int digit, int64_t size, int64_t weight) {
    value = digit * weight + value;
    for (int64_t known : SmallVector<int64_t>(possible))
      for (int64_t i = 1; i < size; ++i)
        possible.push_back(known + i * weight);
  }
};

/// One instruction's worth of registers. A matrix instruction has two for each
/// of its matrices.
struct Transfer {
  SmallVector<int64_t> registers;
  Position position;
  Value pointer;
  /// Null if all threads' elements are within the tile.
  Int inside;
};

enum class Move { Read, Write, WriteBesideMma };

/// Plans the instructions that move a tile to or from part of a buffer.
class TransferPlan {
public:
  TransferPlan(Emitter &e, cta::SmemType buffer, Int base, const Layout &layout,
               ArrayRef<int64_t> shape, Move move,
               ArrayRef<int64_t> offsets = {}, ArrayRef<int64_t> steps = {},
               Int rank = {});

  SmallVector<Value> read(Type element);
  /// Turns the words of each transfer from the registers' order to the one in
  /// which this lane moves them, or back.
  void applySkews(MutableArrayRef<SmallVector<Value>> words);

  SmallVector<Transfer> transfers;
  std::optional<NVVM::MMALayout> matrices;

private:
  std::optional<unsigned> findPairAxis();
  void planMatrices(unsigned pairAxis);
  void planRuns();
  void planSkews(int64_t width);
  void addDigits(Digit::Owner owner, Int number);
  bool isCarryFree(int64_t line, int64_t byte);
  Value getPointer(const Position &position);

  Emitter &e;
  cta::SmemType buffer;
  Int base;
  /// The block of the cluster that has the buffer, or null for this one.
  Int rank;
  Move move;
  const Layout &layout;
  Position shape, offsets, steps;
  SmallVector<ThreadPart, 2> threads;
  Int threadOffset;
  SmallVector<Skew, 3> skews;
};
} // namespace

TransferPlan::TransferPlan(Emitter &e, cta::SmemType buffer, Int base,
                           const Layout &layout, ArrayRef<int64_t> shape,
                           Move move, ArrayRef<int64_t> offsets,
                           ArrayRef<int64_t> steps, Int rank)
    : e(e), buffer(buffer), base(base), rank(rank), move(move), layout(layout),
      shape(shape), offsets(offsets), steps(steps), threads(2, {e.i32(0)}) {
  this->offsets.resize(shape.size(), 0);
  this->steps.resize(shape.size(), 1);
  addDigits(Digit::Warp, e.team.warp);
  bool hasMatrices = move == Move::Read ? !rank : e.target.hasHopperExtras;
  if (std::optional<unsigned> pairAxis =
          hasMatrices ? findPairAxis() : std::nullopt)
    planMatrices(*pairAxis);
  else
    planRuns();
}

void TransferPlan::addDigits(Digit::Owner owner, Int number) {
  for (unsigned axis : llvm::seq(layout.getRank())) {
    int64_t weight = steps[axis];
    for (Digit digit : layout.getDigits(axis)) {
      if (digit.owner == owner)
        threads[axis].add(number / digit.stride % digit.size, digit.size,
                          weight);
      weight *= digit.size;
    }
  }
}

/// Whether a register's part of a position shares no bit with any thread's,
/// within one period of the swizzle.
bool TransferPlan::isCarryFree(int64_t line, int64_t byte) {
  unsigned along = buffer.getContiguous();
  return llvm::none_of(threads[1 - along].possible,
                       [&](int64_t own) { return own & line & 7; }) &&
         llvm::none_of(threads[along].possible, [&](int64_t own) {
           return (own * buffer.getElementBytes()) & byte &
                  (buffer.getSwizzle() - 1);
         });
}

Value TransferPlan::getPointer(const Position &position) {
  auto place = [&](unsigned axis) {
    return offsets[axis] + position[axis] * steps[axis];
  };
  int64_t element = buffer.getElementBytes();
  if (buffer.isVector()) {
    bool isMatrix = shape.size() == 2;
    Int own = isMatrix ? threads[0].value * shape[1] + threads[1].value
                       : threads[0].value;
    return e.getSharedPointer(
        base + own * element +
        (isMatrix ? place(0) * shape[1] + place(1) : place(0)) * element);
  }
  unsigned along = buffer.getContiguous(), across = 1 - along;
  int64_t line = place(across), byte = place(along) * element;
  Int ownLine = threads[across].value;
  if (!threadOffset) {
    threadOffset = swizzle(buffer, ownLine, threads[along].value * element);
    for (Skew skew : skews)
      threadOffset =
          threadOffset ^
          e.i32(skew.flips).onlyIf((e.lane & skew.lane).differs(0), 0);
  }

  // With no carries, all registers use a few addresses with constant offsets.
  int64_t period = buffer.getAlignment();
  if (isCarryFree(line, byte)) {
    int64_t fixed = swizzle(buffer, line, byte);
    return e.getSharedPointer(base + (threadOffset ^ (fixed % period)) +
                              (fixed - fixed % period));
  }
  return e.getSharedPointer(
      base +
      swizzle(buffer, ownLine + line, threads[along].value * element + byte));
}

/// The axis along which a thread holds pairs, if each warp holds 8x8 matrices.
std::optional<unsigned> TransferPlan::findPairAxis() {
  if (buffer.isVector() || buffer.getElementBytes() != 2)
    return std::nullopt;
  for (unsigned axis : {0, 1})
    if (steps[axis] != 1 || offsets[axis] % 8 != 0 ||
        layout.getCapacity(axis) != shape[axis])
      return std::nullopt;
  auto startsWith = [&](unsigned axis, ArrayRef<Digit> digits) {
    return layout.getDigits(axis).take_front(digits.size()) == digits;
  };
  for (unsigned axis : {0, 1})
    if (startsWith(axis, {{Digit::Register, 2}, {Digit::Lane, 4, 1}}) &&
        startsWith(1 - axis, {{Digit::Lane, 8, 4}}))
      return axis;
  return std::nullopt;
}

void TransferPlan::planMatrices(unsigned pairAxis) {
  matrices = pairAxis == buffer.getContiguous() ? NVVM::MMALayout::row
                                                : NVVM::MMALayout::col;
  // Each lane gives the address of one line of one matrix. The matrices of an
  // instruction differ in up to two binary digits of the register.
  threads[1 - buffer.getContiguous()].add(e.lane % 8, 8, 1);
  SmallVector<std::pair<unsigned, int64_t>, 2> bits;
  for (unsigned axis : {1 - pairAxis, pairAxis}) {
    int64_t weight = 1;
    for (Digit digit : layout.getDigits(axis)) {
      for (int64_t part = 1; digit.owner == Digit::Register && weight > 1 &&
                             digit.size % (2 * part) == 0 && bits.size() < 2;
           part *= 2) {
        threads[axis].add(e.lane / (8 << bits.size()) % 2, 2, weight * part);
        bits.emplace_back(axis, weight * part);
      }
      weight *= digit.size;
    }
  }
  bits.insert(bits.begin(), {pairAxis, 1});

  for (const Position &first : layout.getRegisterPositions()) {
    if (llvm::any_of(bits, [&](auto bit) {
          int64_t weight = bit.second;
          return first[bit.first] / weight % 2 != 0;
        }))
      continue;
    Transfer &transfer = transfers.emplace_back();
    transfer.pointer = getPointer(first);
    for (unsigned number : llvm::seq(1U << bits.size())) {
      Position position = first;
      for (auto [i, bit] : llvm::enumerate(bits))
        position[bit.first] += (number >> i & 1) * bit.second;
      transfer.registers.push_back(layout.getRegisterAt(position));
    }
  }
}

void TransferPlan::planRuns() {
  addDigits(Digit::Lane, e.lane);
  unsigned along =
      buffer.isVector() ? shape.size() - 1 : buffer.getContiguous();
  int64_t width =
      steps[along] == 1 ? Target::unitBytes / buffer.getElementBytes() : 1;
  for (int64_t multiple : {layout.getRun(along), shape[along], offsets[along]})
    width = std::gcd(width, multiple);
  planSkews(width);

  for (Position position : layout.getRegisterPositions()) {
    if (position[along] % width != 0)
      continue;
    Transfer &transfer = transfers.emplace_back();
    transfer.position = position;
    transfer.pointer = getPointer(position);
    for (auto [at, size, step, thread] :
         llvm::zip(position, shape, steps, threads))
      if (int64_t room = (size - at) * step;
          *llvm::max_element(thread.possible) >= room)
        transfer.inside = thread.value.less(room) &
                          (transfer.inside ? transfer.inside : e.truth(true));
    for (int64_t i = 0; i < width; ++i, ++position[along])
      transfer.registers.push_back(layout.getRegisterAt(position));
  }
}

/// `width` elements move at once.
void TransferPlan::planSkews(int64_t width) {
  int64_t element = buffer.getElementBytes();
  // Selects between parts of words would cost more than they save.
  if (buffer.isVector() || width * element < 4)
    return;
  unsigned along = buffer.getContiguous(), across = 1 - along;
  for (unsigned axis : {0, 1})
    if (steps[axis] != 1 || layout.getCapacity(axis) != shape[axis])
      return;
  if (offsets[across] % 8 != 0 ||
      !llvm::all_of(layout.getRegisterPositions(), [&](const Position &at) {
        return isCarryFree(offsets[across] + at[across],
                           (offsets[along] + at[along]) * element);
      }))
    return;
  auto locate = [&](unsigned axis, int64_t lane) {
    int64_t position = 0, weight = 1;
    for (Digit digit : layout.getDigits(axis)) {
      if (digit.owner == Digit::Lane)
        position += lane / digit.stride % digit.size * weight;
      weight *= digit.size;
    }
    return position;
  };
  SmallVector<Skew, 4> possible;
  for (int64_t line = 1;
       line < cta::patternLines && layout.getRun(across) % (2 * line) == 0;
       line *= 2)
    possible.push_back({across, line, swizzle<int64_t>(buffer, line, 0)});
  // These selects cost more than the conflicts, unless an MMA wants the banks.
  int64_t weight = 1;
  for (Digit digit : layout.getDigits(along)) {
    for (int64_t part = 1;
         move == Move::WriteBesideMma && digit.owner == Digit::Register &&
         digit.size % (2 * part) == 0;
         part *= 2)
      if (int64_t bit = weight * part; bit >= width &&
                                       llvm::isPowerOf2_64(bit) &&
                                       bit * element < buffer.getSwizzle() &&
                                       offsets[along] % (2 * bit) == 0)
        possible.push_back({along, bit, bit * element});
    weight *= digit.size;
  }
  skews = chooseSkews(width * element, possible, [&](int64_t lane) {
    return swizzle(buffer, locate(across, lane), locate(along, lane) * element);
  });
}

void TransferPlan::applySkews(MutableArrayRef<SmallVector<Value>> words) {
  if (skews.empty())
    return;
  std::map<Position, size_t> numbers;
  for (auto [i, transfer] : llvm::enumerate(transfers))
    numbers[transfer.position] = i;
  for (Skew skew : skews) {
    Int swaps = (e.lane & skew.lane).differs(0);
    for (const auto &[position, i] : numbers) {
      Position partner = position;
      partner[skew.axis] |= skew.bit;
      if (partner == position)
        continue;
      for (auto [a, b] : llvm::zip(words[i], words[numbers[partner]]))
        std::tie(a, b) =
            std::pair{e.select(swaps, b, a), e.select(swaps, a, b)};
    }
  }
}

static NVVM::LdStMatrixShapeAttr getMatrixShape(Emitter &e) {
  return e.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8);
}

void lowering::writeShared(Emitter &e, cta::SmemType buffer, Int base,
                           RankedTensorType tile, ArrayRef<Value> parts,
                           ArrayRef<int64_t> offsets, bool isBesideMma) {
  TransferPlan plan(e, buffer, base, cta::getLayout(tile), tile.getShape(),
                    isBesideMma ? Move::WriteBesideMma : Move::Write, offsets);
  SmallVector<SmallVector<Value>> packed;
  for (const Transfer &transfer : plan.transfers)
    packed.push_back(e.pack(llvm::map_to_vector(
        transfer.registers, [&](int64_t i) { return e.toMemory(parts[i]); })));
  plan.applySkews(packed);
  for (size_t i : llvm::seq(packed.size())) {
    const Transfer &transfer = plan.transfers[i];
    ArrayRef<Value> words = packed[i];
    auto store = [&] {
      LLVM::StoreOp::create(e, e.toVector(words), transfer.pointer,
                            transfer.registers.size() *
                                buffer.getElementBytes());
    };
    if (plan.matrices)
      NVVM::StMatrixOp::create(e, transfer.pointer, words, *plan.matrices,
                               getMatrixShape(e), NVVM::LdStMatrixEltType::B16);
    else if (transfer.inside)
      e.when(transfer.inside, store);
    else
      store();
  }
}

void lowering::emit(Emitter &e, cta::WriteOp op) {
  writeShared(e, op.getBuffer().getType(), e.lookupInt(op.getBuffer()),
              op.getValue().getType(), e.lookup(op.getValue()),
              op.getOffsets());
}

SmallVector<Value> TransferPlan::read(Type element) {
  Type stored = getMemoryType(element);
  SmallVector<SmallVector<Value>> fetched;
  for (const Transfer &transfer : transfers) {
    size_t count = transfer.registers.size();
    SmallVector<Value> like =
        e.pack(SmallVector<Value>(count, e.constant(e.getZeroAttr(stored))));
    SmallVector<Value> &words = fetched.emplace_back();
    if (matrices) {
      Type type = (like.size() == 1 ? like[0] : e.toStruct(like)).getType();
      words = e.fromStruct(NVVM::LdMatrixOp::create(
          e, type, transfer.pointer, like.size(), *matrices, getMatrixShape(e),
          NVVM::LdStMatrixEltType::B16));
    } else {
      // Padding may hold anything, as long as it is read from the buffer.
      Value pointer = transfer.inside
                          ? e.select(transfer.inside, transfer.pointer,
                                     e.getSharedPointer(base))
                          : transfer.pointer;
      if (rank)
        pointer = e.getRemotePointer(pointer, rank);
      words = e.fromVector(
          LLVM::LoadOp::create(e, e.toVector(like).getType(), pointer,
                               count * buffer.getElementBytes()));
    }
  }
  applySkews(fetched);
  SmallVector<Value> parts(layout.count(Digit::Register));
  for (auto [transfer, words] : llvm::zip(transfers, fetched))
    for (auto [i, value] :
         llvm::zip(transfer.registers,
                   e.unpack(words, stored, transfer.registers.size())))
      parts[i] = e.fromMemory(value, element);
  return parts;
}

SmallVector<Value> lowering::readRemote(Emitter &e, cta::SmemType buffer,
                                        Int base, RankedTensorType tile,
                                        Int rank) {
  return TransferPlan(e, buffer, base, cta::getLayout(tile), tile.getShape(),
                      Move::Read, {}, {}, rank)
      .read(tile.getElementType());
}

static void read(Emitter &e, TypedValue<cta::SmemType> buffer,
                 TypedValue<RankedTensorType> result, ArrayRef<int64_t> offsets,
                 ArrayRef<int64_t> steps) {
  RankedTensorType tile = result.getType();
  TransferPlan plan(e, buffer.getType(), e.lookupInt(buffer),
                    cta::getLayout(tile), tile.getShape(), Move::Read, offsets,
                    steps);
  e.bind(result, plan.read(tile.getElementType()));
}

/// A read of the same elements just before `op`, with only arithmetic between.
static cta::ReadOp findTwin(cta::ReadOp op) {
  constexpr int reach = 32;
  Operation *other = op->getPrevNode();
  for (int i = 0; other && i < reach; ++i, other = other->getPrevNode()) {
    auto read = dyn_cast<cta::ReadOp>(other);
    if (!read && (other->getNumRegions() != 0 || !isMemoryEffectFree(other)))
      break;
    if (read && read.getBuffer() == op.getBuffer() &&
        read.getType() == op.getType() &&
        read.getOffsets() == op.getOffsets() &&
        read.getSteps() == op.getSteps())
      return read;
  }
  return {};
}

void lowering::emit(Emitter &e, cta::ReadOp op) {
  // Fields that are cut from one word have to be seen to share it.
  if (cta::ReadOp twin = findTwin(op))
    return e.bind(op, e.lookup(twin));
  read(e, op.getBuffer(), op.getResult(), op.getOffsets(), op.getSteps());
}

void lowering::emit(Emitter &e, cta::ConvertOp op) {
  if (!op.getHasMet())
    e.syncTeam();
  writeShared(e, op.getBuffer().getType(), e.lookupInt(op.getBuffer()),
              op.getSource().getType(), e.lookup(op.getSource()));
  e.syncTeam();
  read(e, op.getBuffer(), op.getResult(), op.getOffsets(), op.getSteps());
}
