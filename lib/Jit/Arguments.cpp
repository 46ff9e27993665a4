//===- Arguments.cpp - Between host tensors and a launch's ----------------===//

#include "tilewright/Jit/Arguments.h"
#include "tilewright/Interpreter/Evaluate.h"

using namespace mlir;
using namespace tilewright;

const ElementType &jit::getElementType(tw_dtype dtype) {
  return ElementType::all()[dtype - 1];
}

tw_arg jit::toLaunchArgument(const HostTensor &value, void *data) {
  const ElementType &type = value.getType();
  tw_arg arg{};
  if (value.getRank() != 0) {
    auto dtype = tw_dtype(&type - ElementType::all().begin() + 1);
    arg.kind = TW_ARG_TENSOR;
    arg.as.tensor = {data, dtype, int32_t(value.getRank()), {}, {}};
    llvm::copy(value.getSizes(), arg.as.tensor.sizes);
    llvm::copy(value.getStrides(), arg.as.tensor.strides);
  } else if (type.isFloat()) {
    arg.kind = TW_ARG_REAL;
    arg.as.real = type.toFloat(value.get(0));
  } else {
    arg.kind = TW_ARG_INTEGER;
    arg.as.integer = type.width == 1
                         ? int64_t(value.get(0))
                         : type.toInteger(value.get(0)).getSExtValue();
  }
  return arg;
}

static Bits toBits(const ElementType &type, const tw_arg &scalar) {
  if (!type.isFloat())
    return scalar.as.integer;
  APFloat number(*type.semantics);
  if (scalar.kind == TW_ARG_INTEGER) {
    number.convertFromAPInt(APInt(64, scalar.as.integer), /*IsSigned=*/true,
                            APFloat::rmNearestTiesToEven);
  } else {
    bool isRounded = false;
    number = APFloat(scalar.as.real);
    number.convert(*type.semantics, APFloat::rmNearestTiesToEven, &isRounded);
  }
  return number.bitcastToAPInt().getZExtValue();
}

llvm::Expected<interp::Arguments> jit::borrow(tile::KernelOp kernel,
                                              ArrayRef<tw_arg> args,
                                              ArrayRef<int64_t> dims) {
  interp::Arguments arguments{{}, SmallVector<int64_t>(dims)};
  for (auto [index, arg] : llvm::enumerate(args)) {
    const ElementType &type =
        interp::getElementType(kernel.getArgument(index).getElementType());
    if (arg.kind == TW_ARG_TENSOR) {
      const tw_tensor &tensor = arg.as.tensor;
      arguments.values.push_back(HostTensor::borrow(
          type, tensor.data, ArrayRef(tensor.sizes, tensor.rank),
          ArrayRef(tensor.strides, tensor.rank)));
      continue;
    }
    llvm::Expected<HostTensor> scalar = HostTensor::zeros(type, {});
    if (!scalar)
      return scalar.takeError();
    scalar->set(0, toBits(type, arg));
    arguments.values.push_back(std::move(*scalar));
  }
  return arguments;
}
