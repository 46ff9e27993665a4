//===- Print.cpp - Lines of text, through the driver's vprintf ------------===//

#include "Emitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::lowering;

/// Every value is passed in 8 bytes.
static std::string getFormat(tile::PrintOp op, int64_t rank) {
  std::string format;
  for (char c : op.getLabel())
    format.append(c == '%' ? 2 : 1, c);
  format += rank == 2 ? "[%lld, %lld]" : rank == 1 ? "[%lld]" : "";
  for (Type type : op.getInputs().getTypes())
    format += getElementTypeOrSelf(type).isF32() ? " %.9g" : " %lld";
  return format + '\n' + '\0';
}

static LLVM::LLVMFuncOp getPrinter(Emitter &e, gpu::GPUModuleOp module) {
  if (auto known = module.lookupSymbol<LLVM::LLVMFuncOp>("vprintf"))
    return known;
  Type pointer = e.getType<LLVM::LLVMPointerType>();
  auto top = OpBuilder::atBlockBegin(module.getBody());
  return LLVM::LLVMFuncOp::create(
      top, e.getLoc(), "vprintf",
      LLVM::LLVMFunctionType::get(e.getI32Type(), {pointer, pointer}));
}

static Value createString(Emitter &e, gpu::GPUModuleOp module, StringRef text) {
  auto top = OpBuilder::atBlockBegin(module.getBody());
  std::string name =
      "_format" + std::to_string(module.getBody()->getOperations().size());
  return LLVM::AddressOfOp::create(
      e,
      LLVM::GlobalOp::create(
          top, e.getLoc(), LLVM::LLVMArrayType::get(e.getI8Type(), text.size()),
          /*isConstant=*/true, LLVM::Linkage::Internal, name,
          e.getStringAttr(text)));
}

static Value widen(Emitter &e, Value value) {
  if (value.getType().isF32())
    return LLVM::FPExtOp::create(e, e.getF64Type(), value);
  return e.wrap(e.toMemory(value)).signExtendTo64();
}

void lowering::emit(Emitter &e, tile::PrintOp op) {
  auto module =
      e.getBlock()->getParentOp()->getParentOfType<gpu::GPUModuleOp>();
  RankedTensorType type = tile::findTileType(op);
  Layout layout = type ? cta::getLayout(type) : Layout();
  Value format = createString(e, module, getFormat(op, layout.getRank()));
  Value buffer = e.createLocal(LLVM::LLVMArrayType::get(
      e.getI64Type(), layout.getRank() + op.getNumOperands()));
  SmallVector<Int> owned = e.findOwned(type);
  for (auto [i, position] : llvm::enumerate(layout.getRegisterPositions())) {
    SmallVector<Value> fields;
    for (auto [axis, at] : llvm::enumerate(position))
      fields.push_back(widen(
          e, e.getThreadPosition(layout, axis, e.lane, e.team.warp) + at));
    for (Value input : op.getInputs())
      fields.push_back(widen(e, e.lookup(input, i)));
    e.when(owned[i], [&] {
      LLVM::StoreOp::create(e, e.toStruct(fields), buffer, /*alignment=*/8);
      LLVM::CallOp::create(e, getPrinter(e, module),
                           ValueRange{format, buffer});
    });
  }
}
