//===- Origins.h - The lines that a generated file came from ----*- C++ -*-===//
//
// A generator writes its author's line above the ops that it made from it:
//
//   //> model.py:30: y[m, n] = project(x, w)
//   //> linear.py:12: acc += x[m, k] @ w[n, k].T
//   %sum = tile.dot ...
//
// That holds until the next such comment. Several in a row are a call stack,
// outermost first. Ops keep their locations in the kernel file, so no pass
// knows of origins, and a comment cannot change the code.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SOURCE_ORIGINS_H
#define TILEWRIGHT_SOURCE_ORIGINS_H

#include "mlir/IR/Diagnostics.h"

#include <map>

namespace tilewright {

struct Origin {
  /// `FILE:LINE`, and what stands there.
  llvm::StringRef place, text;
};

class Origins {
public:
  Origins() = default;
  /// The result points into both.
  Origins(llvm::StringRef fileName, llvm::StringRef text);

  /// The call stack at `location`, outermost first; or nothing.
  llvm::ArrayRef<Origin> find(mlir::Location location) const;

private:
  llvm::StringRef fileName;
  /// By the line of the first comment of each.
  std::map<unsigned, llvm::SmallVector<Origin, 1>> stacks;
};

/// `text`, less the lines that are such comments.
std::string dropOrigins(llvm::StringRef text);

/// Prints a diagnostic at its origin, or if it has none, as MLIR does.
class DiagnosticPrinter : public mlir::SourceMgrDiagnosticHandler {
public:
  DiagnosticPrinter(llvm::SourceMgr &buffers, mlir::MLIRContext *context,
                    llvm::raw_ostream &out, const Origins &origins);

private:
  void print(mlir::Diagnostic &diagnostic);
  void printWithCallers(mlir::Diagnostic &diagnostic);
  void printAt(const Origin &origin, llvm::StringRef message,
               mlir::DiagnosticSeverity severity, bool quote = true);

  const Origins &origins;
};

} // namespace tilewright

#endif // TILEWRIGHT_SOURCE_ORIGINS_H
