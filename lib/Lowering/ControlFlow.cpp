//===- ControlFlow.cpp - Blocks, loops, branches and roles ----------------===//

#include "Emitter.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// Whether a loop or a branch passes `type` on in words, as the tensor cores
/// take it. LLVM would give each element a register.
static bool isPacked(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile && tile.getRank() == 2 && isa<FloatType>(tile.getElementType()) &&
         Target::isFlexibleOperand(
             tile::getElementBytes(tile.getElementType())) &&
         cta::getLayout(tile).getRun(1) == 2;
}

static SmallVector<Type> getPassedTypes(Emitter &e, Type type) {
  size_t count = countRegisters(type);
  return isPacked(type)
             ? SmallVector<Type>(count / 2, e.getI32Type())
             : SmallVector<Type>(count,
                                 getRegisterType(cta::getSettledType(type)));
}

static SmallVector<Value> lookupAll(Emitter &e, ValueRange values) {
  SmallVector<Value> parts;
  for (Value value : values)
    llvm::append_range(parts, isPacked(value.getType())
                                  ? e.pack(e.lookup(value))
                                  : e.lookup(value));
  return parts;
}

static void bindAll(Emitter &e, ValueRange values, ValueRange parts) {
  for (Value value : values) {
    Type type = value.getType();
    ValueRange own = parts.take_front(getPassedTypes(e, type).size());
    parts = parts.drop_front(own.size());
    if (isPacked(type))
      e.bind(value, e.unpack(own, getRegisterType(type), 2 * own.size()));
    else
      e.bind(value, own);
  }
}

static void emitRegion(Emitter &e, Block &from, Block &to) {
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToEnd(&to);
  emitBlock(e, from);
}

/// Goes round only while the carried value `condition` holds.
static void emitWhile(Emitter &e, scf::ForOp op, Value condition) {
  SmallVector<Value> inits = lookupAll(e, op.getInitArgs());
  auto types = llvm::to_vector(ValueRange(inits).getTypes());
  auto loop = scf::WhileOp::create(e, types, inits);
  auto enter = [&](Region &region) {
    Block *block = e.createBlock(
        &region, {}, types, SmallVector<Location>(types.size(), e.getLoc()));
    bindAll(e, op.getRegionIterArgs(), block->getArguments());
  };
  enter(loop.getBefore());
  scf::ConditionOp::create(e, e.lookupInt(condition),
                           loop.getBeforeArguments());
  enter(loop.getAfter());
  emitBlock(e, *op.getBody());
  e.setInsertionPointAfter(loop);
  bindAll(e, op.getResults(), loop.getResults());
}

static void emit(Emitter &e, scf::ForOp op) {
  if (scf::IfOp guard = cta::findGuard(op);
      guard && op.getInductionVar().use_empty())
    return emitWhile(e, op, guard.getCondition());
  // In 64 bits, a narrow counter cannot wrap round past its bound.
  unsigned bits =
      getRegisterType(op.getStep().getType()).getIntOrFloatBitWidth();
  Int from = e.lookupInt(op.getLowerBound()).signExtendTo64(),
      to = e.lookupInt(op.getUpperBound()).signExtendTo64(),
      step = e.lookupInt(op.getStep()).signExtendTo64();
  // A wide one can, unless it starts small and takes small steps. Such a loop
  // counts its trips instead.
  auto isSmall = [](Value value) {
    std::optional<int64_t> constant = getConstantIntValue(value);
    return constant && llvm::isInt<20>(*constant);
  };
  bool isBackwards = op->hasAttr(cta::attr::backwards);
  Int trips;
  if (isBackwards || (bits == 64 && !(isSmall(from) && isSmall(step))))
    trips = ((to - from - 1) / step.max(1) + 1).onlyIf(from.less(to), 0);
  SmallVector<Value> carried = lookupAll(e, op.getInitArgs());
  scf::ForOp loop = trips ? e.createLoop(e.i64(0), trips, e.i64(1), carried)
                          : e.createLoop(from, to, step, carried);
  e.setInsertionPointToStart(loop.getBody());
  Int counter = e.wrap(loop.getInductionVar());
  if (trips)
    counter = (isBackwards ? trips - 1 - counter : counter) * step + from;
  e.bind(op.getInductionVar(), counter.toWidth(bits));
  bindAll(e, op.getRegionIterArgs(), loop.getRegionIterArgs());
  emitBlock(e, *op.getBody());
  e.setInsertionPointAfter(loop);
  bindAll(e, op.getResults(), loop.getResults());
}

static void emit(Emitter &e, scf::IfOp op) {
  SmallVector<Type> types;
  for (Type type : op.getResultTypes())
    types.append(getPassedTypes(e, type));
  auto branch =
      scf::IfOp::create(e, types, e.lookupInt(op.getCondition()),
                        /*addThenBlock=*/true, op.elseBlock() != nullptr);
  emitRegion(e, *op.thenBlock(), *branch.thenBlock());
  if (op.elseBlock())
    emitRegion(e, *op.elseBlock(), *branch.elseBlock());
  bindAll(e, op.getResults(), branch.getResults());
}

static void emitRoleBody(Emitter &e, cta::RoleOp role) {
  Int warp = e.warpInBlock - role.getFirstAttr().getInt();
  Team team = {role, e.i32(0), warp, e.team.registers};
  if (role.getTeams() > 1)
    team = {role, warp / role.getTeamWarps(), warp % role.getTeamWarps(),
            e.team.registers};
  if (IntegerAttr registers = role.getRegistersAttr()) {
    team.registers = registers.getInt();
    NVVM::SetMaxRegisterOp::create(e, team.registers,
                                   team.registers < e.team.registers
                                       ? NVVM::SetMaxRegisterAction::decrease
                                       : NVVM::SetMaxRegisterAction::increase);
  }
  llvm::SaveAndRestore inRole(e.team, team);
  auto body = [&] {
    emitBlock(e, *role.getBody());
    drainRings(e, role);
  };
  if (contains<cta::TakeCoresOp>(role))
    withTurns(e, body);
  else if (!role.getElected())
    body();
  else if (e.target.hasHopperExtras)
    e.when(NVVM::ElectSyncOp::create(e, e.getI1Type(), Value()), body);
  else
    e.when(e.lane.equals(0), body);
  // Threads have to outlive their copies, and shared memory the stores that
  // read it.
  if (e.countFills(role, cta::Path::Async) != 0)
    e.update("cp.async.wait_all;", {});
  if (contains<cta::TmaStoreOp>(role))
    NVVM::CpAsyncBulkWaitGroupOp::create(e, 0, e.getUnitAttr());
}

/// Emits `role` and those after it. ptxas honours a change of registers only if
/// the roles are the arms of one if-else chain.
static void emit(Emitter &e, cta::RoleOp role) {
  auto next = cast_if_present<cta::RoleOp>(role->getNextNode());
  auto body = [&] { emitRoleBody(e, role); };
  if (!next && !e.team.role)
    return body();
  Int isMine = (e.warpInBlock - role.getFirstAttr().getInt())
                   .below(role.getWarpsAttr().getInt());
  if (next)
    e.when(isMine, body, [&] { emit(e, next); });
  else
    e.when(isMine, body);
}

static void emit(Emitter &e, scf::YieldOp op) {
  scf::YieldOp::create(e, lookupAll(e, op.getOperands()));
}

static void emit(Emitter &e, cta::BarrierOp) { e.syncTeam(); }
static void emit(Emitter &e, cta::FenceOp) { e.fenceAsync(); }

static void emit(Emitter &e, cta::RankOp op) {
  e.bind(op, e.getRank().toWidth(64));
}

static void emit(Emitter &e, cta::ClustersOp op) {
  e.bind(op, e.countClusters());
}

static void emit(Emitter &e, cta::TransposeOp op) {
  e.bind(op, e.lookup(op.getBuffer()));
}

// These only reserve shared memory.
static void emit(Emitter &, cta::RingOp) {}
static void emit(Emitter &, cta::StagingOp) {}
static void emit(Emitter &, cta::AllocOp) {}

/// Emits `op` if it is one of `Ops`, each of which needs an `emit` unless a
/// pass replaces it.
template <typename... Ops>
static bool emitIfAmong(Emitter &e, Operation *op) {
  auto attempt = [&](auto typed) {
    if constexpr (!decltype(typed)::template hasTrait<tile::Replaced>())
      if (typed)
        emit(e, typed);
    return bool(typed);
  };
  return (attempt(dyn_cast<Ops>(op)) || ...);
}

void lowering::emitOp(Emitter &e, Operation *op) {
  if (!emitIfAmong<arith::ConstantOp, scf::ForOp, scf::IfOp, scf::YieldOp,
#define GET_OP_LIST
#include "tilewright/IR/Tile.op.cpp.inc"
                   ,
#define GET_OP_LIST
#include "tilewright/IR/Cta.op.cpp.inc"
                   >(e, op))
    emitElementwise(e, op);
}

void lowering::emitBlock(Emitter &e, Block &block) {
  for (Operation &op : block) {
    e.setLoc(op.getLoc());
    emitOp(e, &op);
    if (isa<cta::RoleOp>(op))
      return;
  }
}
