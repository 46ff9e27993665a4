//===- Plugin.cpp - The dialects and the passes, for mlir-opt -------------===//

#include "tilewright/InitAll.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"

using namespace mlir;

extern "C" LLVM_ALWAYS_EXPORT DialectPluginLibraryInfo
mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilewright", TILEWRIGHT_VERSION,
          [](DialectRegistry *registry) {
            tilewright::registerAllDialects(*registry);
            tilewright::registerAllPasses();
          }};
}

extern "C" LLVM_ALWAYS_EXPORT PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilewright", TILEWRIGHT_VERSION,
          tilewright::registerAllPasses};
}
