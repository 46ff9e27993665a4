//===- relu-compile.cpp - Put a ReLU before each store, and compile -------===//
//
//   relu-compile K.mlir > K.twm
//
//===----------------------------------------------------------------------===//

#include "tilewright/Driver/Compile.h"
#include "tilewright/InitAll.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace tilewright;

namespace {
struct FuseReluPass : PassWrapper<FuseReluPass, OperationPass<tile::KernelOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FuseReluPass)

  void runOnOperation() override {
    getOperation().walk([](tile::StoreOp store) {
      RankedTensorType type = store.getValue().getType();
      if (!isa<FloatType>(type.getElementType()))
        return;
      ImplicitLocOpBuilder b(store.getLoc(), store);
      Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
      store.getValueMutable().set(
          arith::MaximumFOp::create(b, store.getValue(), zero));
    });
  }
};
} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: relu-compile K.mlir > K.twm\n";
    return 1;
  }
  DialectRegistry registry;
  registerAllDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<tile::TileDialect>();
  auto module = parseSourceFile<ModuleOp>(argv[1], &context);
  PassManager passes(&context);
  passes.addPass(createInlinePass());
  passes.addNestedPass<tile::KernelOp>(std::make_unique<FuseReluPass>());
  if (!module || failed(passes.run(*module)))
    return 1;

  // A module records its source, so the driver takes text.
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream, OpPrintingFlags().enableDebugInfo());
  auto source = KernelSource::parse("<relu>", text, {}, llvm::errs());
  if (!source)
    return 1;
  FailureOr<Compilation> compiled = compile(*source, CompileOptions());
  if (failed(compiled))
    return 1;
  llvm::outs() << compiled->output;
}
