//===- Interpreter.cpp - Control flow and memory --------------------------===//

#include "tilewright/Interpreter/Interpreter.h"
#include "PerElement.h"
#include "tilewright/Interpreter/Dot.h"
#include "tilewright/Interpreter/Evaluate.h"
#include "tilewright/Interpreter/View.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <variant>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

namespace {
/// A block pointer; or, with no offsets, a tensor, a view or a descriptor.
struct Address {
  View view;
  SmallVector<int64_t, tile::maxTensorRank> offsets;
};

/// Values never change, so loops and branches pass them on without a copy.
/// Null stands for a value that was not computed.
using Datum = std::shared_ptr<const std::variant<Tile, Address>>;

class Interpreter {
public:
  /// With `skipsTiles`, ops on tiles are only tallied. If the tally turns out
  /// to depend on one of them, the run fails, with no diagnostic.
  Interpreter(Fp8Sums sums, bool skipsTiles, raw_ostream &prints)
      : sums(sums), skipsTiles(skipsTiles), prints(prints) {}

  FailureOr<Work> run(tile::KernelOp kernel, Arguments &arguments);

private:
  LogicalResult run(Block &block);
  LogicalResult run(Operation *op);
  LogicalResult runGrid(tile::GridOp grid, unsigned axis);
  LogicalResult runFor(scf::ForOp loop);
  LogicalResult runWhile(scf::WhileOp loop);
  LogicalResult runIf(scf::IfOp branch);
  LogicalResult runPerElement(Operation *op);
  LogicalResult runLoad(tile::LoadOp op);
  LogicalResult runStore(tile::StoreOp op);
  LogicalResult runAdvance(tile::AdvanceOp op);
  LogicalResult runOnValues(Operation *op);
  LogicalResult runMatmul(tile::MatmulOp op);

  Tile multiply(const Tile &lhs, const Tile &rhs, const Tile &acc, bool fast);
  int64_t countSteps(tile::MatmulOp op);
  bool isSkipped(Operation *op);
  bool areComputed(ValueRange values);
  void tally(Operation *op);
  void tallyProduct(Type element, int64_t inner, int64_t results);
  void tallyTerms(int64_t terms);
  void tallyAccess(Value address, llvm::SmallDenseSet<unsigned> &seen);

  const Tile &getTile(Value value) { return std::get<Tile>(*data[value]); }
  int64_t getInteger(Value value) { return getTile(value).getInteger(); }
  const View &getView(Value value) {
    return std::get<Address>(*data[value]).view;
  }
  Address getAddress(Value base, ValueRange offsets = {});

  template <typename T>
  LogicalResult define(Value value, T content) {
    data[value] = std::make_shared<Datum::element_type>(std::move(content));
    return success();
  }
  void defineInteger(Value value, int64_t integer);
  void assign(ValueRange targets, ValueRange sources);

  Fp8Sums sums;
  bool skipsTiles;
  raw_ostream &prints;
  DenseMap<Value, Datum> data;

  ArrayRef<HostTensor> tensors;
  Work work;
  int64_t depth = 0;
  AtomicSums atomicSums;
  /// Positions among the arguments. `written` is known before the run.
  llvm::SmallDenseSet<unsigned> loaded, stored, written;
};
} // namespace

Address Interpreter::getAddress(Value base, ValueRange offsets) {
  Address address = std::get<Address>(*data[base]);
  for (Value offset : offsets)
    address.offsets.push_back(getInteger(offset));
  return address;
}

void Interpreter::defineInteger(Value value, int64_t integer) {
  const ElementType &type = getElementType(value.getType());
  Bits mask = llvm::maskTrailingOnes<Bits>(type.width);
  (void)define(value, Tile(type, {}, integer & mask));
}

/// Reads every source first, since a loop may yield its own arguments swapped.
void Interpreter::assign(ValueRange targets, ValueRange sources) {
  SmallVector<Datum> read;
  for (Value source : sources)
    read.push_back(data[source]);
  for (auto [target, datum] : llvm::zip_equal(targets, read))
    data[target] = std::move(datum);
}

/// Counting trips keeps a loop finite where its last step would overflow.
static uint64_t countTrips(int64_t lower, int64_t upper, int64_t step) {
  if (step <= 0 || upper <= lower)
    return 0;
  return (uint64_t(upper) - uint64_t(lower) - 1) / step + 1;
}

LogicalResult Interpreter::runGrid(tile::GridOp grid, unsigned axis) {
  if (axis == grid.getBounds().size()) {
    llvm::SaveAndRestore depthBeforeGrid(depth);
    return run(*grid.getBody());
  }
  int64_t step = grid.getSteps()[axis];
  uint64_t trips = countTrips(0, getInteger(grid.getBounds()[axis]), step);
  for (uint64_t trip = 0; trip < trips; ++trip) {
    defineInteger(grid.getBody()->getArgument(axis), trip * step);
    if (failed(runGrid(grid, axis + 1)))
      return failure();
  }
  return success();
}

LogicalResult Interpreter::runFor(scf::ForOp loop) {
  int64_t lower = getInteger(loop.getLowerBound());
  int64_t step = getInteger(loop.getStep());
  uint64_t trips = countTrips(lower, getInteger(loop.getUpperBound()), step);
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
    if (!getInteger(condition.getCondition())) {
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

LogicalResult Interpreter::runPerElement(Operation *op) {
  auto lookup = [&](Value value) -> const Tile & { return getTile(value); };
  if (auto read = dyn_cast<tile::GatherOp>(op))
    return define(read, gather(read, getView(read.getTensor()), lookup));
  if (auto atomic = dyn_cast<tile::AtomicOp>(op))
    return define(atomic, update(atomic, getView(atomic.getTensor()), lookup,
                                 atomicSums));
  if (auto write = dyn_cast<tile::ScatterOp>(op))
    scatter(write, getView(write.getTensor()), lookup);
  else if (auto message = dyn_cast<tile::PrintOp>(op))
    print(message, prints, lookup);
  else
    return op->emitError("the interpreter cannot run inline PTX; this kernel "
                         "runs only on a GPU, and without --check");
  return success();
}

LogicalResult Interpreter::runIf(scf::IfOp branch) {
  Region &taken = getInteger(branch.getCondition()) ? branch.getThenRegion()
                                                    : branch.getElseRegion();
  if (taken.empty())
    return success();
  if (failed(run(taken.front())))
    return failure();
  assign(branch.getResults(), taken.front().getTerminator()->getOperands());
  return success();
}

LogicalResult Interpreter::runLoad(tile::LoadOp op) {
  Address address = getAddress(op.getAddress(), op.getOffsets());
  Bits pad = op.getPad() ? getTile(op.getPad()).elements[0] : 0;
  ArrayRef<int64_t> shape = op.getType().getShape();
  return define(op, address.view.load(address.offsets, shape, pad));
}

LogicalResult Interpreter::runStore(tile::StoreOp op) {
  Address address = getAddress(op.getAddress(), op.getOffsets());
  address.view.store(address.offsets, getTile(op.getValue()));
  return success();
}

LogicalResult Interpreter::runAdvance(tile::AdvanceOp op) {
  Address address = getAddress(op.getPointer());
  OperandRange distances = op.getDistances();
  for (auto [offset, distance] : llvm::zip_equal(
           MutableArrayRef(address.offsets).take_back(distances.size()),
           distances))
    offset = uint64_t(offset) + getInteger(distance);
  return define(op, std::move(address));
}

LogicalResult Interpreter::runOnValues(Operation *op) {
  SmallVector<const Tile *, 3> operands;
  for (Value operand : op->getOperands())
    operands.push_back(std::get_if<Tile>(data[operand].get()));
  FailureOr<Tile> result = evaluate(op, operands);
  if (failed(result))
    return failure();
  return define(op->getResult(0), std::move(*result));
}

Tile Interpreter::multiply(const Tile &lhs, const Tile &rhs, const Tile &acc,
                           bool fast) {
  if (sums == Fp8Sums::Truncated && lhs.type->isFp8())
    return truncatingDot(lhs, rhs, acc, fast);
  return dot(lhs, rhs, acc);
}

int64_t Interpreter::countSteps(tile::MatmulOp op) {
  int64_t inner = std::max(getView(op.getLhs()).getSize(op.getLhsAxis()),
                           getView(op.getRhs()).getSize(op.getRhsAxis()));
  return countTrips(0, inner, op.getStep());
}

LogicalResult Interpreter::runMatmul(tile::MatmulOp op) {
  // A dot sums along its left operand's last axis, but its right one's first.
  auto loadOperand = [&](unsigned side, int64_t k) {
    Address address = side ? getAddress(op.getRhs(), op.getRhsOffsets())
                           : getAddress(op.getLhs(), op.getLhsOffsets());
    uint64_t axis = side ? op.getRhsAxis() : op.getLhsAxis();
    bool sumsLast = axis == address.offsets.size();
    address.offsets.insert(address.offsets.begin() + axis, k);
    Tile tile =
        address.view.load(address.offsets, op.getLoadedType(side).getShape());
    if (sumsLast == (side == 1))
      tile = transpose(tile);
    return tile;
  };
  Tile acc(getElementType(op.getType()), op.getType().getShape());
  for (int64_t step = 0, steps = countSteps(op); step < steps; ++step) {
    int64_t k = step * op.getStep();
    acc = multiply(loadOperand(0, k), loadOperand(1, k), acc, op.getFast());
  }
  return define(op, std::move(acc));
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
    if (int64_t steps = countSteps(matmul)) {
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

bool Interpreter::areComputed(ValueRange values) {
  return llvm::all_of(values,
                      [&](Value value) { return data[value] != nullptr; });
}

bool Interpreter::isSkipped(Operation *op) {
  if (!skipsTiles || op->getNumRegions() != 0)
    return false;
  if (tile::isObservable(op) || isa<tile::PtxOp>(op))
    return true;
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
      data[result] = nullptr;
    return success();
  }
  if (tile::isPerElement(op))
    return runPerElement(op);
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](scf::WhileOp loop) { return runWhile(loop); })
      .Case([&](tile::GridOp grid) { return runGrid(grid, 0); })
      .Case([&](scf::ForOp loop) { return runFor(loop); })
      .Case([&](scf::IfOp branch) { return runIf(branch); })
      .Case<scf::YieldOp, scf::ConditionOp, tile::AbsentOp>(
          [](Operation *) { return success(); })
      .Case([&](tile::LoadOp op) { return runLoad(op); })
      .Case([&](tile::LoadScalarOp op) {
        Address address = getAddress(op.getAddress(), op.getOffsets());
        return define(op, address.view.load(address.offsets, /*shape=*/{}));
      })
      .Case([&](tile::InBoundsOp op) {
        Address address = getAddress(op.getTensor(), op.getOffsets());
        return define(op, address.view.getInside(address.offsets,
                                                 op.getType().getShape()));
      })
      .Case([&](tile::ViewOp op) {
        View part = getView(op.getTensor())
                        .narrow(op.getAxis(), getInteger(op.getStart()),
                                getInteger(op.getSize()));
        return define(op, Address{part, {}});
      })
      .Case([&](tile::DimOp op) {
        defineInteger(op, getView(op.getTensor()).getSize(op.getAxis()));
        return success();
      })
      .Case([&](tile::MatmulOp op) { return runMatmul(op); })
      .Case([&](tile::DotOp op) {
        return define(op, multiply(getTile(op.getLhs()), getTile(op.getRhs()),
                                   getTile(op.getAcc()), op.getFast()));
      })
      .Case([&](tile::StoreOp op) { return runStore(op); })
      .Case([&](tile::AdvanceOp op) { return runAdvance(op); })
      .Case([&](tile::BlockPtrOp op) {
        return define(op, getAddress(op.getTensor(), op.getOffsets()));
      })
      .Case([&](tile::DescriptorOp op) {
        return define(op, getAddress(op.getTensor()));
      })
      .Default([&](Operation *op) { return runOnValues(op); });
}

LogicalResult Interpreter::run(Block &block) {
  for (Operation &op : block)
    if (failed(run(&op)))
      return failure();
  return success();
}

FailureOr<Work> Interpreter::run(tile::KernelOp kernel, Arguments &arguments) {
  tensors = arguments.values;
  for (auto [index, tensor] : llvm::enumerate(arguments.values)) {
    Value value = kernel.getBody()->getArgument(index);
    if (tensor.getRank() == 0)
      (void)define(value, Tile(tensor.getType(), {}, tensor.get(0)));
    else
      (void)define(value, Address{View(tensor), {}});
    if (tile::isWritten(kernel, index))
      written.insert(index);
  }
  for (auto [index, size] : llvm::enumerate(arguments.dims))
    defineInteger(kernel.getDimValue(index), size);
  if (failed(run(*kernel.getBody())))
    return failure();
  int64_t mostSums = 0;
  for (auto [element, count] : atomicSums)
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
                            Fp8Sums sums, raw_ostream &prints) {
  return Interpreter(sums, /*skipsTiles=*/false, prints).run(kernel, arguments);
}

FailureOr<Work> interp::countWork(tile::KernelOp kernel, Arguments &arguments) {
  FailureOr<Work> work =
      Interpreter(Fp8Sums::InF32, /*skipsTiles=*/true, llvm::nulls())
          .run(kernel, arguments);
  if (succeeded(work))
    return work;
  llvm::Expected<Arguments> scratch = arguments.clone();
  if (!scratch)
    return emitError(kernel.getLoc(), toString(scratch.takeError()));
  return run(kernel, *scratch);
}
