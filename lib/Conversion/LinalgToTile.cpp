//===- LinalgToTile.cpp - Turn functions of linalg ops into kernels -------===//
// Expects: functions on tensors, as docs/linalg.md describes them.
// Ensures: a kernel stands in place of each function that holds a linalg op, or
// that is public and never called. Its ops have the locations of those that
// they came from.
//
// A kernel is written as a file, with a choice of sizes for its tiles, and is
// then parsed, which takes the defaults. IR cannot keep the choice open, since
// a tile's size is in its type and later passes may rely on it.
//===----------------------------------------------------------------------===//

#include "tilewright/Conversion/LinalgToTile.h"
#include "WriteKernel.h"
#include "tilewright/Support/Folders.h"
#include "tilewright/Support/ReplaceFile.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::conversion;

namespace {
struct LinalgToTilePass
    : PassWrapper<LinalgToTilePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LinalgToTilePass)

  explicit LinalgToTilePass(const LinalgToTileOptions &options) {
    allowTf32 = options.allowTf32;
    kernelDir = options.kernelDir;
  }
  /// The pass manager copies the options.
  LinalgToTilePass(const LinalgToTilePass &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "convert-linalg-to-tile"; }
  StringRef getDescription() const override {
    return "Turn each function of linalg ops on tensors into a kernel";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<tile::TileDialect>();
  }
  void runOnOperation() override;
  LogicalResult convert(func::FuncOp function);

  Option<bool> allowTf32{
      *this, "allow-tf32",
      llvm::cl::desc("Let a matmul round f32 operands to TF32")};
  Option<std::string> kernelDir{
      *this, "kernel-dir",
      llvm::cl::desc("Write each kernel to NAME.mlir in this folder, with a "
                     "choice of tiles for the cost model")};
};
} // namespace

static bool isToConvert(func::FuncOp function) {
  if (function.isExternal())
    return false;
  WalkResult linalg = function.walk([](Operation *op) -> WalkResult {
    return failure(op->getName().getDialectNamespace() == "linalg");
  });
  return linalg.wasInterrupted() ||
         (function.isPublic() &&
          function.symbolKnownUseEmpty(function->getParentOp()));
}

/// Parses a kernel in front of `function`.
static LogicalResult parse(const KernelFile &file, func::FuncOp function) {
  auto generated = StringAttr::get(function.getContext(), "<linalg to tile>");
  auto findOrigin = [&](Location location) -> std::optional<Location> {
    auto place = dyn_cast<FileLineColLoc>(location);
    if (!place || place.getFilename() != generated)
      return std::nullopt;
    return file
        .origins[std::min<size_t>(place.getLine(), file.origins.size()) - 1];
  };
  // A kernel's limits, such as on a tensor's axes, are the dialect's to check.
  ScopedDiagnosticHandler relocate(function.getContext(), [&](Diagnostic &d) {
    if (std::optional<Location> origin = findOrigin(d.getLocation())) {
      std::string message = d.str();
      d = Diagnostic(*origin, d.getSeverity());
      d << message;
    }
    return failure();
  });
  Block block;
  if (failed(parseSourceString(file.text, &block, function.getContext(),
                               generated)))
    return failure();
  block.walk([&](Operation *op) {
    op->setLoc(*findOrigin(op->getLoc()));
    for (Region &region : op->getRegions())
      for (BlockArgument argument : region.getArguments())
        argument.setLoc(op->getLoc());
  });
  block.front().moveBefore(function);
  return success();
}

LogicalResult LinalgToTilePass::convert(func::FuncOp function) {
  if (auto uses = function.getSymbolUses(getOperation());
      uses && !uses->empty())
    return emitError(uses->begin()->getUser()->getLoc())
           << "'" << function.getName() << "' is to become a kernel, which "
           << "cannot be called; run --inline first";
  Fusion fusion(function, allowTf32);
  if (failed(readLinalg(fusion)))
    return failure();
  std::optional<Tiling> tiling = Tiling::choose(fusion);
  if (!tiling)
    return failure();
  KernelFile file = writeKernel(fusion, *tiling);
  if (failed(parse(file, function)))
    return failure();

  if (!kernelDir.empty()) {
    // The kernel has verified, so its name is an identifier.
    std::string path = (kernelDir + "/" + function.getName() + ".mlir").str();
    auto place = function.getLoc()->findInstanceOf<FileLineColLoc>();
    if (place && llvm::sys::fs::equivalent(place.getFilename().strref(), path))
      return emitError(function.getLoc())
             << "the kernel would replace its own source, " << path
             << "; choose another kernel-dir";
    if (llvm::Error error = makeFolder(kernelDir))
      return emitError(function.getLoc(), toString(std::move(error)));
    if (std::error_code error = replaceFile(path, file.text))
      return emitError(function.getLoc())
             << "cannot write " << path << ": " << error.message();
  }
  function.erase();
  return success();
}

void LinalgToTilePass::runOnOperation() {
  for (func::FuncOp function : llvm::filter_to_vector(
           getOperation().getOps<func::FuncOp>(), isToConvert))
    if (failed(convert(function)))
      signalPassFailure();
}

std::unique_ptr<Pass>
tilewright::createLinalgToTilePass(const LinalgToTileOptions &options) {
  return std::make_unique<LinalgToTilePass>(options);
}
