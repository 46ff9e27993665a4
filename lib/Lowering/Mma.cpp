//===- Mma.cpp - Dots on the tensor cores, by wgmma -----------------------===//

#include "Emitter.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// The distance in bytes from a buffer's start to a corner of an instruction's
/// operand. Such corners are where the swizzle moves nothing.
static int64_t getCornerOffset(cta::SmemType buffer, int64_t row,
                               int64_t column) {
  auto [line, along] = buffer.getContiguous() == 1 ? std::pair(row, column)
                                                   : std::pair(column, row);
  int64_t byte = along * buffer.getElementBytes(), width = buffer.getSwizzle();
  return byte / width * buffer.getPanelBytes() + line * width + byte % width;
}

/// wgmma's description of the buffer at `offset`. It counts in 16 bytes.
static Int getDescriptor(Emitter &e, cta::SmemType buffer, Int offset,
                         bool alongDepth) {
  uint64_t width = buffer.getSwizzle();
  uint64_t leading = alongDepth ? 16 : buffer.getPanelBytes(),
           stride = 8 * width;
  // Without a swizzle, the two distances trade places.
  if (width == 16)
    std::swap(leading, stride);
  uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
  uint64_t fields = mode << 62 | stride / 16 << 32 | leading / 16 << 16;
  return ((e.getSharedAddress(offset) & 0x3FFFF) >> 4).toWidth(64) |
         int64_t(fields);
}

static NVVM::WGMMATypes getOperandType(cta::SmemType buffer) {
  using NVVM::WGMMATypes;
  Type type = buffer.getTile().getElementType();
  if (tile::isFp8(type))
    return isa<Float8E4M3FNType>(type) ? WGMMATypes::e4m3 : WGMMATypes::e5m2;
  return type.isInteger() ? WGMMATypes::s8
         : type.isF16()   ? WGMMATypes::f16
         : type.isBF16()  ? WGMMATypes::bf16
                          : WGMMATypes::tf32;
}

/// The most of `columns` that one instruction takes.
static int64_t chooseWidth(Emitter &e, int64_t columns, bool isInteger) {
  columns = std::min(columns, e.target.mmaColumns);
  return isInteger && columns > 24 ? columns / 16 * 16 : columns;
}

namespace {
/// The part of the accumulator that one instruction works on.
struct Fragment {
  int64_t row, column, width;
  SmallVector<int64_t> registers;
  Value sums;
};
} // namespace

static SmallVector<Fragment> cutAccumulator(Emitter &e, RankedTensorType type) {
  const Layout &layout = cta::getLayout(type);
  int64_t pass = layout.count(Digit::Warp) / warpsPerGroup * e.target.mmaRows;
  SmallVector<Fragment> fragments;
  for (int64_t row = 0; row < type.getDimSize(0); row += pass)
    for (int64_t column = 0; column < type.getDimSize(1);) {
      int64_t width = chooseWidth(e, type.getDimSize(1) - column,
                                  type.getElementType().isInteger());
      Fragment &fragment =
          fragments.emplace_back(Fragment{row, column, width, {}, {}});
      for (int64_t end = column + width; column < end; column += 8)
        for (int64_t i : llvm::seq(4))
          fragment.registers.push_back(
              layout.getRegisterAt({row + i / 2 * 8, column + i % 2}));
    }
  return fragments;
}

/// Describes one instruction's part of a buffer, by the position of its corner.
static auto describeParts(Emitter &e, cta::SmemType buffer, Int offset,
                          unsigned depthAxis) {
  Int whole =
      getDescriptor(e, buffer, offset, buffer.getContiguous() == depthAxis);
  return [=](int64_t row, int64_t column) {
    return whole + getCornerOffset(buffer, row, column) / 16;
  };
}

static void issueFromShared(Emitter &e, cta::MmaOp op,
                            MutableArrayRef<Fragment> fragments) {
  auto lhs = cast<cta::SmemType>(op.getLhs().getType());
  cta::SmemType rhs = op.getRhs().getType();
  Int ownRows =
      e.team.warp / warpsPerGroup * getCornerOffset(lhs, e.target.mmaRows, 0);
  auto left = describeParts(e, lhs, e.lookupInt(op.getLhs()) + ownRows, 1);
  auto right = describeParts(e, rhs, e.lookupInt(op.getRhs()), 0);
  int64_t depth = e.target.mmaDepthBytes / lhs.getElementBytes();

  using NVVM::MMALayout;
  NVVM::WgmmaFenceAlignedOp::create(e);
  for (int64_t k = 0; k < lhs.getShape()[1]; k += depth)
    for (Fragment &f : fragments) {
      Int a = left(f.row, k), b = right(k, f.column);
      f.sums = NVVM::WgmmaMmaAsyncOp::create(
          e, f.sums.getType(), f.sums, a, b,
          e.getAttr<NVVM::MMAShapeAttr>(e.target.mmaRows, f.width, depth),
          getOperandType(lhs), getOperandType(rhs),
          op.getType().getElementType().isInteger() ? NVVM::WGMMATypes::s32
                                                    : NVVM::WGMMATypes::f32,
          k == 0 && !op.getAcc() ? NVVM::WGMMAScaleOut::zero
                                 : NVVM::WGMMAScaleOut::one,
          NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
          lhs.getContiguous() == 1 ? MMALayout::row : MMALayout::col,
          rhs.getContiguous() == 0 ? MMALayout::col : MMALayout::row,
          NVVM::MMAIntOverflowAttr());
    }
}

/// NVVM has no op for this form. Its left operand is four words, which hold the
/// same pairs as 16 columns of an accumulator do.
static void issueFromRegisters(Emitter &e, cta::MmaOp op,
                               MutableArrayRef<Fragment> fragments) {
  constexpr int64_t depth = 16;
  const Layout &layout = cta::getLayout(op.getLhs().getType());
  cta::SmemType rhs = op.getRhs().getType();
  auto right = describeParts(e, rhs, e.lookupInt(op.getRhs()), 0);
  // Every word has to be ready before the fence.
  SmallVector<Value> words = e.update("", e.pack(e.lookup(op.getLhs())));
  auto listOperands = [](int64_t from, int64_t count) {
    return llvm::join(
        llvm::map_range(llvm::seq(from, from + count),
                        [](int64_t i) { return "$" + std::to_string(i); }),
        ", ");
  };

  NVVM::WgmmaFenceAlignedOp::create(e);
  for (int64_t k = 0; k < rhs.getShape()[0]; k += depth)
    for (Fragment &f : fragments) {
      SmallVector<Value> inputs;
      for (int64_t i : llvm::seq(4))
        inputs.push_back(
            words[layout.getRegisterAt({f.row + i % 2 * 8, k + i / 2 * 8}) /
                  2]);
      inputs.append({right(k, f.column), e.truth(k != 0 || op.getAcc())});
      int64_t sums = f.width / 2;
      std::string text = llvm::formatv(
          "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {{{2}}, {{{3}}, "
          "{4}, 1, 1, {5};",
          f.width, NVVM::stringifyWGMMATypes(getOperandType(rhs)),
          listOperands(0, sums), listOperands(sums, 4),
          listOperands(sums + 4, 2), rhs.getContiguous());
      f.sums = e.toStruct(e.update(text, e.fromStruct(f.sums), inputs));
    }
}

void lowering::emit(Emitter &e, cta::MmaOp op) {
  Type sum = op.getType().getElementType();
  SmallVector<Value> parts =
      op.getAcc() ? e.lookup(op.getAcc())
                  : SmallVector<Value>(
                        cta::getLayout(op.getType()).count(Digit::Register),
                        LLVM::UndefOp::create(e, sum));
  SmallVector<Fragment> fragments = cutAccumulator(e, op.getType());
  for (Fragment &fragment : fragments)
    fragment.sums = e.toStruct(llvm::map_to_vector(
        fragment.registers, [&](int64_t i) { return parts[i]; }));

  if (tile::isTile(op.getLhs().getType()))
    issueFromRegisters(e, op, fragments);
  else
    issueFromShared(e, op, fragments);
  NVVM::WgmmaGroupSyncAlignedOp::create(e);

  for (Fragment &fragment : fragments)
    for (auto [i, value] :
         llvm::zip(fragment.registers, e.fromStruct(fragment.sums)))
      parts[i] = value;
  e.bind(op, parts);
}

void lowering::emit(Emitter &e, cta::MmaWaitOp op) {
  // NVVM's own wait takes no values, so LLVM could move their readers above it.
  SmallVector<Value> sums;
  for (Value input : op.getInputs())
    llvm::append_range(sums, e.lookup(input));
  SmallVector<Value> settled = e.update(
      "wgmma.wait_group.sync.aligned " + std::to_string(op.getPending()) + ";",
      sums);
  ArrayRef<Value> rest = settled;
  for (Value result : op.getResults()) {
    size_t count = cta::getLayout(result.getType()).count(Digit::Register);
    e.bind(result, rest.take_front(count));
    rest = rest.drop_front(count);
  }
}

void lowering::emit(Emitter &e, cta::PinOp op) {
  e.bind(op, e.update("", e.lookup(op.getInput())));
}
