//===- Facade.cpp - A kernel, for callers that cannot link LLVM -----------===//

#include "Background.h"
#include "tilewright/Jit/Kernel.h"
#include "tilewright/Target/Ptx.h"

using namespace tilewright;
using namespace tilewright::jit;
using Fault = Report::Fault;

static void note(Error error, Report &report) {
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &each) {
    std::error_code code = each.convertToErrorCode();
    report.fault = code == badArgument ? Fault::Argument
                   : code == badKernel ? Fault::Compile
                                       : Fault::Run;
    report.message += llvm::StringRef(each.message()).rtrim();
  });
}

template <typename T>
static T note(Expected<T> value, Report &report) {
  if (value)
    return std::move(*value);
  note(value.takeError(), report);
  return {};
}

struct Facade::State {
  std::string said;
  llvm::raw_string_ostream diagnostics{said};
  std::unique_ptr<Kernel> kernel;
};

void Facade::open(const std::string &name, const std::string &bytes,
                  const KernelOptions &options, Report &report) {
  state = std::make_shared<State>();
  state->kernel =
      note(Kernel::open(name, bytes, options, state->diagnostics), report);
  if (!state->kernel) {
    report.fault = Fault::Compile;
    report.message = llvm::StringRef(state->said + report.message).rtrim();
    return;
  }
  report.warnings = state->said;
  const std::optional<Module> &module = state->kernel->getModule();
  manifest = tw_module_manifest(
      (module ? *module : state->kernel->getSignature()).get(), nullptr);
  parameters = state->kernel->getSource().getParameters();
}

void Facade::complete(std::vector<tw_arg> &args, Report &report) const {
  llvm::SmallVector<int64_t, TW_MAX_DIMS> dims(TW_MAX_DIMS, -1);
  note(
      state->kernel->getSignature().complete(args.data(), dims.data(), nullptr),
      report);
}

void Facade::run(const std::vector<tw_arg> &args, const Placement &placement,
                 Report &report) const {
  note(state->kernel->run(args, placement, report), report);
}

tw_launch_plan Facade::plan(const std::vector<tw_arg> &args,
                            const Placement &placement, Report &report) const {
  return note(state->kernel->plan(args, placement, report), report);
}

std::vector<Trial> Facade::tune(const std::vector<tw_arg> &args,
                                const Placement &placement,
                                const TuneOptions &options,
                                Report &report) const {
  return note(state->kernel->tune(args, placement, options), report);
}

std::string Facade::compile(Report &report) const {
  return note(state->kernel->compile(OutputKind::Module, report), report);
}

void Facade::order(int device, uintptr_t first, uintptr_t second,
                   Report &report) {
  if (Gpu *gpu = note(Gpu::get(device), report))
    note(gpu->order(CUstream(first), CUstream(second)), report);
}

static Expected<std::unique_ptr<GpuScope>> enter(int device, uintptr_t stream) {
  return GpuScope::enter(*TAKE(Gpu::get(device)), CUstream(stream));
}

void Facade::synchronize(int device, uintptr_t stream, Report &report) {
  if (auto scope = note(enter(device, stream), report))
    note(scope->finish(), report);
}

uintptr_t Facade::mark(int device, uintptr_t stream, Report &report) {
  auto scope = note(enter(device, stream), report);
  bool isCaptured = note(Gpu::findCapture(CUstream(stream)), report);
  return scope && !isCaptured ? uintptr_t(note(scope->mark(), report)) : 0;
}

bool Facade::pass(uintptr_t mark) { return GpuScope::pass(CUevent(mark)); }

void Facade::setPackageFolders(const std::vector<std::string> &folders) {
  tilewright::setPackageFolders(folders);
}

bool Facade::isCompiling() { return background::isBusy(); }

void Facade::stopCompiling() { background::stop(); }
