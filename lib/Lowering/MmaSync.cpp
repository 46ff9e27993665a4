//===- MmaSync.cpp - Dots by single warps, with mma.sync ------------------===//
//
// Each warp keeps the rows that wgmma would give it, and so reads all of the
// right operand. ldmatrix knows only 16-bit elements, but the instructions for
// every type take the same bytes in the same lanes.
//
//===----------------------------------------------------------------------===//

#include "Mma.h"
#include "SharedAccess.h"
#include "tilewright/Policy/RegisterBudget.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

namespace {
/// Reads an operand in blocks of 16 rows or columns, by 32 bytes along K.
class BlockReader {
public:
  BlockReader(Emitter &e, const Product &p, bool isLeft, Int depthByte);

  /// A left operand's four words, or two for each 8 of `count` columns.
  SmallVector<Value> read(int64_t outer, int64_t count = 16);

private:
  /// Within the swizzle's period, `step` has no bit in common with a lane's
  /// part before that is swizzled. Most of a constant step becomes an offset.
  Int advance(Int from, Int step) {
    Int within = step % buffer.getAlignment();
    return (from ^ within) + (step - within);
  }

  Emitter &e;
  cta::SmemType buffer;
  bool alongDepth;
  /// Where the line is that this lane gives to the first ldmatrix.
  Int own;
};
} // namespace

BlockReader::BlockReader(Emitter &e, const Product &p, bool isLeft,
                         Int depthByte)
    : e(e), buffer((isLeft ? p.lhs : p.rhs).buffer),
      alongDepth(buffer.getContiguous() == unsigned(isLeft)) {
  // The matrices come in the order in which mma.sync takes its registers.
  Int low = e.lane / 8 % 2, high = e.lane / 16;
  Int outer = isLeft ? p.warp * 16 + low * 8 : high * 8;
  Int depth = (isLeft ? high : low) * 8;
  own = (isLeft ? p.lhs : p.rhs).base +
        getSwizzledOffset(buffer, (alongDepth ? outer : depth) + e.lane % 8,
                          (alongDepth ? depth : outer) * 2);
  Int step = alongDepth ? getSwizzledOffset(buffer, e.i32(0), depthByte)
                        : depthByte / 2 * buffer.getSwizzle();
  own = advance(own, step);
}

SmallVector<Value> BlockReader::read(int64_t outer, int64_t count) {
  int64_t step = alongDepth ? getSwizzledOffset(buffer, outer, 0)
                            : getSwizzledOffset(buffer, 0, outer * 2);
  SmallVector<Type> words(count / 4, e.getI32Type());
  return e.fromStruct(NVVM::LdMatrixOp::create(
      e, LLVM::LLVMStructType::getLiteral(e.getContext(), words),
      e.getSharedPointer(advance(own, e.i32(step))), words.size(),
      alongDepth ? NVVM::MMALayout::row : NVVM::MMALayout::col,
      e.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
      NVVM::LdStMatrixEltType::B16));
}

/// Its operands are four sums, four words of the left, and two of the right.
static std::string describeMma(const Product &p) {
  auto name = [](cta::SmemType buffer) {
    return NVVM::stringifyWGMMATypes(getOperandType(buffer));
  };
  cta::SmemType rhs = p.rhs.buffer;
  return llvm::formatv(
      "mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {{$0, $1, $2, $3}, "
      "{{$4, $5, $6, $7}, {{$8, $9}, {{$0, $1, $2, $3};",
      Target::mmaDepthBytes / rhs.getElementBytes(),
      p.sums[0].getType().isInteger() ? "s32" : "f32",
      name(p.lhs.buffer ? p.lhs.buffer : rhs), name(rhs));
}

/// Adds the products of 32 bytes along K. `left` gives the words for a row.
static void multiplyStep(Emitter &e, Product &p, Int depthByte,
                         function_ref<SmallVector<Value>(int64_t)> left) {
  std::string text = describeMma(p);
  int64_t pass = p.division.down * Target::mmaRows;
  SmallVector<SmallVector<Value>> rows;
  for (int64_t row = 0; row < p.rows; row += pass)
    rows.push_back(left(row));
  BlockReader right(e, p, /*isLeft=*/false, depthByte);
  SmallVector<Value> words;
  for (int64_t column = 0; column < p.columns; column += 8) {
    if (column % 16 == 0)
      words = right.read(column, std::min<int64_t>(p.columns - column, 16));
    for (auto [number, own] : llvm::enumerate(rows)) {
      SmallVector<Value> inputs = own;
      llvm::append_range(inputs, ArrayRef(words).slice(column % 16 / 4, 2));
      SmallVector<int64_t, 4> registers =
          p.getRegisters(int64_t(number) * pass, column);
      auto sums =
          llvm::map_to_vector(registers, [&](int64_t i) { return p.sums[i]; });
      for (auto [i, sum] : llvm::zip(registers, e.update(text, sums, inputs)))
        p.sums[i] = sum;
    }
  }
}

void lowering::emitMmaSync(Emitter &e, Product &p) {
  if (!p.accumulates)
    llvm::fill(p.sums, e.constant(e.getZeroAttr(p.sums[0].getType())));
  auto fromShared = [&](Int k) {
    BlockReader left(e, p, /*isLeft=*/true, k);
    multiplyStep(e, p, k, [&](int64_t row) { return left.read(row); });
  };
  int64_t depth = p.depth * p.rhs.buffer.getElementBytes();
  // Given all the steps at once, ptxas reads so far ahead that it spills.
  bool isPart =
      p.division.shape[!p.division.isSwapped] < p.rhs.buffer.getShape()[1];
  bool widens = e.target.widensFp8 &&
                tile::isFp8(p.rhs.buffer.getTile().getElementType());
  if (p.lhs.buffer &&
      (widens || isPart ||
       !policy::unrollsDot(int64_t(p.sums.size()), e.team.registers))) {
    scf::ForOp loop = e.createLoop(e.i32(0), e.i32(depth),
                                   e.i32(Target::mmaDepthBytes), p.sums);
    OpBuilder::InsertionGuard guard(e);
    e.setInsertionPointToEnd(loop.getBody());
    p.sums = ValueRange(loop.getRegionIterArgs());
    fromShared(e.wrap(loop.getInductionVar()));
    scf::YieldOp::create(e, p.sums);
    p.sums = ValueRange(loop.getResults());
    return;
  }
  for (int64_t k = 0; k < depth; k += Target::mmaDepthBytes) {
    if (p.lhs.buffer)
      fromShared(e.i32(k));
    else
      multiplyStep(e, p, e.i32(k),
                   [&](int64_t row) { return p.getLeftWords(row, k / 2); });
  }
}
