//===- Print.cpp - Prints and assertions, through the driver --------------===//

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
  return format + '\n';
}

static gpu::GPUModuleOp getModule(Emitter &e) {
  return e.getBlock()->getParentOp()->getParentOfType<gpu::GPUModuleOp>();
}

static void callDriver(Emitter &e, StringRef name, Type result,
                       ValueRange arguments) {
  gpu::GPUModuleOp module = getModule(e);
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!function) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    function = LLVM::LLVMFuncOp::create(
        top, e.getLoc(), name,
        LLVM::LLVMFunctionType::get(result,
                                    llvm::to_vector(arguments.getTypes())));
  }
  LLVM::CallOp::create(e, function, arguments);
}

static Value createString(Emitter &e, StringRef content) {
  gpu::GPUModuleOp module = getModule(e);
  std::string text = content.str() + '\0';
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
  RankedTensorType type = tile::findTileType(op);
  Layout layout = type ? cta::getLayout(type) : Layout();
  Value format = createString(e, getFormat(op, layout.getRank()));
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
      callDriver(e, "vprintf", e.getI32Type(), {format, buffer});
    });
  }
}

/// A file's name would tie the code to where it was compiled, so the kernel's
/// stands in its place.
void lowering::emit(Emitter &e, tile::AssertOp op) {
  Int fails = e.truth(false);
  for (auto [i, isOwned] : llvm::enumerate(e.findOwned(tile::findTileType(op))))
    fails =
        fails | (isOwned & e.wrap(e.lookup(op.getCondition(), i)).equals(0));
  auto place = op.getLoc()->findInstanceOf<FileLineColLoc>();
  e.when(fails, [&] {
    callDriver(e, "__assertfail", e.getType<LLVM::LLVMVoidType>(),
               {createString(e, op.getMessage()),
                createString(e, e.kernel.getSymName()),
                e.i32(place ? place.getLine() : 0),
                createString(e, op->getName().getStringRef()),
                /*charSize=*/e.integer(1, e.getI64Type())});
  });
}
