//===- Check.cpp - Compare the GPU with the interpreter -------------------===//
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
//===----------------------------------------------------------------------===//

#include "Check.h"

#include <cfloat>
#include <cmath>

using namespace tilewright;
using namespace tilewright::cli;

static double getLargestFinite(const HostTensor &tensor) {
  float largest = 0;
  for (int64_t i = 0; i < tensor.getNumElements(); ++i)
    if (float value = tensor.getType().toFloat(tensor.get(i));
        std::isfinite(value))
      largest = std::max(largest, std::abs(value));
  return largest;
}

/// The distance from `value` to the next number of `type` away from zero.
static double getStep(const ElementType &type, double value) {
  int exponent = std::max<int>(std::ilogb(value),
                               APFloat::semanticsMinExponent(*type.semantics));
  int precision = APFloat::semanticsPrecision(*type.semantics);
  return std::ldexp(1.0, exponent + 1 - precision);
}

static bool agree(const ElementType &type, Bits got, Bits wanted,
                  double slack) {
  if (got == wanted || !type.isFloat())
    return got == wanted;
  double a = type.toFloat(got), b = type.toFloat(wanted);
  if (!std::isfinite(a) || !std::isfinite(b))
    return std::isnan(a) && std::isnan(b);
  return std::abs(a - b) <= getStep(type, b) + slack;
}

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

/// `truncated` is the result with truncated fp8 sums; null if there are none.
static LogicalResult compare(StringRef name, const HostTensor &got,
                             const HostTensor &wanted,
                             const HostTensor *truncated, int64_t depth) {
  const ElementType &type = wanted.getType();
  double slack = 0;
  std::string bound = "exactly";
  if (type.isFloat()) {
    double largest = getLargestFinite(wanted);
    slack = largest * FLT_EPSILON * (8 + depth / 16.0);
    // The margins are for a GPU that groups the products in another way.
    if (truncated)
      slack += 2 * getLargestShift(wanted, *truncated) + largest * 0x1p-13;
    bound = formatv("within one {0} step + {1:e1}", type.name, slack);
  }
  if (truncated)
    bound += " (with fp8 sums in f32, or truncated)";
  int64_t wrong = 0, first = 0;
  for (int64_t i = 0; i < wanted.getNumElements(); ++i)
    if (!agree(type, got.get(i), wanted.get(i), slack) &&
        !(truncated && agree(type, got.get(i), truncated->get(i), slack)) &&
        wrong++ == 0)
      first = i;
  if (wrong == 0) {
    outs() << "check: " << name << " matches the interpreter " << bound << '\n';
    return success();
  }
  SmallVector<int64_t> indices = wanted.getIndices(first);
  return fail(formatv("{0} of the {1} elements of {2} do not match the "
                      "interpreter {3}; {2}[{4}] is {5} on the GPU and {6} in "
                      "the interpreter",
                      wrong, wanted.getNumElements(), name, bound,
                      llvm::iterator_range(indices),
                      type.format(got.get(first)),
                      type.format(wanted.get(first))));
}

LogicalResult cli::checkResults(tile::KernelOp kernel, interp::Arguments inputs,
                                const interp::Arguments &results) {
  FailureOr<interp::Arguments> wanted = orFail(inputs.clone());
  if (failed(wanted))
    return failure();
  FailureOr<interp::Work> work = interp::run(kernel, *wanted);
  if (failed(work) ||
      (work->multipliesFp8 &&
       failed(interp::run(kernel, inputs, interp::Fp8Sums::Truncated))))
    return failure();
  bool matches = true;
  for (unsigned i : llvm::seq(kernel.getNumArguments()))
    if (tile::isWritten(kernel, i))
      matches &= succeeded(compare(
          kernel.getArgument(i).getName(), results.values[i], wanted->values[i],
          work->multipliesFp8 ? &inputs.values[i] : nullptr, work->depth));
  return success(matches);
}
