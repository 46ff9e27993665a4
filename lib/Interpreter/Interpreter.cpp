//===- Interpreter.cpp - Control flow, and the tally of work --------------===//

#include "tilewright/Interpreter/Interpreter.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Interpreter/Environment.h"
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
        skipsTiles(skipsTiles), tensors(arguments.values) {
    values.isStopped = isStopped;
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
  void tally(Operation *op);
  void tallyProduct(Type element, int64_t inner, int64_t results);
  void tallyTerms(int64_t terms);
  void tallyAccess(Value address, llvm::SmallDenseSet<unsigned> &seen);

  tile::KernelOp kernel;
  Environment values;
  bool skipsTiles;
  ArrayRef<HostTensor> tensors;
  Work work;
  int64_t depth = 0;
  /// Positions among the arguments. `written` is known before the run.
  llvm::SmallDenseSet<unsigned> loaded, stored, written;
};
} // namespace

LogicalResult Interpreter::runGrid(tile::GridOp grid, unsigned axis) {
  if (axis == grid.getBounds().size()) {
    llvm::SaveAndRestore depthBeforeGrid(depth);
    return run(*grid.getBody());
  }
  int64_t step = grid.getSteps()[axis];
  uint64_t trips =
      countTrips(0, values.getInteger(grid.getBounds()[axis]), step);
  for (uint64_t trip = 0; trip < trips; ++trip) {
    values.defineInteger(grid.getBody()->getArgument(axis), trip * step);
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
  values.assign(loop.getRegionIterArgs(), loop.getInitArgs());
  for (uint64_t trip = 0; trip < trips; ++trip) {
    values.defineInteger(loop.getInductionVar(), lower + trip * step);
    if (failed(run(*loop.getBody())))
      return failure();
    values.assign(loop.getRegionIterArgs(), loop.getYieldedValues());
  }
  values.assign(loop.getResults(), loop.getRegionIterArgs());
  return success();
}

LogicalResult Interpreter::runWhile(scf::WhileOp loop) {
  scf::ConditionOp condition = loop.getConditionOp();
  values.assign(loop.getBeforeArguments(), loop.getInits());
  while (succeeded(run(*loop.getBeforeBody()))) {
    if (!values.getInteger(condition.getCondition())) {
      values.assign(loop.getResults(), condition.getArgs());
      return success();
    }
    values.assign(loop.getAfterArguments(), condition.getArgs());
    if (failed(run(*loop.getAfterBody())))
      break;
    values.assign(loop.getBeforeArguments(), loop.getYieldedValues());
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
  values.assign(branch.getResults(),
                taken.front().getTerminator()->getOperands());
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
  SmallVector<Tile> results = llvm::map_to_vector(
      op->getResultTypes(), [](Type type) { return makeLike(type); });
  bool goesDown = axis == tile::Axis::Columns;
  int64_t length = goesDown ? first.getRows() : width;
  for (int64_t i : llvm::seq<int64_t>(first.elements.size())) {
    int64_t line = i / length, place = i % length;
    int64_t at = goesDown ? place * width + line : i;
    for (auto [argument, source] :
         llvm::zip(place == 0 ? earlier : later, op->getOperands())) {
      const Tile &tile = values.getTile(source);
      (void)values.define(argument, Tile(*tile.type, {}, tile.elements[at]));
    }
    if (place != 0) {
      if (failed(run(body)))
        return failure();
      values.assign(earlier, body.getTerminator()->getOperands());
    }
    for (auto [result, sofar] : llvm::zip(results, earlier))
      result.elements[isa<tile::FoldOp>(op) ? line : at] =
          values.getTile(sofar).elements[0];
  }
  for (auto [value, result] : llvm::zip(op->getResults(), results))
    (void)values.define(value, std::move(result));
  return success();
}

void Interpreter::tallyTerms(int64_t terms) {
  depth += terms;
  work.depth = std::max(work.depth, depth);
}

void Interpreter::tallyProduct(Type element, int64_t inner, int64_t results) {
  work.operations += 2.0 * inner * results;
  work.multipliesFp8 |= tile::isFp8(element);
  tallyTerms(element.isF32() ? 2 * inner : inner);
}

void Interpreter::tallyAccess(Value address,
                              llvm::SmallDenseSet<unsigned> &seen) {
  unsigned index = tile::TensorArgument::of(address).index;
  if (seen.insert(index).second)
    work.bytes += tensors[index].getNumBytes();
}

void Interpreter::tally(Operation *op) {
  if (auto product = dyn_cast<tile::DotOp>(op)) {
    RankedTensorType lhs = product.getLhs().getType();
    tallyProduct(lhs.getElementType(), lhs.getDimSize(1),
                 product.getType().getNumElements());
  } else if (auto matmul = dyn_cast<tile::MatmulOp>(op)) {
    if (int64_t steps = values.countSteps(matmul)) {
      tallyProduct(matmul.getLoadedType(0).getElementType(),
                   steps * matmul.getStep(), matmul.getType().getNumElements());
      tallyAccess(matmul.getLhs(), loaded);
      tallyAccess(matmul.getRhs(), loaded);
    }
  } else if (auto reduction = dyn_cast<tile::ReduceOp>(op)) {
    RankedTensorType source = reduction.getSource().getType();
    if (reduction.getKind() == tile::Reduction::Sum &&
        isa<FloatType>(source.getElementType()))
      tallyTerms(source.getDimSize(reduction.getReducedAxis()));
  } else if (auto squares = dyn_cast<tile::SqReduceOp>(op)) {
    tallyTerms(squares.getSource().getType().getDimSize(1));
  }
  llvm::TypeSwitch<Operation *>(op)
      .Case<tile::CumsumOp, tile::FoldOp, tile::ScanOp>([&](auto lines) {
        if (llvm::any_of(op->getOperands(), [](Value source) {
              return getElementType(source.getType()).isFloat();
            }))
          tallyTerms(cast<ShapedType>(op->getOperand(0).getType())
                         .getDimSize(lines.getAxis() == tile::Axis::Rows));
      });
  if (isa<tile::LoadOp, tile::LoadScalarOp, tile::GatherOp, tile::AtomicOp>(op))
    tallyAccess(op->getOperand(0), loaded);
  if (isa<tile::StoreOp, tile::ScatterOp, tile::AtomicOp>(op))
    tallyAccess(op->getOperand(0), stored);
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
  tally(op);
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
      .Default([&](Operation *op) { return values.run(op); });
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
  int64_t mostSums = 0;
  for (auto [element, count] : values.getAtomicSums())
    mostSums = std::max(mostSums, count);
  work.depth += mostSums;
  return work;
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
  llvm::Expected<Arguments> scratch = arguments.clone();
  if (!scratch)
    return emitError(kernel.getLoc(), toString(scratch.takeError()));
  return run(kernel, *scratch);
}
