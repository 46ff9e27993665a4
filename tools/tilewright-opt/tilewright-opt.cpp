//===- tilewright-opt.cpp - Run passes by name ----------------------------===//

#include "../main.h"
#include "tilewright/InitAll.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

int tilewright_opt_main(int argc, char **argv) {
  registerTransformsPasses();
  tilewright::registerAllPasses();
  DialectRegistry registry;
  tilewright::registerAllDialects(registry);
  return asMainReturnCode(
      MlirOptMain(argc, argv, "Tilewright's passes\n", registry));
}
