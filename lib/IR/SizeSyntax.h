//===- SizeSyntax.h - Integer expressions in kernel source ------*- C++ -*-===//
//
// Sizes in tile types, grid steps and signatures share one grammar:
//
//   size := term (("+" | "-") term)*
//   term := atom (("*" | "floordiv" | "ceildiv" | "mod") atom)*
//   atom := INTEGER | "#" ALIAS | DIMENSION | "bytes" "(" TYPE ")"
//         | "(" size ")"
//
// Any atom may be negated. An alias of true counts as 1, and one of false as 0.
// An offset has values, such as `%m`, in place of dimensions.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_IR_SIZESYNTAX_H
#define TILEWRIGHT_LIB_IR_SIZESYNTAX_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/OpImplementation.h"

namespace tilewright::tile {

/// A dimension's name, and where it first appears.
struct DimName {
  llvm::StringRef name;
  llvm::SMLoc location;
};

/// The limit on a number in a size. It keeps the product of two within 64 bits.
constexpr int64_t maxSizeConstant = int64_t(1) << 31;

/// Why the grammar could not spell `size`, which came in generic form; or
/// nothing.
std::string findSizeFault(mlir::AffineExpr size);

/// The number that `integer` was written as, whatever its type. One that is
/// past 64 bits gives the largest that fits.
int64_t getWrittenNumber(mlir::IntegerAttr integer);

/// Parses a size whose symbols index `dims`, to which new names are added.
mlir::ParseResult parseSize(mlir::AsmParser &parser, mlir::AffineExpr &size,
                            llvm::SmallVectorImpl<DimName> &dims);

using OffsetValues =
    llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand>;

/// Parses an offset whose symbols index `values`, to which its own are added.
mlir::ParseResult parseOffset(mlir::OpAsmParser &parser,
                              mlir::AffineExpr &offset, OffsetValues &values);

/// Parses `true`, `false`, or an alias of one.
mlir::ParseResult parseFlag(mlir::AsmParser &parser, bool &flag);

/// Parses a size that names no dimension.
mlir::ParseResult parseConstantSize(mlir::AsmParser &parser, int64_t &size);

} // namespace tilewright::tile

#endif // TILEWRIGHT_LIB_IR_SIZESYNTAX_H
