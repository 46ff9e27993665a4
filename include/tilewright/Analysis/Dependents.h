//===- Dependents.h - What some values may change ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_ANALYSIS_DEPENDENTS_H
#define TILEWRIGHT_ANALYSIS_DEPENDENTS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

/// The values that some seeds may change, through data or control flow.
class Dependents {
public:
  Dependents(mlir::Operation *root,
             llvm::function_ref<bool(mlir::Value)> isSeed);
  Dependents(mlir::Operation *root, mlir::Value seed)
      : Dependents(root, [&](mlir::Value value) { return value == seed; }) {}

  bool contains(mlir::Value value) const { return values.contains(value); }
  /// Whether they may change how often `op` runs.
  bool control(mlir::Operation *op) const;
  /// Whether they may change that, or its operands.
  bool reach(mlir::Operation *op) const;

private:
  llvm::SetVector<mlir::Value> values;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_DEPENDENTS_H
