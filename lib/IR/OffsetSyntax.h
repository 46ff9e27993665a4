//===- OffsetSyntax.h - Offsets that are numbers and sums -------*- C++ -*-===//
//
// An offset is a size that may also name values. An op's parser cannot make
// other ops, so the values become its operands, and the rest its formula:
//
//   %x[%m + 64, 0]    operands: %m    formula: ()[s0] -> (s0 + 64, 0)
//
// Offsets that are all plain values have no formula. `expandOffsets` gives
// every op that form, before any analysis or the interpreter sees it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_IR_OFFSETSYNTAX_H
#define TILEWRIGHT_LIB_IR_OFFSETSYNTAX_H

#include "SizeSyntax.h"

namespace tilewright::tile {

/// Null if each offset is the value of the same number.
mlir::AffineMapAttr getFormula(llvm::ArrayRef<mlir::AffineExpr> offsets,
                               size_t values);

mlir::ParseResult parseOffsets(
    mlir::OpAsmParser &parser, OffsetValues &values,
    mlir::AffineMapAttr &formula,
    mlir::AsmParser::Delimiter delimiter = mlir::AsmParser::Delimiter::Square);

/// Each offset as it would be written.
llvm::SmallVector<std::string> spellOffsets(mlir::OpAsmPrinter &printer,
                                            mlir::ValueRange values,
                                            mlir::AffineMapAttr formula);

/// Prints them in square brackets.
void printOffsets(mlir::OpAsmPrinter &printer, mlir::Operation *,
                  mlir::ValueRange values, mlir::AffineMapAttr formula);

/// The number of offsets. Checks the formula on behalf of `op`.
mlir::FailureOr<size_t> countOffsets(mlir::Operation *op,
                                     mlir::ValueRange values,
                                     mlir::AffineMapAttr formula);

} // namespace tilewright::tile

#endif // TILEWRIGHT_LIB_IR_OFFSETSYNTAX_H
