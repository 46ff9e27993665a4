//===- Call.cpp - The kernel and arguments of run, check and tune ---------===//

#include "Call.h"
#include "Files.h"

using namespace tilewright;
using namespace tilewright::cli;

Error Call::open(const LaunchOptions &options, StringRef path,
                 jit::KernelOptions how, bool addsResults) {
  auto file = TAKE(readFile(path));
  how.kernel = options.kernelName;
  how.target = llvm::join(options.targets, ",");
  how.tuningPath = tuningPath = TAKE(options.findTuning(path, !addsResults));
  how.isForOneCall = true;
  kernel = TAKE(jit::Kernel::open(path, file->getBuffer(), how, llvm::errs()));
  if (kernel->getModule() && !options.tuning.empty())
    return fail(path + " is already compiled, so it takes no tuning results");
  op = kernel->getSource().getKernel();
  inputFiles.push_back(path.str());
  return Error::success();
}

namespace {
struct PrintedReport : jit::Report {
  ~PrintedReport() { llvm::errs() << warnings; }
};
} // namespace

Expected<std::string> Call::compile(OutputKind output, bool explains) {
  PrintedReport report;
  std::string text =
      TAKE(kernel->compile(output, report, args, placement.smBudget));
  outs() << (explains ? report.explanation : "");
  return text;
}

Error Call::moveTo(Gpu &gpu) {
  placement.device = gpu.getOrdinal();
  scope = TAKE(GpuScope::enter(gpu, nullptr));
  for (auto [index, value, arg] : llvm::enumerate(arguments.values, args))
    if (StringRef name = op.getArgument(index).getName();
        arg.kind == TW_ARG_TENSOR)
      arg.as.tensor.data = TAKE(restate(
          scope->upload(value), "cannot copy " + name + " to the GPU: "));
  return Error::success();
}

Error Call::explain() {
  PrintedReport report;
  tw_launch_plan plan = TAKE(kernel->plan(args, placement, report));
  outs() << report.explanation
         << formatv("launch: variant {0}, {1} blocks, from {2}\n", plan.variant,
                    plan.blocks, plan.from_ptx ? "PTX" : "the cubin");
  if (plan.workspace_bytes != 0)
    outs() << "workspace: " << plan.workspace_bytes << " bytes\n";
  return Error::success();
}

Error Call::launch(int64_t count) {
  PrintedReport report;
  while (count-- > 0)
    TRY(kernel->run(args, placement, report));
  return scope->synchronize();
}

Error Call::download() {
  for (auto [index, value] : llvm::enumerate(arguments.values))
    if (tile::isWritten(op, index))
      TRY(scope->download(args[index].as.tensor.data, value));
  return Error::success();
}
