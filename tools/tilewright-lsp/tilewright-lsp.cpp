//===- tilewright-lsp.cpp - MLIR's language server, with our dialects -----===//

#include "../main.h"
#include "tilewright/IR/Cta.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

using namespace mlir;
using namespace tilewright;

int tilewright_lsp_main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<tile::TileDialect, cta::CtaDialect, arith::ArithDialect,
                  func::FuncDialect, math::MathDialect, scf::SCFDialect>();
  return failed(MlirLspServerMain(argc, argv, registry));
}
