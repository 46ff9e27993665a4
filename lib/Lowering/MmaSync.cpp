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

namespace {
/// The words of an operand. If it is split, `high` and `low` add up to what is
/// finite of it, as far as the tensor cores see them.
struct Words {
  Words() = default;
  Words(Emitter &e, SmallVector<Value> words, cta::Precision precision);

  SmallVector<Value> whole, high, low;
};
} // namespace

Words::Words(Emitter &e, SmallVector<Value> words, cta::Precision precision)
    : whole(std::move(words)) {
  constexpr int64_t step = 1 << 13;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (precision == cta::Precision::AsIs)
    return;
  auto toFloat = [&](Value bits) { return e.bitcast(bits, e.getF32Type()); };
  auto toBits = [&](Value x) { return e.wrap(e.bitcast(x, e.getI32Type())); };
  for (Value &word : whole) {
    Int bits = e.wrap(word);
    Value x = toFloat(bits);
    Value isFinite =
        LLVM::FCmpOp::create(e, LLVM::FCmpPredicate::olt,
                             LLVM::FAbsOp::create(e, x), e.f32(infinity));
    // A sum keeps a NaN one, when it loses its low bits.
    word = toBits(LLVM::FAddOp::create(e, x, e.f32(0)));
    if (precision == cta::Precision::Round) {
      word = (bits + (step / 2 - 1) + (bits / step & 1)).onlyIf(isFinite, word);
      continue;
    }
    Int finite = bits.onlyIf(isFinite, 0);
    high.push_back(finite);
    low.push_back(toBits(
        LLVM::FSubOp::create(e, toFloat(finite), toFloat(finite & -step))));
  }
}

/// Adds to four `sums` the product of `left` and of 8 columns of `right`, whose
/// words start at `first`.
static SmallVector<Value> multiplyBlock(Emitter &e, const Product &p,
                                        ArrayRef<Value> sums, const Words &left,
                                        const Words &right, size_t first) {
  auto multiply = [&](ArrayRef<Value> to, SmallVector<Value> a,
                      ArrayRef<Value> b) {
    llvm::append_range(a, b.slice(first, 2));
    return e.update(describeMma(p), to, a);
  };
  if (p.precision != cta::Precision::Split)
    return multiply(sums, left.whole, right.whole);
  // The tensor cores cut a sum short, always towards zero. So the small terms
  // go first, and the running sum stays outside.
  SmallVector<Value> terms(sums.size(), e.f32(0));
  terms = multiply(terms, left.low, right.high);
  terms = multiply(terms, left.high, right.low);
  terms = multiply(terms, left.whole, right.whole);
  for (auto [term, sum] : llvm::zip(terms, sums))
    term = LLVM::FAddOp::create(e, sum, term);
  return terms;
}

/// Adds the products of 32 bytes along K. `left` gives the words for a row.
static void multiplyStep(Emitter &e, Product &p, Int depthByte,
                         function_ref<SmallVector<Value>(int64_t)> left) {
  int64_t pass = p.division.down * Target::mmaRows;
  SmallVector<Words, 2> rows;
  for (int64_t row = 0; row < p.rows; row += pass)
    rows.emplace_back(e, left(row), p.precision);
  BlockReader right(e, p, /*isLeft=*/false, depthByte);
  Words words;
  for (int64_t column = 0; column < p.columns; column += 8) {
    if (column % 16 == 0)
      words = Words(
          e, right.read(column, std::min<int64_t>(p.columns - column, 16)),
          p.precision);
    for (auto [number, own] : llvm::enumerate(rows)) {
      SmallVector<int64_t, 4> registers =
          p.getRegisters(int64_t(number) * pass, column);
      auto sums =
          llvm::map_to_vector(registers, [&](int64_t i) { return p.sums[i]; });
      for (auto [i, sum] :
           llvm::zip(registers,
                     multiplyBlock(e, p, sums, own, words, column % 16 / 4)))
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
      (widens || isPart || p.precision == cta::Precision::Split ||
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
