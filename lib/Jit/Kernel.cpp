//===- Kernel.cpp - Opening, compiling and interpreting a kernel ----------===//

#include "tilewright/Jit/Kernel.h"
#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Jit/Arguments.h"
#include "tilewright/Jit/Bytecode.h"
#include "tilewright/Support/Locks.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;

Expected<std::unique_ptr<Kernel>> Kernel::open(StringRef name, StringRef bytes,
                                               KernelOptions options,
                                               raw_ostream &diagnostics) {
  auto delay = delayFork();
  auto kernel = std::make_unique<Kernel>();
  Settings settings = TAKE(parseSettings(options.definitions));
  std::unique_ptr<KernelSource> &source = kernel->source;
  if (Module::isOne(name, bytes)) {
    if (!settings.empty() || !options.target.empty() || options.variants != 0 ||
        !options.sizes.empty())
      return fail(name + " is already compiled, so it takes no settings");
    kernel->compiled = TAKE(Module::open(name, bytes));
    source = kernel->compiled->parseSource(diagnostics);
    if (source && !options.kernel.empty() &&
        options.kernel != source->getKernel().getSymName())
      return fail(name + " holds the kernel '" +
                  source->getKernel().getSymName() + "', not '" +
                  options.kernel + "'");
  } else {
    std::string text = TAKE(decodeBytecode(name, bytes));
    source = KernelSource::parse(
        name, text, settings, diagnostics,
        {options.takesCta, /*context=*/nullptr, options.kernel});
  }
  TRY(success(source != nullptr));
  if (!kernel->compiled) {
    std::string targets =
        chooseTargets(options.target, CompileOptions().target);
    TRY(failure(findTargets(*source, targets).empty()));
    TRY(checkSizes(source->getKernel(), options.sizes));
    kernel->tuned = TAKE(readTuning(options.tuningPath, *source));
  }
  kernel->options = std::move(options);
  kernel->facts.emplace(source->getKernel());
  kernel->signature = TAKE(Module::open(name, describeSignature(*source)));
  return kernel;
}

std::shared_ptr<Kernel::SourceCopy> Kernel::borrowSource() {
  if (auto guard = lockTables(); spare.use_count() == 1)
    return spare;
  auto delay = delayFork();
  auto own = std::make_shared<SourceCopy>();
  own->source = source->with({}, own->diagnostics, /*shareContext=*/false);
  auto guard = lockTables();
  return spare = own;
}

Expected<SmallVector<int64_t>> Kernel::bind(Args args) const {
  SmallVector<int64_t> dims(source->getKernel().getDims().size());
  TRY(tw_module_bind(signature.get(), args.data(), args.size(), dims.data()));
  return dims;
}

Expected<CompileOptions> Kernel::specialize(const Gpu *gpu,
                                            std::optional<Args> args,
                                            uint32_t smBudget,
                                            bool isForOneCall) {
  if (compiled)
    return fail("a module is already compiled; give its .mlir file", badKernel);
  CompileOptions how;
  how.target =
      chooseTargets(options.target, gpu ? gpu->getTarget().name : how.target);
  how.variants = options.variants ? options.variants : how.variants;
  how.sizes = options.sizes;
  how.tuned = ((void)lockTables(), std::vector(tuned));
  if (args && isForOneCall) {
    how.dims = TAKE(bind(*args));
    how.smBudget = smBudget;
  }
  if (args)
    facts->specialize(how, *args);
  return how;
}

Expected<std::string> Kernel::compile(const CompileOptions &how,
                                      Report &report) {
  auto delay = delayFork();
  std::shared_ptr<SourceCopy> own = borrowSource();
  FailureOr<Compilation> made = tilewright::compile(*own->source, how);
  if (failed(made))
    return fail(std::exchange(own->said, {}), badKernel);
  report.warnings += std::exchange(own->said, {});
  report.explanation = std::move(made->explanation);
  return std::move(made->output);
}

Expected<std::string> Kernel::compile(OutputKind output, Report &report,
                                      std::optional<Args> args,
                                      uint32_t smBudget) {
  CompileOptions how = TAKE(specialize(nullptr, args, smBudget, true));
  how.output = output;
  return compile(how, report);
}

Error Kernel::interpret(Args args, const Placement &placement, Report &report) {
  SmallVector<int64_t> dims = TAKE(bind(args));
  std::shared_ptr<SourceCopy> own = borrowSource();
  tile::KernelOp kernel = own->source->getKernel();
  interp::Arguments arguments = TAKE(borrow(kernel, args, dims));
  llvm::raw_string_ostream prints(report.printed);
  auto isStopped = [&] { return placement.isStopped && placement.isStopped(); };
  if (failed(interp::run(kernel, arguments, interp::Fp8Sums::InF32, prints,
                         isStopped)))
    return fail(std::exchange(own->said, {}));
  return Error::success();
}
