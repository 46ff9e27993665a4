//===- Environment.h - The values of a running kernel -----------*- C++ -*-===//

#ifndef TILEWRIGHT_INTERPRETER_ENVIRONMENT_H
#define TILEWRIGHT_INTERPRETER_ENVIRONMENT_H

#include "tilewright/Interpreter/Interpreter.h"
#include "tilewright/Interpreter/View.h"

#include <variant>

namespace tilewright::interp {

/// A block pointer; or, with no offsets, a tensor, a view or a descriptor.
struct Address {
  View view;
  llvm::SmallVector<int64_t, tile::maxTensorRank> offsets;
};

/// Values never change, so loops and branches pass them on without a copy.
/// Null stands for a value that was not computed.
using Datum = std::shared_ptr<const std::variant<Tile, Address>>;

/// How many floats atomics have added to each element, by tensor and offset.
using AtomicSums = llvm::DenseMap<std::pair<HostTensor *, int64_t>, int64_t>;

/// Counting trips keeps a loop finite where its last step would overflow.
uint64_t countTrips(int64_t lower, int64_t upper, int64_t step);

/// Runs single ops, and holds their results. Control flow is the caller's.
class Environment {
public:
  Environment(tile::KernelOp kernel, Arguments &arguments,
              Fp8Sums sums = Fp8Sums::InF32,
              llvm::raw_ostream &prints = llvm::nulls());

  /// Runs an op that has no region, and is not of the `cta` dialect.
  mlir::LogicalResult run(mlir::Operation *op);

  /// Visits what a load, a store, a gather, a scatter or an atomic would touch.
  void forEachElement(mlir::Operation *access, ElementVisitor visit);

  /// Adds a tile of floats to a block of a tensor, as an atomic does.
  static void add(const Address &to, const Tile &tile);

  Datum &operator[](mlir::Value value) { return data[value]; }
  const Tile &getTile(mlir::Value value) {
    return std::get<Tile>(*data[value]);
  }
  int64_t getInteger(mlir::Value value) { return getTile(value).getInteger(); }
  const View &getView(mlir::Value value) {
    return std::get<Address>(*data[value]).view;
  }
  Address getAddress(mlir::Value base, mlir::ValueRange offsets = {});

  template <typename T>
  mlir::LogicalResult define(mlir::Value value, T content) {
    data[value] = std::make_shared<Datum::element_type>(std::move(content));
    return mlir::success();
  }
  /// A value that is not of an integer type holds `integer` as an index does.
  void defineInteger(mlir::Value value, int64_t integer);
  void assign(mlir::ValueRange targets, mlir::ValueRange sources);

  int64_t countSteps(tile::MatmulOp op);
  /// The left or the right operand of a step's dot.
  Tile loadOperand(tile::MatmulOp op, unsigned side, int64_t step);
  const AtomicSums &getAtomicSums() const { return atomicSums; }

  /// See interp::run.
  llvm::function_ref<bool()> isStopped;

private:
  mlir::LogicalResult runPerElement(mlir::Operation *op);
  mlir::LogicalResult runLoad(tile::LoadOp op);
  mlir::LogicalResult runStore(tile::StoreOp op);
  mlir::LogicalResult runAdvance(tile::AdvanceOp op);
  mlir::LogicalResult runOnValues(mlir::Operation *op);
  mlir::LogicalResult runMatmul(tile::MatmulOp op);
  template <typename Op>
  mlir::LogicalResult runSort(Op op, bool descends);
  template <typename Op>
  Tile multiply(Op op, const Tile &lhs, const Tile &rhs, const Tile &acc);

  Fp8Sums sums;
  llvm::raw_ostream &prints;
  llvm::DenseMap<mlir::Value, Datum> data;
  AtomicSums atomicSums;
};

} // namespace tilewright::interp

#endif // TILEWRIGHT_INTERPRETER_ENVIRONMENT_H
