//===- Fusion.h - What one element of each result is ------------*- C++ -*-===//
//
// Following the indexing maps back from a function's results leaves no tensor
// but its arguments. A matmul, a transpose and a broadcast bias become
//
//   result[i, j] = addf(sum over k of mulf(a[j, k], b[k, i]), bias[j])
//
// where i, j and k are axes. Each sum has an axis of its own, and axes that
// must be equally long share a size. A term knows the axes that it varies
// along, which give both the shape of its tile and the loop that it belongs in.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_CONVERSION_FUSION_H
#define TILEWRIGHT_CONVERSION_FUSION_H

#include "tilewright/IR/Tile.h"

#include <deque>

namespace tilewright::conversion {

/// Those of the results come first, in their order.
using Axis = int;
using Axes = llvm::SmallVector<Axis, 4>;
/// In place of an axis: the position zero.
constexpr Axis noAxis = -1;

struct Term {
  enum Kind {
    /// `value`.
    Constant,
    /// The size whose number is `number`.
    Extent,
    /// The one of `indices`.
    Position,
    /// The tensor or scalar whose number is `number`, at `indices`.
    Element,
    /// The op `name` on the operands.
    Apply,
    /// The op `name` combines the first operand with the second, all `along`
    /// an axis.
    Reduce,
    /// The sum of the operands' products `along` an axis. Only the first varies
    /// along `rows`, and only the second along `columns`.
    Dot
  };

  Term(Kind kind, mlir::Type type, mlir::Operation *source)
      : kind(kind), type(type), source(source) {}

  bool isLoop() const { return kind == Reduce || kind == Dot; }
  bool variesAlong(Axis axis) const { return llvm::is_contained(axes, axis); }
  template <typename... Ops>
  bool is() const {
    return ((name == Ops::getOperationName()) || ...);
  }

  Kind kind;
  mlir::Type type;
  /// The op in the function's body that it came from.
  mlir::Operation *source;
  /// In rising order.
  Axes axes;
  llvm::SmallVector<const Term *, 2> operands;
  /// Whether it is a dot, or is computed from one.
  bool hasDot = false;

  mlir::TypedAttr value;
  unsigned number = 0;
  Axes indices;
  llvm::StringRef name, predicate;
  bool isCast = false, isApproximate = false;
  Axis along = noAxis, rows = noAxis, columns = noAxis;
};

/// An argument of the kernel. A scalar has no sizes.
struct Tensor {
  std::string name;
  mlir::Type element;
  llvm::SmallVector<unsigned> sizes;
  /// For a result, its element at `indices`.
  const Term *value = nullptr;
  Axes indices;
};

/// A whole function, as a term for each result.
struct Fusion {
  Fusion(mlir::func::FuncOp function, bool allowTf32)
      : function(function), allowTf32(allowTf32) {}

  Axis addAxis(unsigned size);
  /// These three give null after they report an error.
  const Term *add(Term term);
  const Term *addConstant(mlir::TypedAttr value, mlir::Operation *source);
  /// Combines `start` with `value` along some axes, by the op `name`. A sum of
  /// products of two matrices becomes a dot, of the last axes among `loops`
  /// that suit one.
  const Term *addReduction(llvm::StringRef name, const Term *start,
                           const Term *value, llvm::ArrayRef<Axis> along,
                           llvm::ArrayRef<Axis> loops, mlir::Operation *source);

  /// Whether a dot of f32 may round its operands, or loses nothing by it.
  bool takesTf32(const Term &dot) const;

  llvm::ArrayRef<Tensor> getResults() const {
    return llvm::ArrayRef(tensors).drop_while(
        [](const Tensor &tensor) { return !tensor.value; });
  }

  mlir::func::FuncOp function;
  bool allowTf32;
  /// The function's arguments, and then its results.
  llvm::SmallVector<Tensor, 0> tensors;
  /// The value of each size, if it is static.
  llvm::SmallVector<std::optional<int64_t>> fixedSizes;
  llvm::SmallVector<unsigned> sizeOfAxis;
  /// Each stands after its operands. Some may be of no use to any result.
  std::deque<Term> terms;
};

/// The value that the op `name` leaves others alone with; or null, if a kernel
/// cannot reduce by that op.
mlir::TypedAttr getIdentity(llvm::StringRef name, mlir::Type type);

/// Fills a fusion in from its function. Refuses, at its line, whatever a
/// kernel would not compute as linalg does.
mlir::LogicalResult readLinalg(Fusion &fusion);

} // namespace tilewright::conversion

#endif // TILEWRIGHT_CONVERSION_FUSION_H
