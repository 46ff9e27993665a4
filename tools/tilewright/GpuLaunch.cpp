//===- GpuLaunch.cpp - A module with its arguments on a GPU ---------------===//

#include "GpuLaunch.h"

#include "llvm/ADT/StringSwitch.h"

using namespace tilewright;
using namespace tilewright::cli;

static LogicalResult check(tw_status status) {
  return status == TW_OK ? success() : fail(tw_last_error());
}

static LogicalResult check(llvm::Error error) {
  return error ? fail(toString(std::move(error))) : success();
}

static tw_dtype getDtype(const ElementType &type) {
  return llvm::StringSwitch<tw_dtype>(type.name)
      .Case("i1", TW_I1)
      .Case("i8", TW_I8)
      .Case("i16", TW_I16)
      .Case("i32", TW_I32)
      .Case("i64", TW_I64)
      .Case("index", TW_INDEX)
      .Case("f8E4M3FN", TW_F8E4M3FN)
      .Case("f8E5M2", TW_F8E5M2)
      .Case("f16", TW_F16)
      .Case("bf16", TW_BF16)
      .Case("f32", TW_F32);
}

/// `data` is the tensor's copy on the device.
static tw_arg makeArg(const HostTensor &value, void *data) {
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
                         ? value.get(0)
                         : type.toInteger(value.get(0)).getSExtValue();
  }
  return arg;
}

FailureOr<GpuLaunch> GpuLaunch::prepare(Gpu &gpu, const Module &module,
                                        tile::KernelOp kernel,
                                        const interp::Arguments &arguments,
                                        unsigned smBudget) {
  tw_kernel *loaded = nullptr;
  if (failed(check(tw_kernel_load(module.get(), gpu.getOrdinal(), &loaded))))
    return failure();
  GpuLaunch launch;
  launch.gpu = &gpu;
  launch.kernel = kernel;
  launch.loaded.reset(loaded);
  launch.options.struct_size = sizeof(tw_launch_options);
  launch.options.sm_budget = smBudget;
  for (auto [index, value] : llvm::enumerate(arguments.values)) {
    FailureOr<void *> data = static_cast<void *>(nullptr);
    if (value.getRank() != 0)
      data = orFail(gpu.upload(value),
                    "cannot copy " + kernel.getArgument(index).getName().str() +
                        " to the GPU: ");
    if (failed(data))
      return failure();
    launch.args.push_back(makeArg(value, *data));
  }
  if (failed(launch.planWithWorkspace()))
    return failure();
  return launch;
}

LogicalResult GpuLaunch::planWithWorkspace() {
  plan.struct_size = sizeof plan;
  if (failed(check(tw_kernel_plan(loaded.get(), args.data(), args.size(),
                                  &options, &plan))))
    return failure();
  FailureOr<void *> workspace =
      orFail(gpu->allocateZeros(plan.workspace_bytes),
             "cannot make the workspace on the GPU: ");
  if (failed(workspace))
    return failure();
  options.workspace = *workspace;
  options.workspace_bytes = plan.workspace_bytes;
  return success();
}

void GpuLaunch::explain() const {
  outs() << formatv("launch: variant {0}, {1} blocks, from {2}\n", plan.variant,
                    plan.blocks, plan.from_ptx ? "PTX" : "the cubin");
  if (plan.workspace_bytes != 0)
    outs() << "workspace: " << plan.workspace_bytes << " bytes\n";
}

LogicalResult GpuLaunch::run(int64_t count) const {
  for (int64_t i = 0; i < count; ++i)
    if (failed(check(tw_kernel_launch(loaded.get(), args.data(), args.size(),
                                      &options))))
      return failure();
  return check(gpu->synchronize());
}

LogicalResult GpuLaunch::download(interp::Arguments &arguments) const {
  for (auto [index, value] : llvm::enumerate(arguments.values))
    if (tile::isWritten(kernel, index) &&
        failed(check(gpu->download(args[index].as.tensor.data, value))))
      return failure();
  return success();
}
