//===- tilewright-opt.cpp - Run passes by name ----------------------------===//

#include "tilewright/IR/Tile.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<tilewright::tile::TileDialect>();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Tilewright's passes\n", registry));
}
