//===- Reference.h - Compare results with the interpreter's -----*- C++ -*-===//

#ifndef TILEWRIGHT_TOOL_REFERENCE_H
#define TILEWRIGHT_TOOL_REFERENCE_H

#include "Commands.h"
#include "tilewright/Interpreter/Bounds.h"

namespace tilewright::cli {

class Reference {
public:
  /// Runs the interpreter on copies of `inputs`.
  static Expected<Reference> compute(tile::KernelOp kernel,
                                     const interp::Arguments &inputs);

  /// Compares each tensor that the kernel writes with the one in `results`,
  /// which has the same strides and was made `where`. Matches are told to
  /// `out`.
  Error compare(const interp::Arguments &results, StringRef where,
                raw_ostream &out);

private:
  Error compare(unsigned index, const HostTensor &got, StringRef where,
                raw_ostream &out);

  /// Whether the element at `offset` lies within its range, or that near to it.
  bool isInRange(unsigned index, int64_t offset, Bits got, double slack) const;

  tile::KernelOp kernel;
  interp::Arguments inputs, exact;
  /// The results with truncated fp8 sums, if there are any.
  std::optional<interp::Arguments> lossy;
  /// Found only once an element is too far from those.
  std::optional<interp::Bounds> bounds;
  int64_t depth = 0;
};

} // namespace tilewright::cli

#endif // TILEWRIGHT_TOOL_REFERENCE_H
