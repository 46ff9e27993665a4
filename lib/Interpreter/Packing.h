//===- Packing.h - The meaning of the ops in Packing.td ---------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INTERPRETER_PACKING_H
#define TILEWRIGHT_LIB_INTERPRETER_PACKING_H

#include "tilewright/IR/Tile.h"
#include "tilewright/Interpreter/Tile.h"

namespace tilewright::interp {

Tile concatenate(tile::ConcatOp op, llvm::ArrayRef<const Tile *> parts);
Tile interleave(tile::InterleaveOp op, llvm::ArrayRef<const Tile *> parts);
Tile bitcast(tile::BitcastOp op, const Tile &source);
Tile unpack(tile::UnpackOp op, const Tile &source);

} // namespace tilewright::interp

#endif // TILEWRIGHT_LIB_INTERPRETER_PACKING_H
