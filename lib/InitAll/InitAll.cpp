//===- InitAll.cpp - Register the dialects and the passes -----------------===//

#include "tilewright/InitAll.h"
#include "Guard.h"
#include "tilewright/Conversion/LinalgToTile.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Pass/PassManager.h"

#include <mutex>

namespace tilewright {
#define GEN_PASS_REGISTRATION
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;

void tilewright::registerAllDialects(DialectRegistry &registry) {
  registry.insert<tile::TileDialect, arith::ArithDialect, func::FuncDialect,
                  math::MathDialect, cta::CtaDialect, gpu::GPUDialect,
                  scf::SCFDialect, LLVM::LLVMDialect, NVVM::NVVMDialect>();
  registerLinalgDialects(registry);
  registry.addExtension(+[](MLIRContext *context, tile::TileDialect *) {
    guardKernels(*context);
  });
}

void tilewright::registerAllPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerTilewrightPasses();
    registerPass([] { return createLinalgToTilePass(); });
    PassPipelineRegistration<> toCta(
        "tile-to-cta", "Run all passes from a kernel to finished cta code",
        addTileToCtaPasses);
    PassPipelineRegistration<> toNvvm(
        "tile-to-nvvm", "Run the whole pipeline, from a kernel to NVVM",
        [](OpPassManager &passes) {
          addTileToCtaPasses(passes);
          passes.addPass(createLowerToNvvmPass());
        });
  });
}
