//===- Tile.h - The tile dialect --------------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_IR_TILE_H
#define TILEWRIGHT_IR_TILE_H

#include "tilewright/Layout/Layout.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"

#include <mutex>

namespace tilewright {

/// Whether `root`, or any op inside it, `matches`.
inline bool hasOp(mlir::Operation *root,
                  llvm::function_ref<bool(mlir::Operation *)> matches) {
  auto visit = [&](mlir::Operation *op) {
    return matches(op) ? mlir::WalkResult::interrupt()
                       : mlir::WalkResult::advance();
  };
  return root->walk(visit).wasInterrupted();
}

/// Whether `root`, or any op inside it, is one of `Ops`.
template <typename... Ops>
bool contains(mlir::Operation *root) {
  return hasOp(root, llvm::IsaPred<Ops...>);
}

} // namespace tilewright

namespace tilewright::tile {

/// The parser stops at these, and does not wait for the verifier, because its
/// work grows with their product.
constexpr size_t maxArguments = 64, maxDims = 64;
/// The most axes that a tensor argument has. It is also TMA's limit.
constexpr unsigned maxTensorRank = 5;
/// The most elements that a tile has.
constexpr int64_t maxTileElements = 1 << 20;

/// Whether `type` is a tensor with a static shape and one or two axes.
bool isTile(mlir::Type type);

/// Whether a kernel, an argument or a dimension may have `name`.
bool isIdentifier(llvm::StringRef name);

/// Whether scalars, tiles and tensors may hold `type`.
bool isElementType(mlir::Type type);

/// The element types, for messages.
constexpr llvm::StringLiteral elementTypeNames =
    "i1, i8, i16, i32, i64, index, f8E4M3FN, f8E5M2, f16, bf16 and f32";

bool isFp8(mlir::Type type);

/// The size of an element in memory. An `i1` takes one byte, an `index` eight.
unsigned getElementBytes(mlir::Type type);
int64_t getTileBytes(mlir::RankedTensorType tile);
/// How many elements of `type` fill `Target::unitBytes`.
int64_t getUnitElements(mlir::Type type);

/// A scalar or a tile like `type`, with other elements.
mlir::Type withElement(mlir::Type type, mlir::Type element);

inline mlir::Type getMaskType(mlir::Type type) {
  return withElement(type, mlir::IntegerType::get(type.getContext(), 1));
}

/// Prints a size as a signature spells it. Its symbols index the names `dims`.
void printSize(llvm::raw_ostream &out, mlir::AffineExpr size,
               mlir::ArrayAttr dims);

/// The value of a size, given those of its symbols; none if it overflows.
std::optional<int64_t> evaluateSize(mlir::AffineExpr size,
                                    llvm::ArrayRef<int64_t> dims);

// The traits that TileInterfaces.td explains.
template <typename Op>
struct Replaced : mlir::OpTrait::TraitBase<Op, Replaced> {};
template <typename Op>
struct PerElement : mlir::OpTrait::TraitBase<Op, PerElement> {};

} // namespace tilewright::tile

#include "tilewright/IR/Tile.dialect.h.inc"
#include "tilewright/IR/Tile.enum.h.inc"
#include "tilewright/IR/Tile.interface.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/IR/Tile.typedef.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/IR/Tile.attrdef.h.inc"
#define GET_OP_CLASSES
#include "tilewright/IR/Tile.op.h.inc"

namespace tilewright::tile {

/// The argument or view that a descriptor or a block pointer is for. Any other
/// address is its own. In verified IR this is never null.
mlir::Value getTensorOf(mlir::Value address);

/// The kernel argument behind a tensor, a view, a descriptor or a block
/// pointer.
struct TensorArgument {
  KernelOp kernel;
  /// Past the kernel's arguments if a parameter has dropped this one.
  unsigned index = 0;
  ArgumentAttr declaration;

  /// Traces `address` back to its argument. In verified IR this succeeds.
  static TensorArgument of(mlir::Value address);

  explicit operator bool() const { return kernel != nullptr; }
  FactsAttr getFacts() { return kernel.getFactsOf(index); }
  llvm::StringRef getName() { return declaration.getName(); }
};

/// Whether `op` is in an arm of a branch that a constant rules out.
bool neverRuns(mlir::Operation *op);

/// Whether the kernel reads or writes the argument at `index` anywhere.
bool isRead(KernelOp kernel, unsigned index);
bool isWritten(KernelOp kernel, unsigned index);

/// Checks, on behalf of `op`, that a tile of type `to` lies within one of type
/// `from` at the given offsets and steps.
mlir::LogicalResult verifySlice(mlir::Operation *op,
                                mlir::RankedTensorType from,
                                mlir::RankedTensorType to,
                                llvm::ArrayRef<int64_t> offsets,
                                llvm::ArrayRef<int64_t> steps);

/// Checks, on behalf of `op`, the element types of a dot.
mlir::LogicalResult verifyProductTypes(mlir::Operation *op, mlir::Type lhs,
                                       mlir::Type rhs, mlir::Type acc);

/// Whether `op` is one of the `arith` and `math` ops that kernels may apply to
/// scalars, or to each element of tiles.
bool isElementwise(mlir::Operation *op);

/// Whether a pass has to replace `op`, since it has no lowering.
bool isReplaced(mlir::Operation *op);

inline bool isPerElement(mlir::Operation *op) {
  return op->hasTrait<PerElement>();
}

/// The type of the first tile among the operands and results of `op`, or null.
mlir::RankedTensorType findTileType(mlir::Operation *op);

/// Whether `op` does something that can be seen from outside the kernel.
bool isObservable(mlir::Operation *op);

/// Refuses a scalar where an upstream op within `root` wants a tile. This comes
/// before their verifiers, which give no remedy, and crash on such a select.
mlir::LogicalResult verifyScalarsApart(mlir::Operation *root);

/// Gives two axes to each tile that has more, all of size 1 but the last two.
void dropLeadingAxes(mlir::Region &region);

/// Makes each offset of a verified kernel one value, by writing out its sums,
/// and each index a scalar or a whole tile.
void expandOffsets(KernelOp kernel);

/// Whether `op` has something that expandOffsets would write out.
bool hasShorthand(mlir::Operation *op);

/// Replaces each call in the kernels of a verified module with the body of its
/// function, and erases the functions. The result has to be verified again.
mlir::LogicalResult inlineCalls(mlir::ModuleOp module);

} // namespace tilewright::tile

#endif // TILEWRIGHT_IR_TILE_H
