//===- PtxVersion.cpp - The lowest PTX version that some code needs -------===//
//
// A driver refuses PTX that is newer than itself, whatever the code holds. All
// the NVVM ops that the lowering makes are in each target's lowest version, so
// LLVM takes them. Anything newer is written as inline PTX, and listed here.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Target/Ptx.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace tilewright;

static int findInlineVersion(StringRef text, const Target &target) {
  if (text.contains(".sync_restrict") ||
      text.contains("mbarrier.arrive.relaxed") ||
      text.contains("mbarrier.try_wait.parity.relaxed"))
    return 86;
  bool hasFp8 = text.contains(".e4m3") || text.contains(".e5m2");
  if (hasFp8 && text.contains("mma.sync"))
    return 84;
  if (text.contains("tensormap.replace") ||
      text.contains("fence.proxy.tensormap"))
    return 83;
  bool addsVector = text.contains(" red.") && text.contains(".v");
  // Hopper could convert to and from fp8 before Ada could.
  if (text.contains("st.async") || addsVector ||
      (hasFp8 && !target.hasHopperExtras))
    return 81;
  return 0;
}

static int findParameterVersion(LLVM::LLVMFuncOp function) {
  constexpr uint64_t bytesBefore81 = 4096;
  DataLayout layout;
  uint64_t bytes = 0;
  for (auto [i, declared] : llvm::enumerate(function.getArgumentTypes())) {
    auto byValue = function.getArgAttrOfType<TypeAttr>(
        i, LLVM::LLVMDialect::getByValAttrName());
    auto alignment = function.getArgAttrOfType<IntegerAttr>(
        i, LLVM::LLVMDialect::getAlignAttrName());
    uint64_t size = layout.getTypeSize(byValue ? byValue.getValue() : declared);
    bytes =
        llvm::alignTo(bytes, byValue && alignment ? alignment.getInt() : size) +
        size;
  }
  return bytes > bytesBefore81 ? 81 : 0;
}

int tilewright::findPtxVersion(Operation *module, const Target &target) {
  int version = target.ptxVersion;
  module->walk([&](Operation *op) {
    if (auto lines = dyn_cast<LLVM::InlineAsmOp>(op))
      version =
          std::max(version, findInlineVersion(lines.getAsmString(), target));
    else if (auto function = dyn_cast<LLVM::LLVMFuncOp>(op))
      version = std::max(version, findParameterVersion(function));
  });
  return version;
}
