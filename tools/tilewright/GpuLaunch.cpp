//===- GpuLaunch.cpp - A module with its arguments on a GPU ---------------===//

#include "GpuLaunch.h"
#include "tilewright/Jit/Arguments.h"

using namespace tilewright;
using namespace tilewright::cli;

static LogicalResult check(tw_status status) {
  return status == TW_OK ? success() : fail(tw_last_error());
}

static LogicalResult check(llvm::Error error) {
  return error ? fail(toString(std::move(error))) : success();
}

FailureOr<std::vector<tw_arg>> cli::upload(GpuScope &gpu, tile::KernelOp kernel,
                                           const interp::Arguments &arguments) {
  std::vector<tw_arg> args;
  for (auto [index, value] : llvm::enumerate(arguments.values)) {
    FailureOr<void *> data = static_cast<void *>(nullptr);
    if (value.getRank() != 0)
      data = orFail(gpu.upload(value),
                    "cannot copy " + kernel.getArgument(index).getName().str() +
                        " to the GPU: ");
    if (failed(data))
      return failure();
    args.push_back(jit::toLaunchArgument(value, *data));
  }
  return args;
}

FailureOr<GpuLaunch> GpuLaunch::prepare(GpuScope &gpu, const Module &module,
                                        tile::KernelOp kernel,
                                        const interp::Arguments &arguments,
                                        unsigned smBudget) {
  FailureOr<jit::LoadedKernel> loaded =
      orFail(module.load(gpu.getGpu().getOrdinal()));
  if (failed(loaded))
    return failure();
  GpuLaunch launch;
  launch.gpu = &gpu;
  launch.kernel = kernel;
  launch.loaded = std::move(*loaded);
  launch.options.struct_size = sizeof(tw_launch_options);
  launch.options.sm_budget = smBudget;
  FailureOr<std::vector<tw_arg>> args = upload(gpu, kernel, arguments);
  if (failed(args))
    return failure();
  launch.args = std::move(*args);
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
