//===- Reference.cpp - Compare results with the interpreter's -------------===//
//
// Integers must be equal. Floats may differ for two reasons:
//
// - The f32 arithmetic differs. Tensor cores truncate their sum about once for
//   every 16 terms, and `math` ops are a few roundings off. Terms may cancel,
//   so this error scales with the tensor's largest value, not the element's.
// - That can tip the final rounding, by one step of the tensor's own type.
//
// Tensor cores lose far more of an fp8 sum, and how much depends on the data:
// errors of mixed signs cancel, and those of one sign pile up. A formula for
// the worst case would pass almost anything. So the kernel runs a second time,
// losing bits as the hardware does, and the bound comes from what that changed.
//
// A kernel that rounds a sum and computes on can be right and still miss those
// bounds. They are then taken from the ends of each element's range; see
// Bounds.h.
//
//===----------------------------------------------------------------------===//

#include "Reference.h"
#include "tilewright/Tensor/Compare.h"

#include <cmath>

using namespace tilewright;
using namespace tilewright::cli;

/// The most by which an element moved, beyond one step of the final rounding.
static double getLargestShift(const HostTensor &from, const HostTensor &to) {
  const ElementType &type = from.getType();
  double largest = 0;
  for (int64_t i = 0; i < from.getNumElements(); ++i) {
    double a = type.toFloat(from.get(i)), b = type.toFloat(to.get(i));
    if (std::isfinite(a) && std::isfinite(b))
      largest = std::max(largest, std::abs(a - b) - getStep(type, a));
  }
  return largest;
}

bool Reference::isInRange(unsigned index, int64_t offset, Bits got,
                          double slack) const {
  const ElementType &type = exact.values[index].getType();
  Bits low = bounds->low.values[index].get(offset),
       high = bounds->high.values[index].get(offset);
  double number = toNumber(type, got);
  return agree(type, got, low, slack) || agree(type, got, high, slack) ||
         (toNumber(type, low) < number && number < toNumber(type, high));
}

/// The most by which the ends of an element's range differ.
static double getWidestRange(const HostTensor &low, const HostTensor &high) {
  const ElementType &type = low.getType();
  double widest = 0;
  for (int64_t i = 0; i < low.getNumElements(); ++i)
    widest = std::fmax(widest, toNumber(type, high.get(i)) -
                                   toNumber(type, low.get(i)));
  return widest;
}

Error Reference::compare(unsigned index, const HostTensor &got, StringRef where,
                         raw_ostream &out) {
  StringRef name = kernel.getArgument(index).getName();
  const HostTensor &wanted = exact.values[index];
  const HostTensor *truncated = lossy ? &lossy->values[index] : nullptr;
  const ElementType &type = wanted.getType();
  double slack = 0;
  std::string bound = "exactly";
  if (type.isFloat()) {
    double largest = getLargestFinite(wanted);
    slack = largest * getSumError(depth);
    if (truncated)
      slack += 2 * getLargestShift(wanted, *truncated) + largest * fp8Margin;
    bound = formatv("within one {0} step + {1:e1}", type.name, slack);
  }
  if (truncated)
    bound += " (with fp8 sums in f32, or truncated)";
  int64_t wrong = 0, first = 0;
  bool takesRanges = false;
  for (int64_t i = 0; i < wanted.getNumElements(); ++i) {
    if (agree(type, got.get(i), wanted.get(i), slack) ||
        (truncated && agree(type, got.get(i), truncated->get(i), slack)))
      continue;
    if (!bounds)
      bounds = TAKE(interp::findBounds(kernel, inputs));
    takesRanges = bounds->hasCoarseErrors;
    if (!(takesRanges && isInRange(index, i, got.get(i), slack)) &&
        wrong++ == 0)
      first = i;
  }
  if (takesRanges)
    bound += formatv(
        " (with roundings either way, which span up to {0:e1})",
        getWidestRange(bounds->low.values[index], bounds->high.values[index]));
  if (wrong == 0) {
    out << "check: " << name << " matches the interpreter " << bound << '\n';
    return Error::success();
  }
  SmallVector<int64_t> indices = wanted.getIndices(first);
  return fail(formatv("{0} of the {1} elements of {2} do not match the "
                      "interpreter {3}; {2}[{4}] is {5} {7} and {6} in "
                      "the interpreter",
                      wrong, wanted.getNumElements(), name, bound,
                      llvm::iterator_range(indices),
                      type.format(got.get(first)),
                      type.format(wanted.get(first)), where));
}

Error Reference::compare(const interp::Arguments &results, StringRef where,
                         raw_ostream &out) {
  Error faults = Error::success();
  for (unsigned i : llvm::seq(kernel.getNumArguments()))
    if (tile::isWritten(kernel, i))
      faults = joinErrors(std::move(faults),
                          compare(i, results.values[i], where, out));
  return faults;
}

Expected<Reference> Reference::compute(tile::KernelOp kernel,
                                       const interp::Arguments &inputs) {
  Reference reference;
  reference.kernel = kernel;
  reference.inputs = TAKE(inputs.clone());
  reference.exact = TAKE(inputs.clone());
  interp::Work work = TAKE(interp::run(kernel, reference.exact));
  reference.depth = work.depth;
  if (work.multipliesFp8) {
    reference.lossy = TAKE(inputs.clone());
    TRY(interp::run(kernel, *reference.lossy, interp::Fp8Sums::Truncated));
  }
  return reference;
}
