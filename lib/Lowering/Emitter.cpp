//===- Emitter.cpp - From a block's program to one thread's ---------------===//

#include "Emitter.h"

#include "tilewright/Policy/RegisterBudget.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

Emitter::Emitter(tile::KernelOp kernel, Block *entry,
                 LLVM::GlobalOp sharedMemory)
    : Builder(kernel.getLoc(), entry), kernel(kernel),
      target(Target::of(kernel)), schedule(cta::getSchedule(kernel)),
      signature(kernel, entry) {
  sharedBase = LLVM::AddressOfOp::create(*this, sharedMemory);
  Int thread = wrap(NVVM::ThreadIdXOp::create(*this, getI32Type()));
  lane = thread % warpSize;
  warpInBlock = makeUniform(thread / warpSize);
  kernel.walk([&](Operation *op) {
    if (auto mma = dyn_cast<cta::MmaOp>(op))
      usesWgmma |=
          target.hasWgmma && mma.getPrecision() == cta::Precision::AsIs;
    if (std::optional<cta::Path> path = cta::getFillPath(op))
      ++fills[{op->getParentOfType<cta::RoleOp>(), unsigned(*path)}];
  });
  isShortOfRegisters = usesWgmma && policy::Budget::of(kernel).isTight();
}

int64_t lowering::countRegisters(Type type) {
  type = cta::getSettledType(type);
  return tile::isTile(type) ? cta::getLayout(type).count(Digit::Register) : 1;
}

Value Emitter::shuffle(Value value, NVVM::ShflKind kind, int64_t operand) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  if (bits < 32)
    return wrap(shuffle(wrap(value).toWidth(32), kind, operand)).toWidth(bits);
  SmallVector<Value> words = unpack(value, getI32Type(), bits / 32);
  for (Value &word : words)
    word =
        NVVM::ShflOp::create(*this, getI32Type(), i32(-1), word, i32(operand),
                             i32(warpSize - 1), kind, UnitAttr());
  return bitcast(toVector(words), value.getType());
}

Int Emitter::makeUniform(Int value) {
  return wrap(shuffle(value, NVVM::ShflKind::idx, 0));
}

SmallVector<Value> Emitter::lookup(Value value) {
  if (auto alloc = value.getDefiningOp<cta::AllocOp>())
    return {team.number * alloc.getTeamStride() +
            alloc.getOffsetAttr().getInt()};
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != kernel.getBody())
    return values.lookup(value);
  unsigned i = argument.getArgNumber(), count = kernel.getNumArguments();
  return {i < count ? fromMemory(signature.getScalar(i), value.getType())
                    : signature.getDim(i - count)};
}

Value Emitter::lookup(Value value, size_t part) {
  return tile::isTile(value.getType()) ? values[value][part] : lookup(value)[0];
}

static Int evaluate(Emitter &e, AffineExpr size) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return e.i64(constant.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size))
    return e.wrap(e.signature.getDim(symbol.getPosition()));
  auto binary = cast<AffineBinaryOpExpr>(size);
  Int a = evaluate(e, binary.getLHS()), b = evaluate(e, binary.getRHS());
  // The divisor is positive, but the dividend may not be.
  auto floorDivide = [&](Int x) {
    Int flip = e.i64(-1).onlyIf(x.less(0), 0);
    return ((x ^ flip) / b) ^ flip;
  };
  switch (size.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::FloorDiv:
    return floorDivide(a);
  case AffineExprKind::CeilDiv:
    return floorDivide(a + b - 1);
  default:
    return a - floorDivide(a) * b;
  }
}

SmallVector<Extent> Emitter::getExtents(Value address) {
  if (auto view = address.getDefiningOp<tile::ViewOp>()) {
    SmallVector<Extent> extents = getExtents(view.getTensor());
    SmallVector<Value> own = lookup(view);
    extents[view.getAxis()] = {wrap(own[0]), wrap(own[1])};
    return extents;
  }
  AffineMap shape =
      tile::TensorArgument::of(address).declaration.getShape().getValue();
  return llvm::map_to_vector(shape.getResults(), [&](AffineExpr size) {
    return Extent{i64(0), evaluate(*this, size)};
  });
}

Value Emitter::getRemotePointer(Value pointer, Int rank) {
  Type remote = getType<LLVM::LLVMPointerType>(
      unsigned(NVVM::NVVMMemorySpace::SharedCluster));
  return NVVM::MapaOp::create(*this, remote, pointer, rank);
}

Value Emitter::getSharedPointer(Int offset) {
  return LLVM::GEPOp::create(*this, sharedBase.getType(), getI8Type(),
                             sharedBase, ValueRange(offset));
}

Int Emitter::getSharedAddress(Int offset) {
  return toAddress(sharedBase) + offset;
}

Int Emitter::getThreadPosition(const Layout &layout, unsigned axis, Int lane,
                               Int warp) {
  Int position = i32(0);
  int64_t weight = 1;
  for (Digit digit : layout.getDigits(axis)) {
    Int number = digit.owner == Digit::Lane   ? lane
                 : digit.owner == Digit::Warp ? warp
                                              : Int();
    if (number)
      position = number / digit.stride % digit.size * weight + position;
    weight *= digit.size;
  }
  return position;
}

SmallVector<Int> Emitter::findOwned(RankedTensorType type) {
  Layout layout = type ? cta::getLayout(type) : Layout();
  Int isFirst = truth(true);
  if (layout.hasCopies(team.getWarps())) {
    // The first copy is where the digits that no axis uses are zero.
    Int unused[] = {lane, team.warp};
    for (unsigned axis : llvm::seq(layout.getRank()))
      for (Digit digit : layout.getDigits(axis))
        if (digit.owner != Digit::Register) {
          Int &rest = unused[digit.owner == Digit::Warp];
          rest = rest - rest / digit.stride % digit.size * digit.stride;
        }
    isFirst = (unused[0] | unused[1]).equals(0);
  }
  return llvm::map_to_vector(
      layout.getRegisterPositions(), [&](const Position &position) {
        Int owned = isFirst;
        for (auto [axis, at] : llvm::enumerate(position))
          if (int64_t size = type.getDimSize(axis);
              layout.getCapacity(axis) != size)
            owned = getThreadPosition(layout, axis, lane, team.warp)
                        .less(size - at) &
                    owned;
        return owned;
      });
}

Int Emitter::getRank() {
  if (schedule.getClusterSize() == 1)
    return i32(0);
  return wrap(NVVM::ClusterId::create(*this, getI32Type()));
}

Int Emitter::getCluster() {
  Int block = wrap(NVVM::BlockIdXOp::create(*this, getI32Type()));
  return (block / schedule.getClusterSize()).toWidth(64);
}

Int Emitter::countClusters() {
  Int blocks = wrap(NVVM::GridDimXOp::create(*this, getI32Type()));
  return (blocks / schedule.getClusterSize()).toWidth(64);
}

void Emitter::inLeader(function_ref<void()> body) {
  if (team.role.getElected())
    return body();
  when((team.warp | lane).equals(0), body);
}

void Emitter::syncWarp() { NVVM::SyncWarpOp::create(*this, i32(-1)); }

void Emitter::syncTeam() {
  // Barrier 0 is the whole block's.
  Int id =
      team.number + (1 + team.role.getFirstAttr().getInt() / warpsPerGroup);
  update("bar.sync $0, " + std::to_string(team.getWarps() * warpSize) + ";", {},
         id);
}

void Emitter::fenceAsync() {
  if (target.hasTma || target.hasWgmma)
    NVVM::FenceProxyOp::create(
        *this, NVVM::ProxyKind::async_shared,
        getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
  syncWarp();
}

Cursor Emitter::getCursor(Value queue) {
  Cursor &cursor = cursors[queue];
  if (!cursor.next)
    cursor = {createVariable(), createVariable(), createVariable(),
              createVariable()};
  return cursor;
}

Value Emitter::toMemory(Value element) {
  return element.getType().isInteger(1) ? wrap(element).toWidth(8) : element;
}

Value Emitter::fromMemory(Value stored, Type element) {
  return element.isInteger(1) ? wrap(stored).differs(0) : stored;
}
