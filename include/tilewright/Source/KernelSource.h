//===- KernelSource.h - Read a kernel file with its settings ----*- C++ -*-===//

#ifndef TILEWRIGHT_SOURCE_KERNELSOURCE_H
#define TILEWRIGHT_SOURCE_KERNELSOURCE_H

#include "tilewright/IR/Tile.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

#include <map>

namespace tilewright {

/// Values as typed after `-D`, by the name of a parameter, `schedule.KEY` or
/// `layout.TENSOR`.
using Settings = std::map<std::string, std::string>;

/// Splits each NAME=VALUE. A name may appear once.
llvm::Expected<Settings> parseSettings(llvm::ArrayRef<std::string> definitions);

/// A verified kernel, with the context that owns it. Diagnostics in that
/// context are printed with the line of the file that they point at.
class KernelSource {
public:
  /// Returns null after it prints an error. `diagnostics` must outlive the
  /// result.
  static std::unique_ptr<KernelSource> parse(llvm::StringRef fileName,
                                             llvm::StringRef bytes,
                                             const Settings &settings,
                                             llvm::raw_ostream &diagnostics);

  tile::KernelOp getKernel() const { return kernel; }
  /// The file as UTF-8, with plain line ends and no byte-order mark.
  llvm::StringRef getText() const { return text; }
  const Settings &getSettings() const { return settings; }
  /// The value of every parameter, whether it was set or not.
  const Settings &getParameters() const { return parameters; }

private:
  KernelSource(llvm::StringRef fileName, const Settings &settings,
               llvm::raw_ostream &diagnostics);

  mlir::LogicalResult readText(llvm::StringRef bytes);
  mlir::LogicalResult parseWithParameters();
  mlir::LogicalResult findKernel();
  mlir::LogicalResult applySchedule();
  mlir::LogicalResult applyLayouts();
  /// Reports an error that has no line.
  mlir::LogicalResult fail(const llvm::Twine &message);

  std::string fileName, text;
  Settings settings, parameters;
  llvm::raw_ostream &diagnostics;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sourceManager;
  mlir::SourceMgrDiagnosticHandler handler;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  tile::KernelOp kernel;
};

} // namespace tilewright

#endif // TILEWRIGHT_SOURCE_KERNELSOURCE_H
