//===- KernelSource.h - Read a kernel file with its settings ----*- C++ -*-===//

#ifndef TILEWRIGHT_SOURCE_KERNELSOURCE_H
#define TILEWRIGHT_SOURCE_KERNELSOURCE_H

#include "tilewright/IR/Tile.h"
#include "tilewright/Source/Origins.h"
#include "tilewright/Source/Settings.h"

#include "llvm/Support/SourceMgr.h"

#include <map>

namespace tilewright {

struct ParseOptions {
  /// Whether the kernel may be `cta` code in roles.
  bool takesCta = false;
  /// With none, the source makes its own.
  std::shared_ptr<mlir::MLIRContext> context;
  /// Which kernel to read. It may be empty if the file has only one.
  std::string kernel = {};
};

/// A verified kernel, with the context that owns it. Diagnostics in that
/// context are printed with the line of the file that they point at, or
/// with its origin.
class KernelSource {
public:
  /// Returns null after it prints an error. `diagnostics` must outlive the
  /// result.
  static std::unique_ptr<KernelSource> parse(llvm::StringRef fileName,
                                             llvm::StringRef bytes,
                                             const Settings &settings,
                                             llvm::raw_ostream &diagnostics,
                                             ParseOptions options = {});

  /// The same file with further settings. Sharing the context is quicker, but
  /// the two must then stay on one thread, and the new one must end first.
  std::unique_ptr<KernelSource> with(const Settings &more,
                                     llvm::raw_ostream &diagnostics,
                                     bool shareContext) const;

  tile::KernelOp getKernel() const { return kernel; }
  /// Whether its file holds other kernels.
  bool isOneOfSeveral() const { return hasOthers; }
  /// Whether it is `cta` code in roles.
  bool isCta() const { return hasRoles; }
  /// Whether it was printed from a kernel that had open choices.
  bool hasLostChoices() const { return lostChoices; }
  /// The file as UTF-8, with plain line ends and no byte-order mark.
  llvm::StringRef getText() const { return text; }
  const Origins &getOrigins() const { return origins; }
  const Settings &getSettings() const { return settings; }
  /// The value of every parameter, whether it was set or not.
  const Settings &getParameters() const { return parameters; }
  /// The values of each `#tile.any_of` that was not set, the default first.
  const std::map<std::string, llvm::SmallVector<int64_t>> &getChoices() const {
    return choices;
  }
  llvm::raw_ostream &getDiagnostics() const { return diagnostics; }

private:
  KernelSource(llvm::StringRef fileName, const Settings &settings,
               llvm::raw_ostream &diagnostics,
               std::shared_ptr<mlir::MLIRContext> context);

  mlir::LogicalResult read(llvm::StringRef bytes, const ParseOptions &options);
  mlir::LogicalResult readText(llvm::StringRef bytes);
  mlir::LogicalResult parseWithParameters(llvm::StringRef kernelName);
  mlir::LogicalResult findKernel(llvm::StringRef name);
  mlir::LogicalResult applySchedule();
  mlir::LogicalResult applyLayouts();
  /// Reports an error that has no line.
  mlir::LogicalResult fail(const llvm::Twine &message);
  /// `where` points into the text.
  mlir::LogicalResult failAt(const char *where, const llvm::Twine &message);

  std::string fileName, text;
  Settings settings, parameters;
  llvm::raw_ostream &diagnostics;
  std::map<std::string, llvm::SmallVector<int64_t>> choices;
  std::shared_ptr<mlir::MLIRContext> context;
  llvm::SourceMgr sourceManager;
  Origins origins;
  DiagnosticPrinter printer;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  tile::KernelOp kernel;
  bool hasOthers = false, hasRoles = false, lostChoices = false;
};

/// The two may be in different contexts.
bool haveSameSignature(const KernelSource &a, const KernelSource &b);

} // namespace tilewright

#endif // TILEWRIGHT_SOURCE_KERNELSOURCE_H
