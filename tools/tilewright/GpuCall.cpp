//===- GpuCall.cpp - A kernel, with its arguments copied to a GPU ---------===//

#include "GpuCall.h"

using namespace tilewright;
using namespace tilewright::cli;

static LogicalResult deliver(const jit::Report &report) {
  if (!report.warnings.empty())
    llvm::errs() << report.warnings;
  if (report.fault == jit::Report::Fault::None)
    return success();
  if (report.fault != jit::Report::Fault::Compile ||
      !StringRef(report.message).contains("error: "))
    return fail(report.message);
  llvm::errs() << report.message << '\n';
  return failure();
}

FailureOr<GpuCall> GpuCall::prepare(Gpu &gpu, const LaunchOptions &options,
                                    const Program &program,
                                    const interp::Arguments &arguments,
                                    StringRef tuningPath) {
  GpuCall call;
  jit::Report report;
  call.source = program.source->getKernel();
  call.placement = {gpu.getOrdinal(), nullptr, options.sms};
  call.kernel = jit::Kernel::open(
      options.path, program.file->getBuffer().str(),
      {{options.definitions.begin(), options.definitions.end()},
       options.target,
       /*cacheFolder=*/"",
       tuningPath.str(),
       /*variants=*/0,
       /*isForOneCall=*/true},
      report);
  if (failed(deliver(report)) ||
      failed(check(GpuScope::enter(gpu, nullptr).moveInto(call.scope))))
    return failure();
  call.args = imagineOnGpu(arguments);
  for (auto [index, value, arg] : enumerate(arguments.values, call.args))
    if (llvm::Error error =
            arg.kind == TW_ARG_TENSOR
                ? call.scope->upload(value).moveInto(arg.as.tensor.data)
                : llvm::Error::success())
      return fail("cannot copy " +
                  call.source.getArgument(index).getName().str() +
                  " to the GPU: " + toString(std::move(error)));
  return call;
}

LogicalResult GpuCall::explain() {
  jit::Report report;
  tw_launch_plan plan =
      kernel->plan(args.data(), args.size(), placement, report);
  outs() << report.explanation;
  if (failed(deliver(report)))
    return failure();
  outs() << formatv("launch: variant {0}, {1} blocks, from {2}\n", plan.variant,
                    plan.blocks, plan.from_ptx ? "PTX" : "the cubin");
  if (plan.workspace_bytes != 0)
    outs() << "workspace: " << plan.workspace_bytes << " bytes\n";
  return success();
}

LogicalResult GpuCall::run(int64_t count) {
  jit::Report report;
  while (count-- > 0 && report.fault == jit::Report::Fault::None)
    kernel->run(args.data(), args.size(), placement, report);
  return failed(deliver(report)) ? failure() : check(scope->synchronize());
}

FailureOr<jit::Trial> GpuCall::tune(const jit::TuneOptions &how) {
  jit::Report report;
  std::vector<jit::Trial> trials =
      kernel->tune(args.data(), args.size(), placement, how, report);
  if (failed(deliver(report)))
    return failure();
  return trials[0];
}

LogicalResult GpuCall::download(interp::Arguments &arguments) const {
  for (auto [index, value] : llvm::enumerate(arguments.values))
    if (tile::isWritten(source, index) &&
        failed(check(scope->download(args[index].as.tensor.data, value))))
      return failure();
  return success();
}
