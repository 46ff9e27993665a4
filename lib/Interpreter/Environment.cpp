//===- Environment.cpp - Run single ops -----------------------------------===//

#include "tilewright/Interpreter/Environment.h"
#include "PerElement.h"
#include "tilewright/Interpreter/Dot.h"
#include "tilewright/Interpreter/Evaluate.h"
#include "tilewright/Interpreter/Reduce.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::interp;

uint64_t interp::countTrips(int64_t lower, int64_t upper, int64_t step) {
  if (step <= 0 || upper <= lower)
    return 0;
  return (uint64_t(upper) - uint64_t(lower) - 1) / step + 1;
}

Environment::Environment(tile::KernelOp kernel, Arguments &arguments,
                         Fp8Sums sums, raw_ostream &prints)
    : sums(sums), prints(prints) {
  for (auto [index, tensor] : llvm::enumerate(arguments.values)) {
    Value value = kernel.getBody()->getArgument(index);
    if (tensor.getRank() == 0)
      (void)define(value, Tile(tensor.getType(), {}, tensor.get(0)));
    else
      (void)define(value, Address{View(tensor), {}});
  }
  for (auto [index, size] : llvm::enumerate(arguments.dims))
    defineInteger(kernel.getDimValue(index), size);
}

Address Environment::getAddress(Value base, ValueRange offsets) {
  Address address = std::get<Address>(*data[base]);
  for (Value offset : offsets)
    address.offsets.push_back(getInteger(offset));
  return address;
}

void Environment::defineInteger(Value value, int64_t integer) {
  const ElementType &type = value.getType().isInteger()
                                ? getElementType(value.getType())
                                : *ElementType::named("index");
  Bits mask = llvm::maskTrailingOnes<Bits>(type.width);
  (void)define(value, Tile(type, {}, integer & mask));
}

/// Reads every source first, since a loop may yield its own arguments swapped.
void Environment::assign(ValueRange targets, ValueRange sources) {
  SmallVector<Datum> read;
  for (Value source : sources)
    read.push_back(data[source]);
  for (auto [target, datum] : llvm::zip_equal(targets, read))
    data[target] = std::move(datum);
}

LogicalResult Environment::runPerElement(Operation *op) {
  auto lookup = [&](Value value) -> const Tile & { return getTile(value); };
  if (auto read = dyn_cast<tile::GatherOp>(op))
    return define(read, gather(read, getView(read.getTensor()), lookup));
  if (auto atomic = dyn_cast<tile::AtomicOp>(op))
    return define(atomic, update(atomic, getView(atomic.getTensor()), lookup,
                                 atomicSums));
  if (auto assertion = dyn_cast<tile::AssertOp>(op)) {
    if (llvm::is_contained(getTile(assertion.getCondition()).elements, 0))
      return op->emitError() << "assertion failed: " << assertion.getMessage();
    return success();
  }
  if (auto write = dyn_cast<tile::ScatterOp>(op))
    scatter(write, getView(write.getTensor()), lookup);
  else if (auto message = dyn_cast<tile::PrintOp>(op))
    print(message, prints, lookup);
  else
    return op->emitError("the interpreter cannot run inline PTX; this kernel "
                         "runs only on a GPU, and without --check");
  return success();
}

LogicalResult Environment::runLoad(tile::LoadOp op) {
  Address address = getAddress(op.getAddress(), op.getOffsets());
  Bits pad = op.getPad() ? getTile(op.getPad()).elements[0] : 0;
  ArrayRef<int64_t> shape = op.getType().getShape();
  return define(op, address.view.load(address.offsets, shape, pad));
}

LogicalResult Environment::runStore(tile::StoreOp op) {
  Address address = getAddress(op.getAddress(), op.getOffsets());
  address.view.store(address.offsets, getTile(op.getValue()));
  return success();
}

LogicalResult Environment::runAdvance(tile::AdvanceOp op) {
  Address address = getAddress(op.getPointer());
  OperandRange distances = op.getDistances();
  for (auto [offset, distance] : llvm::zip_equal(
           MutableArrayRef(address.offsets).take_back(distances.size()),
           distances))
    offset = uint64_t(offset) + getInteger(distance);
  return define(op, std::move(address));
}

LogicalResult Environment::runOnValues(Operation *op) {
  SmallVector<const Tile *, 3> operands;
  for (Value operand : op->getOperands())
    operands.push_back(std::get_if<Tile>(data[operand].get()));
  FailureOr<Tile> result = evaluate(op, operands);
  if (failed(result))
    return failure();
  return define(op->getResult(0), std::move(*result));
}

template <typename Op>
Tile Environment::multiply(Op op, const Tile &lhs, const Tile &rhs,
                           const Tile &acc) {
  if (sums == Fp8Sums::Truncated && lhs.type->isFp8())
    return truncatingDot(lhs, rhs, acc, op.getFast());
  if (op.getTf32())
    return dot(toTf32(lhs, /*rounds=*/true), toTf32(rhs, /*rounds=*/true), acc);
  return dot(lhs, rhs, acc);
}

int64_t Environment::countSteps(tile::MatmulOp op) {
  int64_t inner = std::max(getView(op.getLhs()).getSize(op.getLhsAxis()),
                           getView(op.getRhs()).getSize(op.getRhsAxis()));
  return countTrips(0, inner, op.getStep());
}

Tile Environment::loadOperand(tile::MatmulOp op, unsigned side, int64_t step) {
  Address address = side ? getAddress(op.getRhs(), op.getRhsOffsets())
                         : getAddress(op.getLhs(), op.getLhsOffsets());
  uint64_t axis = side ? op.getRhsAxis() : op.getLhsAxis();
  bool sumsLast = axis == address.offsets.size();
  address.offsets.insert(address.offsets.begin() + axis, step * op.getStep());
  Tile tile =
      address.view.load(address.offsets, op.getLoadedType(side).getShape());
  // A dot sums along its left operand's last axis, but its right one's first.
  if (sumsLast == (side == 1))
    tile = transpose(tile);
  return tile;
}

LogicalResult Environment::runMatmul(tile::MatmulOp op) {
  Tile acc(getElementType(op.getType()), op.getType().getShape());
  for (int64_t step = 0, steps = countSteps(op); step < steps; ++step) {
    if (isStopped && isStopped())
      return failure();
    acc = multiply(op, loadOperand(op, 0, step), loadOperand(op, 1, step), acc);
  }
  return define(op, std::move(acc));
}

template <typename Op>
LogicalResult Environment::runSort(Op op, bool descends) {
  int64_t count =
      op.getValues().getType().getDimSize(op.getAxis() == tile::Axis::Rows);
  auto [values, positions] =
      sort(getTile(op.getSource()), descends, count, op.getAxis());
  (void)define(op.getValues(), std::move(values));
  return define(op.getPositions(), std::move(positions));
}

LogicalResult Environment::run(Operation *op) {
  if (tile::isPerElement(op))
    return runPerElement(op);
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<scf::YieldOp, scf::ConditionOp, tile::YieldOp, tile::AbsentOp>(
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
        return define(op, multiply(op, getTile(op.getLhs()),
                                   getTile(op.getRhs()), getTile(op.getAcc())));
      })
      .Case([&](tile::TopOp op) { return runSort(op, /*descends=*/true); })
      .Case([&](tile::SortOp op) { return runSort(op, op.getDescending()); })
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

void Environment::forEachElement(Operation *access, ElementVisitor visit) {
  RankedTensorType type = tile::findTileType(access);
  auto lookup = [&](Value value) -> const Tile & { return getTile(value); };
  llvm::TypeSwitch<Operation *>(access)
      .Case<tile::LoadOp, tile::LoadScalarOp, tile::StoreOp>([&](auto op) {
        Address address = getAddress(op.getAddress(), op.getOffsets());
        address.view.forEachElement(
            address.offsets, type ? type.getShape() : ArrayRef<int64_t>(),
            visit);
      })
      .Case<tile::GatherOp, tile::ScatterOp, tile::AtomicOp>([&](auto op) {
        forEachActive(op, type ? type.getNumElements() : 1,
                      getView(op.getTensor()), lookup, visit);
      });
}
