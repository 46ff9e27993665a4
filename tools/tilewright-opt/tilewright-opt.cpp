//===- tilewright-opt.cpp - Run passes by name ----------------------------===//

#include "../main.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace tilewright {
#define GEN_PASS_REGISTRATION
#include "tilewright/Transforms/Passes.h.inc"
} // namespace tilewright

using namespace mlir;
using namespace tilewright;

int tilewright_opt_main(int argc, char **argv) {
  registerTilewrightPasses();
  PassPipelineRegistration<> toCta(
      "tile-to-cta", "Run all passes from a kernel to finished cta code",
      addTileToCtaPasses);
  PassPipelineRegistration<> toNvvm(
      "tile-to-nvvm", "Run the whole pipeline, from a kernel to NVVM",
      [](OpPassManager &passes) {
        addTileToCtaPasses(passes);
        passes.addPass(createLowerToNvvmPass());
      });

  DialectRegistry registry;
  registry.insert<tile::TileDialect, arith::ArithDialect, func::FuncDialect,
                  math::MathDialect, cta::CtaDialect, gpu::GPUDialect,
                  scf::SCFDialect, LLVM::LLVMDialect, NVVM::NVVMDialect>();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "Tilewright's passes\n", registry));
}
