//===- Dimensions.cpp - The values of a kernel's dimensions ---------------===//

#include "Dimensions.h"

using namespace tilewright;
using namespace tilewright::cli;

static std::string spell(tile::KernelOp kernel, AffineExpr size) {
  std::string text;
  llvm::raw_string_ostream out(text);
  tile::printSize(out, size, kernel.getDims());
  return text;
}

static ArrayRef<AffineExpr> getShape(tile::ArgumentAttr argument) {
  return argument.getShape().getValue().getResults();
}

std::string cli::describeType(tile::KernelOp kernel,
                              tile::ArgumentAttr argument) {
  auto sizes = llvm::map_to_vector(
      getShape(argument), [&](AffineExpr size) { return spell(kernel, size); });
  std::string text = formatv("{0}", argument.getElementType());
  return sizes.empty() ? text : text + "[" + llvm::join(sizes, ", ") + "]";
}

Dimensions::Dimensions(tile::KernelOp kernel)
    : kernel(kernel), names(kernel.getDims().getAsValueRange<StringAttr>()),
      bindings(names.size()) {}

LogicalResult Dimensions::bind(StringRef name, StringRef typed) {
  int64_t value = 0;
  if (typed.getAsInteger(10, value) || value < 0)
    return fail("dimension '" + name +
                "' takes a whole number, zero or more, not '" + typed + "'");
  bindings[find(names, name) - names.begin()] = {value, "the command line"};
  return success();
}

void Dimensions::bind(tile::ArgumentAttr argument, ArrayRef<int64_t> sizes) {
  for (auto [declared, size] : zip_equal(getShape(argument), sizes))
    if (auto dim = dyn_cast<AffineSymbolExpr>(declared);
        dim && !bindings[dim.getPosition()])
      bindings[dim.getPosition()] = {size, argument.getName()};
}

FailureOr<SmallVector<int64_t>> Dimensions::getValues() const {
  SmallVector<int64_t> values;
  for (auto [name, binding] : zip_equal(names, bindings)) {
    if (!binding)
      return fail("no input gives dimension '" + name + "' its value; add " +
                  name + "=NUMBER");
    values.push_back(binding->value);
  }
  return values;
}

FailureOr<SmallVector<int64_t>>
Dimensions::getSizes(tile::ArgumentAttr argument) const {
  FailureOr<SmallVector<int64_t>> values = getValues();
  if (failed(values))
    return failure();
  SmallVector<int64_t> sizes;
  for (AffineExpr declared : getShape(argument)) {
    std::optional<int64_t> size = tile::evaluateSize(declared, *values);
    if (!size || *size < 0)
      return fail(formatv("{0} cannot have the size {1}, which {2}",
                          argument.getName().getValue(),
                          spell(kernel, declared),
                          size ? "is " + std::to_string(*size) : "overflows"));
    sizes.push_back(*size);
  }
  return sizes;
}

static std::string describeAxis(int64_t size, size_t axis, size_t rank) {
  if (axis + 2 < rank)
    return formatv("size {0} along axis {1}", size, axis);
  StringRef unit = rank == 1 ? "element" : axis + 1 == rank ? "column" : "row";
  return formatv("{0} {1}{2}", size, unit, size == 1 ? "" : "s");
}

LogicalResult Dimensions::check(tile::ArgumentAttr argument,
                                ArrayRef<int64_t> sizes) const {
  FailureOr<SmallVector<int64_t>> wanted = getSizes(argument);
  if (failed(wanted))
    return failure();
  for (auto [axis, declared] : enumerate(getShape(argument))) {
    if (sizes[axis] == (*wanted)[axis])
      continue;
    std::string reason =
        formatv("{0} is {1}", spell(kernel, declared), (*wanted)[axis]);
    if (auto dim = dyn_cast<AffineSymbolExpr>(declared))
      reason += " from " + bindings[dim.getPosition()]->origin.str();
    else if (isa<AffineConstantExpr>(declared))
      reason = "the kernel takes " + spell(kernel, declared);
    return fail(argument.getName().getValue() + " has " +
                describeAxis(sizes[axis], axis, sizes.size()) + ", but " +
                reason);
  }
  return success();
}
