//===- Interpreter.cpp - Control flow -------------------------------------===//

#include "tilewright/Interpreter/Interpreter.h"
#include "Shadow.h"
#include "Tally.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Interpreter/Evaluate.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

namespace {
class Interpreter {
public:
  /// With `skipsTiles`, ops on tiles are only tallied. If the tally turns out
  /// to depend on one of them, the run fails, with no diagnostic.
  Interpreter(tile::KernelOp kernel, Arguments &arguments, Fp8Sums sums,
              bool skipsTiles, raw_ostream &prints,
              function_ref<bool()> isStopped = nullptr)
      : kernel(kernel), values(kernel, arguments, sums, prints),
        skipsTiles(skipsTiles), tally(values, arguments) {
    values.isStopped = isStopped;
  }

  /// Has the run fill in `bounds`, which start as copies of the arguments.
  void track(Bounds &bounds) {
    shadow.emplace(kernel, values, bounds);
    environments.append({&shadow->low, &shadow->high});
  }

  FailureOr<Work> run();

private:
  LogicalResult run(Block &block);
  LogicalResult run(Operation *op);
  LogicalResult runGrid(tile::GridOp grid, unsigned axis);
  LogicalResult runFor(scf::ForOp loop);
  LogicalResult runWhile(scf::WhileOp loop);
  LogicalResult runIf(scf::IfOp branch);
  LogicalResult runCombiner(Operation *op, std::optional<tile::Axis> axis);

  bool isSkipped(Operation *op);
  bool areComputed(ValueRange operands);
  void assign(ValueRange targets, ValueRange sources);
  void defineInteger(Value value, int64_t integer);

  tile::KernelOp kernel;
  Environment values;
  bool skipsTiles;
  Tally tally;
  std::optional<Shadow> shadow;
  /// `values`, and those of the shadow.
  SmallVector<Environment *, 3> environments = {&values};
  /// Positions among the arguments.
  llvm::SmallDenseSet<unsigned> written;
};
} // namespace

void Interpreter::assign(ValueRange targets, ValueRange sources) {
  for (Environment *each : environments)
    each->assign(targets, sources);
}

void Interpreter::defineInteger(Value value, int64_t integer) {
  for (Environment *each : environments)
    each->defineInteger(value, integer);
}

LogicalResult Interpreter::runGrid(tile::GridOp grid, unsigned axis) {
  if (axis == grid.getBounds().size()) {
    llvm::SaveAndRestore depthBeforeGrid(tally.depth);
    return run(*grid.getBody());
  }
  int64_t step = grid.getSteps()[axis];
  uint64_t trips =
      countTrips(0, values.getInteger(grid.getBounds()[axis]), step);
  for (uint64_t trip = 0; trip < trips; ++trip) {
    defineInteger(grid.getBody()->getArgument(axis), trip * step);
    if (failed(runGrid(grid, axis + 1)))
      return failure();
  }
  return success();
}

LogicalResult Interpreter::runFor(scf::ForOp loop) {
  int64_t lower = values.getInteger(loop.getLowerBound());
  int64_t step = values.getInteger(loop.getStep());
  uint64_t trips =
      countTrips(lower, values.getInteger(loop.getUpperBound()), step);
  assign(loop.getRegionIterArgs(), loop.getInitArgs());
  for (uint64_t trip = 0; trip < trips; ++trip) {
    defineInteger(loop.getInductionVar(), lower + trip * step);
    if (failed(run(*loop.getBody())))
      return failure();
    assign(loop.getRegionIterArgs(), loop.getYieldedValues());
  }
  assign(loop.getResults(), loop.getRegionIterArgs());
  return success();
}

LogicalResult Interpreter::runWhile(scf::WhileOp loop) {
  scf::ConditionOp condition = loop.getConditionOp();
  assign(loop.getBeforeArguments(), loop.getInits());
  while (succeeded(run(*loop.getBeforeBody()))) {
    if (!values.getInteger(condition.getCondition())) {
      assign(loop.getResults(), condition.getArgs());
      return success();
    }
    assign(loop.getAfterArguments(), condition.getArgs());
    if (failed(run(*loop.getAfterBody())))
      break;
    assign(loop.getBeforeArguments(), loop.getYieldedValues());
  }
  return failure();
}

LogicalResult Interpreter::runIf(scf::IfOp branch) {
  Region &taken = values.getInteger(branch.getCondition())
                      ? branch.getThenRegion()
                      : branch.getElseRegion();
  if (taken.empty())
    return success();
  if (failed(run(taken.front())))
    return failure();
  assign(branch.getResults(), taken.front().getTerminator()->getOperands());
  return success();
}

/// A fold is a scan that writes each line's results over one another.
LogicalResult Interpreter::runCombiner(Operation *op,
                                       std::optional<tile::Axis> axis) {
  Block &body = op->getRegion(0).front();
  ValueRange earlier = body.getArguments().take_front(op->getNumOperands()),
             later = body.getArguments().take_back(op->getNumOperands());
  const Tile &first = values.getTile(op->getOperand(0));
  int64_t width = first.getColumns();
  SmallVector<SmallVector<Tile>> results(
      environments.size(),
      llvm::map_to_vector(op->getResultTypes(),
                          [](Type type) { return makeLike(type); }));
  bool goesDown = axis == tile::Axis::Columns;
  int64_t length = goesDown ? first.getRows() : width;
  for (int64_t i : llvm::seq<int64_t>(first.elements.size())) {
    int64_t line = i / length, place = i % length;
    int64_t at = goesDown ? place * width + line : i;
    for (Environment *each : environments)
      for (auto [argument, source] :
           llvm::zip(place == 0 ? earlier : later, op->getOperands())) {
        const Tile &tile = each->getTile(source);
        (void)each->define(argument, Tile(*tile.type, {}, tile.elements[at]));
      }
    if (place != 0) {
      if (failed(run(body)))
        return failure();
      assign(earlier, body.getTerminator()->getOperands());
    }
    for (auto [each, own] : llvm::zip(environments, results))
      for (auto [result, sofar] : llvm::zip(own, earlier))
        result.elements[isa<tile::FoldOp>(op) ? line : at] =
            each->getTile(sofar).elements[0];
  }
  for (auto [each, own] : llvm::zip(environments, results))
    for (auto [value, result] : llvm::zip(op->getResults(), own))
      (void)each->define(value, std::move(result));
  if (shadow)
    for (Value result : op->getResults())
      shadow->reorder(result, length);
  return success();
}

/// The operands that decide how much work `op` is.
static SmallVector<Value, 3> getSteeringOperands(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto matmul = dyn_cast<tile::MatmulOp>(op))
    return {matmul.getLhs(), matmul.getRhs()};
  if (auto condition = dyn_cast<scf::ConditionOp>(op))
    return {condition.getCondition()};
  if (isa<scf::IfOp, tile::GridOp>(op))
    return op->getOperands();
  return {};
}

bool Interpreter::areComputed(ValueRange operands) {
  return llvm::all_of(operands,
                      [&](Value value) { return values[value] != nullptr; });
}

bool Interpreter::isSkipped(Operation *op) {
  if (!skipsTiles)
    return false;
  if (tile::isObservable(op) ||
      isa<tile::PtxOp, tile::FoldOp, tile::ScanOp>(op))
    return true;
  if (op->getNumRegions() != 0)
    return false;
  // The stores that such a load would see are skipped.
  if (isa<tile::LoadScalarOp, tile::GatherOp>(op) &&
      written.contains(tile::TensorArgument::of(op->getOperand(0)).index))
    return true;
  return llvm::any_of(op->getResultTypes(), tile::isTile) ||
         !areComputed(op->getOperands());
}

LogicalResult Interpreter::run(Operation *op) {
  if (skipsTiles && !areComputed(getSteeringOperands(op)))
    return failure();
  tally.add(op);
  if (isSkipped(op)) {
    for (Value result : op->getResults())
      values[result] = nullptr;
    return success();
  }
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](scf::WhileOp loop) { return runWhile(loop); })
      .Case([&](tile::GridOp grid) { return runGrid(grid, 0); })
      .Case([&](scf::ForOp loop) { return runFor(loop); })
      .Case([&](scf::IfOp branch) { return runIf(branch); })
      .Case<tile::FoldOp, tile::ScanOp>(
          [&](auto lines) { return runCombiner(lines, lines.getAxis()); })
      .Default([&](Operation *op) {
        if (failed(values.run(op)))
          return failure();
        return shadow ? shadow->run(op) : success();
      });
}

LogicalResult Interpreter::run(Block &block) {
  if (values.isStopped && values.isStopped())
    return failure();
  for (Operation &op : block)
    if (failed(run(&op)))
      return failure();
  return success();
}

FailureOr<Work> Interpreter::run() {
  if (contains<cta::RoleOp>(kernel))
    return skipsTiles ? failure()
                      : kernel.emitError("the interpreter cannot run cta code; "
                                         "give its file to 'tilewright check'");
  for (unsigned index : llvm::seq(kernel.getNumArguments()))
    if (tile::isWritten(kernel, index))
      written.insert(index);
  if (failed(run(*kernel.getBody())))
    return failure();
  return tally.finish();
}

llvm::Expected<Arguments> Arguments::clone() const {
  Arguments copy{{}, dims};
  for (const HostTensor &value : values) {
    llvm::Expected<HostTensor> tensor = value.clone();
    if (!tensor)
      return tensor.takeError();
    copy.values.push_back(std::move(*tensor));
  }
  return copy;
}

/// Reports a lack of memory at the kernel.
static LogicalResult copy(tile::KernelOp kernel, const Arguments &from,
                          Arguments &to) {
  if (llvm::Error error = from.clone().moveInto(to))
    return emitError(kernel.getLoc(), toString(std::move(error)));
  return success();
}

FailureOr<Work> interp::run(tile::KernelOp kernel, Arguments &arguments,
                            Fp8Sums sums, raw_ostream &prints,
                            function_ref<bool()> isStopped) {
  return Interpreter(kernel, arguments, sums, /*skipsTiles=*/false, prints,
                     isStopped)
      .run();
}

FailureOr<Work> interp::countWork(tile::KernelOp kernel, Arguments &arguments) {
  FailureOr<Work> work = Interpreter(kernel, arguments, Fp8Sums::InF32,
                                     /*skipsTiles=*/true, llvm::nulls())
                             .run();
  if (succeeded(work))
    return work;
  Arguments scratch;
  if (failed(copy(kernel, arguments, scratch)))
    return failure();
  return run(kernel, scratch);
}

FailureOr<Bounds> interp::findBounds(tile::KernelOp kernel,
                                     const Arguments &inputs) {
  Arguments scratch;
  Bounds bounds;
  for (Arguments *each : {&scratch, &bounds.low, &bounds.high})
    if (failed(copy(kernel, inputs, *each)))
      return failure();
  Interpreter interpreter(kernel, scratch, Fp8Sums::InF32, /*skipsTiles=*/false,
                          llvm::nulls());
  interpreter.track(bounds);
  if (failed(interpreter.run()))
    return failure();
  return bounds;
}
