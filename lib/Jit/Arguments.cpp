//===- Arguments.cpp - Between host tensors and a launch's ----------------===//

#include "tilewright/Jit/Arguments.h"
#include "tilewright/Interpreter/Evaluate.h"
#include "tilewright/Support/Errors.h"

extern "C" {
#include "runtime/src/dtype.h"
}

using namespace mlir;
using namespace tilewright;

const ElementType &jit::getElementType(tw_dtype dtype) {
  return ElementType::all()[dtype - 1];
}

static tw_dtype getDtype(const ElementType &type) {
  return tw_dtype(&type - ElementType::all().begin() + 1);
}

tw_arg jit::toLaunchArgument(const HostTensor &value, void *data) {
  const ElementType &type = value.getType();
  tw_arg arg{};
  if (value.getRank() != 0) {
    arg.kind = TW_ARG_TENSOR;
    arg.as.tensor = {data, getDtype(type), int32_t(value.getRank()), {}, {}};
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

Expected<interp::Arguments> jit::borrow(tile::KernelOp kernel,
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
    HostTensor scalar = TAKE(HostTensor::zeros(type, {}));
    uint64_t bits = 0;
    (void)(arg.kind == TW_ARG_REAL
               ? twi_encode_real(getDtype(type), arg.as.real, &bits)
               : twi_encode_integer(getDtype(type), arg.as.integer, &bits));
    scalar.set(0, bits);
    arguments.values.push_back(std::move(scalar));
  }
  return arguments;
}
