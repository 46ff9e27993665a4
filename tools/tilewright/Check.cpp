//===- Check.cpp - Compare the GPU with the interpreter -------------------===//
//
// Integers must be equal. Floats may differ for two reasons:
//
// - The f32 arithmetic differs. Tensor cores truncate their sum about once for
//   every 16 terms, and `math` ops are a few roundings off. Terms may cancel,
//   so this error scales with the tensor's largest value, not the element's.
// - That can tip the final rounding, by one step of the tensor's own type.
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

static LogicalResult compare(StringRef name, const HostTensor &got,
                             const HostTensor &wanted, int64_t depth) {
  const ElementType &type = wanted.getType();
  double slack = 0;
  std::string bound = "exactly";
  if (type.isFloat()) {
    slack = getLargestFinite(wanted) * FLT_EPSILON * (8 + depth / 16.0);
    bound = formatv("within one {0} step + {1:e1}", type.name, slack);
  }
  int64_t wrong = 0, first = 0;
  for (int64_t i = 0; i < wanted.getNumElements(); ++i)
    if (!agree(type, got.get(i), wanted.get(i), slack) && wrong++ == 0)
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
  FailureOr<interp::Work> work = interp::countWork(kernel, inputs);
  if (failed(work) || failed(interp::run(kernel, inputs)))
    return failure();
  bool matches = true;
  for (unsigned i : llvm::seq(kernel.getNumArguments()))
    if (tile::isWritten(kernel, i))
      matches &=
          succeeded(compare(kernel.getArgument(i).getName(), results.values[i],
                            inputs.values[i], work->depth));
  return success(matches);
}
