//===- Interpreter.cpp - Control flow and memory --------------------------===//

#include "tilewright/Interpreter/Interpreter.h"
#include "tilewright/Interpreter/Evaluate.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <variant>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

namespace {
/// A block pointer; or, with no offsets, a tensor or a descriptor.
struct Address {
  HostTensor *tensor;
  SmallVector<int64_t, tile::maxTensorRank> offsets;
};

/// Values never change, so loops and branches pass them on without a copy.
using Datum = std::shared_ptr<const std::variant<Tile, Address>>;

class Interpreter {
public:
  /// With `count`, ops on tiles are tallied there instead of being run.
  explicit Interpreter(Work *count = nullptr) : count(count) {}

  LogicalResult run(tile::KernelOp kernel, Arguments &arguments);

private:
  LogicalResult run(Block &block);
  LogicalResult run(Operation *op);
  LogicalResult runGrid(tile::GridOp grid, unsigned axis);
  LogicalResult runFor(scf::ForOp loop);
  LogicalResult runIf(scf::IfOp branch);
  LogicalResult runLoad(tile::LoadOp op);
  LogicalResult runStore(tile::StoreOp op);
  LogicalResult runAdvance(tile::AdvanceOp op);
  LogicalResult runOnValues(Operation *op);
  void tally(Operation *op);

  const Tile &getTile(Value value) { return std::get<Tile>(*data[value]); }
  int64_t getInteger(Value value) { return getTile(value).getInteger(); }
  Address getAddress(Value base, ValueRange offsets = {});

  template <typename T>
  LogicalResult define(Value value, T content) {
    data[value] = std::make_shared<Datum::element_type>(std::move(content));
    return success();
  }
  void defineInteger(Value value, int64_t integer);
  void assign(ValueRange targets, ValueRange sources);

  DenseMap<Value, Datum> data;
  Work *count;
  int64_t depth = 0;
  SmallPtrSet<HostTensor *, 8> loaded, stored;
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
  return define(op, load(*address.tensor, address.offsets, shape, pad));
}

LogicalResult Interpreter::runStore(tile::StoreOp op) {
  Address address = getAddress(op.getAddress(), op.getOffsets());
  store(*address.tensor, address.offsets, getTile(op.getValue()));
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

void Interpreter::tally(Operation *op) {
  if (auto product = dyn_cast<tile::DotOp>(op)) {
    int64_t inner = product.getLhs().getType().getDimSize(1);
    count->operations += 2.0 * inner * product.getType().getNumElements();
    depth += inner;
    count->depth = std::max(count->depth, depth);
  } else if (isa<tile::LoadOp, tile::StoreOp>(op)) {
    HostTensor *tensor = getAddress(op->getOperand(0)).tensor;
    if ((isa<tile::LoadOp>(op) ? loaded : stored).insert(tensor).second)
      count->bytes += tensor->getNumBytes();
  }
}

/// No op makes a scalar from a tile, so control flow never needs these ops.
static bool isTileWork(Operation *op) {
  return op->getNumRegions() == 0 &&
         (isa<tile::StoreOp>(op) ||
          llvm::any_of(op->getResultTypes(), tile::isTile));
}

LogicalResult Interpreter::run(Operation *op) {
  if (count && isTileWork(op)) {
    tally(op);
    return success();
  }
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](tile::GridOp grid) { return runGrid(grid, 0); })
      .Case([&](scf::ForOp loop) { return runFor(loop); })
      .Case([&](scf::IfOp branch) { return runIf(branch); })
      .Case([&](scf::YieldOp) { return success(); })
      .Case([&](tile::LoadOp op) { return runLoad(op); })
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

LogicalResult Interpreter::run(tile::KernelOp kernel, Arguments &arguments) {
  for (auto [index, tensor] : llvm::enumerate(arguments.values)) {
    Value value = kernel.getBody()->getArgument(index);
    if (tensor.getRank() == 0)
      (void)define(value, Tile(tensor.getType(), {}, tensor.get(0)));
    else
      (void)define(value, Address{&tensor, {}});
  }
  for (auto [index, size] : llvm::enumerate(arguments.dims))
    defineInteger(kernel.getDimValue(index), size);
  return run(*kernel.getBody());
}

LogicalResult interp::run(tile::KernelOp kernel, Arguments &arguments) {
  return Interpreter().run(kernel, arguments);
}

FailureOr<Work> interp::countWork(tile::KernelOp kernel, Arguments &arguments) {
  Work count;
  if (failed(Interpreter(&count).run(kernel, arguments)))
    return failure();
  return count;
}
