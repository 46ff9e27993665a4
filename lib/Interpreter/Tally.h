//===- Tally.h - Count the work of a run ------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_INTERPRETER_TALLY_H
#define TILEWRIGHT_LIB_INTERPRETER_TALLY_H

#include "tilewright/Interpreter/Environment.h"

namespace tilewright::interp {

class Tally {
public:
  Tally(Environment &values, const Arguments &arguments)
      : values(values), tensors(arguments.values) {}

  /// Counts an op that is about to run, but not what its regions hold.
  void add(mlir::Operation *op);
  Work finish() const;

  /// The terms so far. Each iteration of the grid starts from the same.
  int64_t depth = 0;

private:
  void addProduct(mlir::Type element, int64_t inner, int64_t results);
  void addTerms(int64_t terms);
  void addAccess(mlir::Value address, llvm::SmallDenseSet<unsigned> &seen);

  Environment &values;
  llvm::ArrayRef<HostTensor> tensors;
  Work work;
  /// Positions among the arguments.
  llvm::SmallDenseSet<unsigned> loaded, stored;
};

} // namespace tilewright::interp

#endif // TILEWRIGHT_LIB_INTERPRETER_TALLY_H
