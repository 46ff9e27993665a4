//===- Wgmma.cpp - Dots by whole warpgroups, with wgmma -------------------===//

#include "Mma.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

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

namespace {
/// The part of the accumulator that one instruction works on.
struct Fragment {
  int64_t row, column, width;
  SmallVector<int64_t> registers;
  Value sums;
};
} // namespace

static SmallVector<Fragment> cutAccumulator(Emitter &e, const Product &p) {
  int64_t pass = p.division.down * Target::mmaRows;
  SmallVector<Fragment> fragments;
  for (int64_t row = 0; row < p.rows; row += pass)
    for (int64_t column = 0; column < p.columns;) {
      int64_t width = Target::getMmaWidth(p.columns - column,
                                          p.sums[0].getType().isInteger());
      Fragment &fragment =
          fragments.emplace_back(Fragment{row, column, width, {}, {}});
      for (int64_t end = column + width; column < end; column += 8)
        fragment.registers.append(p.getRegisters(row, column));
      fragment.sums = e.toStruct(llvm::map_to_vector(
          fragment.registers, [&](int64_t i) { return p.sums[i]; }));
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

static void issueFromShared(Emitter &e, const Product &p,
                            MutableArrayRef<Fragment> fragments) {
  cta::SmemType lhs = p.lhs.buffer, rhs = p.rhs.buffer;
  Int ownRows =
      p.warp / warpsPerGroup * getCornerOffset(lhs, Target::mmaRows, 0);
  auto left = describeParts(e, lhs, p.lhs.base + ownRows, 1);
  auto right = describeParts(e, rhs, p.rhs.base, 0);
  int64_t depth = Target::mmaDepthBytes / lhs.getElementBytes();

  using NVVM::MMALayout;
  NVVM::WgmmaFenceAlignedOp::create(e);
  for (int64_t k = 0; k < p.depth; k += depth)
    for (Fragment &f : fragments) {
      Int a = left(f.row, k), b = right(k, f.column);
      f.sums = NVVM::WgmmaMmaAsyncOp::create(
          e, f.sums.getType(), f.sums, a, b,
          e.getAttr<NVVM::MMAShapeAttr>(Target::mmaRows, f.width, depth),
          getOperandType(lhs), getOperandType(rhs),
          p.sums[0].getType().isInteger() ? NVVM::WGMMATypes::s32
                                          : NVVM::WGMMATypes::f32,
          k == 0 && !p.accumulates ? NVVM::WGMMAScaleOut::zero
                                   : NVVM::WGMMAScaleOut::one,
          NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
          lhs.getContiguous() == 1 ? MMALayout::row : MMALayout::col,
          rhs.getContiguous() == 0 ? MMALayout::col : MMALayout::row,
          NVVM::MMAIntOverflowAttr());
    }
}

/// NVVM has no op for this form.
static void issueFromRegisters(Emitter &e, const Product &p,
                               MutableArrayRef<Fragment> fragments) {
  constexpr int64_t depth = 16;
  cta::SmemType rhs = p.rhs.buffer;
  auto right = describeParts(e, rhs, p.rhs.base, 0);

  NVVM::WgmmaFenceAlignedOp::create(e);
  for (int64_t k = 0; k < p.depth; k += depth)
    for (Fragment &f : fragments) {
      SmallVector<Value> inputs = p.getLeftWords(f.row, k);
      inputs.append({right(k, f.column), e.truth(k != 0 || p.accumulates)});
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

void lowering::emitWgmma(Emitter &e, Product &product) {
  SmallVector<Fragment> fragments = cutAccumulator(e, product);
  (product.lhs.buffer ? issueFromShared : issueFromRegisters)(e, product,
                                                              fragments);
  NVVM::WgmmaGroupSyncAlignedOp::create(e);
  for (Fragment &fragment : fragments)
    for (auto [i, value] :
         llvm::zip(fragment.registers, e.fromStruct(fragment.sums)))
      product.sums[i] = value;
}
