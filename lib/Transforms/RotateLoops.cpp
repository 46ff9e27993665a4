//===- RotateLoops.cpp - Put off a loop's last dot until the next trip ----===//
// Expects: tiles have layouts.
// Ensures: where a loop's last dot takes what its threads compute from an
// earlier one, and the registers allow, it starts a trip late, right after that
// earlier dot. The same ops run on the same values, so no result changes.
//
//   for each trip:          s = dot(..); p = work(s)
//     s = dot(..)           for each later trip:
//     p = work(s)      =>     s = dot(..)
//     o = dot(p, v, o)        o = dot(p, v, o)     <- the last trip's
//                             p = work(s)          <- runs beside that dot
//                           o = dot(p, v, o)
//===----------------------------------------------------------------------===//

#include "Rewrite.h"
#include "tilewright/Analysis/Operands.h"
#include "tilewright/Policy/Overlap.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright {
#define GEN_PASS_DEF_ROTATELOOPSPASS
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

namespace {
struct RotateLoopsPass
    : tilewright::impl::RotateLoopsPassBase<RotateLoopsPass> {
  void runOnOperation() override;
};
} // namespace

namespace {
class Rotation {
public:
  /// None if the loop has no dot to put off.
  static std::optional<Rotation> find(scf::ForOp loop);

  /// The registers that the tiles take while both dots run.
  int64_t countRegisters(const Registers &registers) {
    Value left = last.getLhs();
    return registers.countAt(earlier) +
           (crossing.contains(left) ? registers.count(left.getType()) : 0);
  }
  void apply();

private:
  bool findLateOps();
  /// Copies a trip but for its late ops, and with `state`, the late ops of the
  /// trip before. Returns the next state: the carried values, and in place of
  /// the last dot's sum, at the end, what its ops need from this trip.
  SmallVector<Value> cloneTrip(OpBuilder &builder, Value counter,
                               ValueRange state);
  /// Returns the values that the loop would carry after the trip of `state`.
  SmallVector<Value> cloneLateOps(OpBuilder &builder, ValueRange state);

  scf::ForOp loop;
  tile::DotOp earlier, last;
  /// Which of the carried values is the last dot's.
  unsigned sum = 0;
  /// The last dot, and the loads and transposes that only it needs.
  SmallVector<Operation *> late;
  SetVector<Value> crossing;
};
} // namespace

/// An operand is loaded late, lies outside the loop, or crosses in registers.
bool Rotation::findLateOps() {
  auto isInside = [&](Value v) { return !loop.isDefinedOutsideOfLoop(v); };
  for (const Operand &operand : Operand::of(last)) {
    Value tile = last->getOperand(operand.side);
    if (!isInside(tile) || (operand.canStayInRegisters() && !operand.getLoad()))
      continue;
    for (; tile::isTile(tile.getType()); tile = late.back()->getOperand(0)) {
      Operation *op = tile.getDefiningOp();
      if (!isa_and_present<tile::TransposeOp, tile::LoadOp>(op) ||
          !op->hasOneUse() || !isInside(tile))
        return false;
      late.push_back(op);
    }
    // No loop can carry a view.
    if (isInside(tile))
      return false;
  }
  late.push_back(last);
  llvm::sort(late, std::mem_fn(&Operation::isBeforeInBlock));
  for (Operation *op : late)
    for (Value value : op->getOperands())
      if (isInside(value) && !llvm::is_contained(late, value.getDefiningOp()))
        crossing.insert(value);
  return true;
}

/// Whether `dot` multiplies something that `earlier` has to finish first.
static bool multipliesResult(tile::DotOp dot, tile::DotOp earlier) {
  DenseSet<Operation *> reached = {earlier};
  for (Operation *op = earlier; op != dot; op = op->getNextNode())
    if (reached.contains(op))
      for (Operation *user : op->getUsers())
        reached.insert(dot->getBlock()->findAncestorOpInBlock(*user));
  return reached.contains(dot.getLhs().getDefiningOp());
}

/// Whether threads write an operand of `dot` to a buffer on each trip. Each
/// copy of the trip would need its own, and its barriers leave nothing to
/// overlap.
static bool writesOperand(tile::DotOp dot, scf::ForOp loop) {
  return llvm::any_of(Operand::of(dot), [&](const Operand &operand) {
    tile::LoadOp load = operand.getLoad();
    return !loop.isDefinedOutsideOfLoop(operand.source) &&
           (!load || load.getPad()) && !operand.canStayInRegisters();
  });
}

std::optional<Rotation> Rotation::find(scf::ForOp loop) {
  Block *body = loop.getBody();
  SmallVector<tile::DotOp> dots = collect<tile::DotOp>(loop);
  // With no effects in the loop, its loads may run in any order.
  if (dots.size() < 2 || !loop.getConstantStep() ||
      llvm::any_of(dots,
                   [&](auto dot) {
                     return dot->getBlock() != body || writesOperand(dot, loop);
                   }) ||
      hasOp(loop, tile::isObservable))
    return std::nullopt;
  Rotation rotation;
  rotation.loop = loop;
  tile::DotOp last = rotation.last = dots.back();
  tile::DotOp earlier = rotation.earlier = dots.end()[-2];
  if (!last->hasOneUse() || *last->user_begin() != body->getTerminator() ||
      !multipliesResult(last, earlier))
    return std::nullopt;
  rotation.sum = last->use_begin()->getOperandNumber();
  for (Operation *user : loop.getRegionIterArg(rotation.sum).getUsers())
    if (!earlier->isBeforeInBlock(body->findAncestorOpInBlock(*user)))
      return std::nullopt;
  return rotation.findLateOps() ? std::optional(rotation) : std::nullopt;
}

SmallVector<Value> Rotation::cloneLateOps(OpBuilder &builder,
                                          ValueRange state) {
  IRMapping mapping;
  mapping.map(crossing, state.take_back(crossing.size()));
  for (Operation *op : late)
    builder.clone(*op, mapping);
  SmallVector<Value> carried = state.drop_back(crossing.size());
  carried.insert(carried.begin() + sum, mapping.lookup(last.getResult()));
  return carried;
}

SmallVector<Value> Rotation::cloneTrip(OpBuilder &builder, Value counter,
                                       ValueRange state) {
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), counter);
  SmallVector<Value> others(loop.getRegionIterArgs());
  others.erase(others.begin() + sum);
  if (state.empty())
    mapping.map(loop.getRegionIterArgs(), loop.getInitArgs());
  else
    mapping.map(others, state.take_front(others.size()));
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!llvm::is_contained(late, &op))
      builder.clone(op, mapping);
    if (&op == earlier && !state.empty())
      mapping.map(loop.getRegionIterArg(sum),
                  cloneLateOps(builder, state)[sum]);
  }
  SmallVector<Value> next = loop.getYieldedValues();
  next.erase(next.begin() + sum);
  llvm::append_range(next, crossing);
  for (Value &value : next)
    value = mapping.lookupOrDefault(value);
  return next;
}

void Rotation::apply() {
  using namespace arith;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value lower = loop.getLowerBound(), upper = loop.getUpperBound();
  auto branch = scf::IfOp::create(
      b, loop.getResultTypes(),
      CmpIOp::create(b, CmpIPredicate::slt, lower, upper), true);
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, loop.getInitArgs());

  b.setInsertionPointToEnd(branch.thenBlock());
  SmallVector<Value> first = cloneTrip(b, lower, {});
  // A second trip whose counter would wrap round does not run.
  Value second = b.createOrFold<AddIOp>(lower, loop.getStep());
  upper = b.createOrFold<SelectOp>(
      b.createOrFold<CmpIOp>(CmpIPredicate::slt, second, lower), second, upper);
  auto rest = scf::ForOp::create(
      b, second, upper, loop.getStep(), first,
      [&](OpBuilder &inside, Location where, Value counter, ValueRange state) {
        scf::YieldOp::create(inside, where, cloneTrip(inside, counter, state));
      });
  scf::YieldOp::create(b, cloneLateOps(b, rest.getResults()));
  loop.replaceAllUsesWith(branch.getResults());
  loop.erase();
}

void RotateLoopsPass::runOnOperation() {
  tile::KernelOp kernel = getOperation();
  tile::GridOp grid = findGridWithLayouts(kernel);
  if (!grid)
    return signalPassFailure();
  tile::Schedule schedule = cta::getSchedule(kernel);
  const Target &target = Target::of(kernel);
  if (!policy::overlaps(schedule, target) || !contains<tile::DotOp>(grid))
    return;
  Registers registers(grid, schedule.warpgroups * threadsPerGroup);
  SmallVector<scf::ForOp> chosen;
  grid.walk([&](scf::ForOp loop) {
    if (std::optional<Rotation> rotation = Rotation::find(loop);
        rotation && rotation->countRegisters(registers) <=
                        policy::getTileRegisters(schedule, target))
      chosen.push_back(loop);
  });
  // One loop's results may be another's operands, so each is looked at anew.
  for (scf::ForOp loop : chosen)
    if (std::optional<Rotation> rotation = Rotation::find(loop))
      rotation->apply();
}
