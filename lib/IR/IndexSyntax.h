//===- IndexSyntax.h - Indices that stand for whole tiles -------*- C++ -*-===//
//
// An index of a gather, a scatter or an atomic may be a vector, or a run such
// as `%k:`. `expandOffsets` makes each a tile, before any analysis or the
// interpreter sees it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_IR_INDEXSYNTAX_H
#define TILEWRIGHT_LIB_IR_INDEXSYNTAX_H

#include "tilewright/IR/Tile.h"

namespace tilewright::tile {

/// `runs` gets the places of the indices that a colon follows, or stays null.
mlir::ParseResult parseIndices(
    mlir::OpAsmParser &parser,
    llvm::SmallVectorImpl<mlir::OpAsmParser::UnresolvedOperand> &indices,
    mlir::DenseI64ArrayAttr &runs);

void printIndices(mlir::OpAsmPrinter &printer, mlir::Operation *,
                  mlir::ValueRange indices, mlir::DenseI64ArrayAttr runs);

bool isVectorForMatrix(mlir::Type index, mlir::Type value);

/// Checks, on behalf of `op`, that they give a place to each element of
/// `value`.
mlir::LogicalResult verifyIndices(mlir::Operation *op, mlir::ValueRange indices,
                                  mlir::DenseI64ArrayAttr runs,
                                  mlir::Type value);

/// Makes each a scalar, or a tile with the shape of `value`.
void expandIndices(mlir::MutableOperandRange indices, mlir::Attribute runs,
                   mlir::Type value);

} // namespace tilewright::tile

#endif // TILEWRIGHT_LIB_IR_INDEXSYNTAX_H
