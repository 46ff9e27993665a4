//===- TmaFill.cpp - Fill a slot by TMA -----------------------------------===//

#include "TensorMap.h"
#include "tilewright/Policy/Defaults.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// The tile's corner in TMA's 32 bits. A tile that misses the tensor moves to
/// just before it, which is outside the stand-in map of an empty tensor too.
static SmallVector<Int> getLoadCorner(Emitter &e, TensorMap &tensor,
                                      cta::SmemType buffer) {
  auto margin =
      int64_t(llvm::alignTo(*llvm::max_element(buffer.getShape()), 16));
  SmallVector<Int> corner;
  for (auto [at, size] : llvm::zip(tensor.origin, tensor.sizes)) {
    Int reach = (size + margin).onlyIf(size.differs(0), 0);
    corner.push_back(
        at.toWidth(32).onlyIf((at + margin).below(reach), -margin));
  }
  return corner;
}

namespace {
/// The blocks that fetch a tile together.
struct Sharers {
  int64_t count = 1;
  /// This block's number among them, and the bit of each one's rank.
  Int number, mask;
};
} // namespace

static Sharers findSharers(Emitter &e, ArrayRef<int64_t> axes) {
  Sharers sharers = {1, e.i32(0), Int()};
  if (axes.empty())
    return sharers;
  Int rank = e.getRank(), lowest = rank;
  int64_t pattern = 1, weight = 1;
  for (size_t axis : llvm::reverse(llvm::seq(e.schedule.cluster.size()))) {
    int64_t blocks = e.schedule.cluster[axis];
    if (llvm::is_contained(axes, axis)) {
      Int own = rank / weight % blocks;
      sharers.number = own * sharers.count + sharers.number;
      sharers.count *= blocks;
      lowest = lowest - own * weight;
      for (int64_t i = 1; i < blocks; ++i)
        pattern |= pattern << weight;
    }
    weight *= blocks;
  }
  sharers.mask = (e.i32(pattern) << lowest).toWidth(16);
  return sharers;
}

/// Whether `pad` can serve this fill, and should.
static bool avoidsPadding(Emitter &e, cta::FillOp op, cta::RingOp ring,
                          cta::TmaBox box) {
  constexpr size_t mostMaps = 12;
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  auto fillsInLoop = [&](Operation *user) {
    return isa<cta::AcquireOp>(user) && loop->isAncestor(user);
  };
  return loop && !loop->hasAttr(cta::attr::backwards) &&
         box.lines == op.getBuffer().getType().getLineCount() &&
         !op.getTensor().getDefiningOp<tile::ViewOp>() &&
         e.signature.getTensorMaps().size() < mostMaps &&
         policy::avoidsPadding(op, box) &&
         llvm::count_if(ring->getUsers(), fillsInLoop) == 1;
}

/// Global memory that holds enough zeros for any box. Blocks start at different
/// places, or they would all queue at one slice of L2.
static Value getZeros(Emitter &e) {
  constexpr int64_t starts = 32, spacing = 2048;
  constexpr StringLiteral name = "_zeros";
  Operation *module =
      SymbolTable::getNearestSymbolTable(e.getBlock()->getParentOp());
  auto zeros = cast_if_present<LLVM::GlobalOp>(
      SymbolTable::lookupSymbolIn(module, name));
  if (!zeros) {
    auto top = OpBuilder::atBlockBegin(&module->getRegion(0).front());
    zeros = LLVM::GlobalOp::create(
        top, e.getLoc(),
        LLVM::LLVMArrayType::get(e.getI8Type(),
                                 starts * spacing + Target::tmaBoxExtent * 128),
        /*isConstant=*/false, LLVM::Linkage::Internal, name,
        e.getAttr<LLVM::ZeroAttr>(), /*alignment=*/128,
        unsigned(NVVM::NVVMMemorySpace::Global));
  }
  Value base = LLVM::AddressOfOp::create(e, zeros);
  Int block = e.opaque(e.wrap(NVVM::BlockIdXOp::create(e, e.getI32Type())));
  return LLVM::GEPOp::create(e, base.getType(), e.getI8Type(), base,
                             ValueRange(block % starts * spacing));
}

/// Makes `bytes` zero at each of `places`. Once the ring has gone round within
/// the loop they still are, and only the barrier has to be told.
static void pad(Emitter &e, cta::FillOp op, cta::RingOp ring, ValueRange places,
                Int bytes) {
  auto loop = cast<scf::ForOp>(op->getParentOp());
  auto wide = [&](Value value) { return e.lookupInt(value).signExtendTo64(); };
  Value barrier = getFullBarrier(e, op.getBuffer());
  // With a huge step the product could wrap round.
  Int lap = wide(loop.getStep()) * ring.getDepthAttr().getInt();
  Int isFirstLap =
      (wide(loop.getInductionVar()) - wide(loop.getLowerBound())).below(lap) |
      wide(loop.getStep()).atLeast(INT32_MAX);
  e.when(
      isFirstLap,
      [&] {
        for (Value place : places)
          NVVM::CpAsyncBulkGlobalToSharedClusterOp::create(
              e, place, getZeros(e), barrier, bytes, Value(), Value());
      },
      [&] {
        e.update("mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [$0], $1;",
                 {}, {e.toAddress(barrier), bytes * int64_t(places.size())});
      });
}

void lowering::fillByTma(Emitter &e, cta::FillOp op) {
  cta::SmemType buffer = op.getBuffer().getType();
  Sharers sharers = findSharers(e, op.getMulticast());
  cta::TmaBox box = cta::getTmaBox(buffer, sharers.count);
  TensorMap tensor(e, op.getTensor(), op.getOffsets(), buffer, box.length,
                   box.lines,
                   op.getBuffer().getDefiningOp<cta::BufferOp>().getRounded()
                       ? Signature::Elements::Rounded
                       : Signature::Elements::Moved);
  int64_t share = buffer.getLineCount() / sharers.count;
  Type remote = e.getType<LLVM::LLVMPointerType>(
      unsigned(NVVM::NVVMMemorySpace::SharedCluster));

  SmallVector<Int> corner = getLoadCorner(e, tensor, buffer);
  Value barrier = getFullBarrier(e, op.getBuffer());
  // Boxes start where the swizzle's pattern does, so it moves nothing.
  auto locate = [&](int64_t along, Int line) -> Value {
    Int offset = e.lookupInt(op.getBuffer()) + line * buffer.getSwizzle() +
                 along / box.length *
                     (buffer.isVector() ? box.length * buffer.getElementBytes()
                                        : buffer.getPanelBytes());
    // A block's own address serves in its cluster. A cast would go through 64
    // bits.
    return LLVM::IntToPtrOp::create(e, remote, e.getSharedAddress(offset));
  };
  auto copyBoxes = [&](Value map) {
    for (int64_t along = 0; along < buffer.getLineLength(); along += box.length)
      for (int64_t own = 0; own < share; own += box.lines) {
        Int line = sharers.number * share + own;
        SmallVector<Value> coordinates(corner.begin(), corner.end());
        coordinates[0] = corner[0] + along;
        if (!buffer.isVector())
          coordinates[1] = corner[1] + line;
        NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
            e, locate(along, line), map, coordinates, barrier, ValueRange(),
            sharers.mask, Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false,
            NVVM::CTAGroupKindAttr(), Value());
      }
  };
  e.inLeader([&] {
    // By the time a ring has gone round, the copies of the lap before are done.
    cta::RingOp ring =
        cta::getRing(op.getBuffer().getDefiningOp<cta::BufferOp>().getSlot());
    Value map = tensor.getForLoads(op, ring.getDepthAttr().getInt());
    if (!avoidsPadding(e, op, ring, box))
      return copyBoxes(map);
    Int size = tensor.sizes[1].toWidth(32), rest = size % box.lines;
    auto copyEdge = [&] {
      copyBoxes(tensor.getForRemainder());
      // A producer has no registers to keep this rare path's values in.
      Int left = e.opaque(size) % box.lines;
      SmallVector<Value> places;
      for (int64_t at = 0; at < buffer.getLineLength(); at += box.length)
        places.push_back(locate(at, left));
      pad(e, op, ring, places, (e.i32(box.lines) - left) * buffer.getSwizzle());
    };
    e.when((rest - 1).below(box.lines - policy::fewPaddedLines) &
               corner[1].equals(size - rest),
           copyEdge, [&] { copyBoxes(map); });
  });
}
