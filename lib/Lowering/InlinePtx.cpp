//===- InlinePtx.cpp - A kernel's own lines of PTX ------------------------===//

#include "Emitter.h"
#include "tilewright/Lowering/Interface.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// PTX's registers hold bits, so a float can stand in an integer's.
static Type getWordType(Type type) {
  return IntegerType::get(type.getContext(),
                          getRegisterType(type).getIntOrFloatBitWidth());
}

std::string tilewright::getPtxMarker(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  return llvm::formatv("// tile.ptx at {0}:{1}\n", place ? place.getLine() : 0,
                       place ? place.getColumn() : 0);
}

void lowering::emit(Emitter &e, tile::PtxOp op) {
  std::string text =
      getPtxMarker(op.getLoc()) + "\t{\n\t" +
      llvm::join(op.getLines().getAsValueRange<StringAttr>(), "\n\t") + "\n\t}";
  // An effect happens once, and never for padding. The predicate comes last.
  if (!op.getPure())
    text = llvm::formatv("{{\n\t@!${0} bra TW_SKIP;\n\t{1}\nTW_SKIP:\n\t}",
                         op.getNumResults() + op.getNumOperands(), text);
  auto types = llvm::map_to_vector(op.getResultTypes(), getWordType);
  SmallVector<SmallVector<Value>> parts(types.size());
  RankedTensorType tile = tile::findTileType(op);
  SmallVector<Int> owned;
  if (!op.getPure())
    owned = e.findOwned(tile);
  for (int64_t i : llvm::seq(tile ? countRegisters(tile) : 1)) {
    auto inputs = llvm::map_to_vector(op.getInputs(), [&](Value input) {
      return e.bitcast(e.lookup(input, i), getWordType(input.getType()));
    });
    if (!op.getPure())
      inputs.push_back(owned[i]);
    for (auto [part, word, type] :
         llvm::zip(parts, e.ptx(text, types, inputs, !op.getPure()),
                   op.getResultTypes()))
      part.push_back(e.bitcast(word, getRegisterType(type)));
  }
  for (auto [result, part] : llvm::zip(op.getResults(), parts))
    e.bind(result, part);
}
