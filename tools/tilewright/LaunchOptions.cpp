//===- LaunchOptions.cpp - From options to what a launch needs ------------===//

#include "LaunchOptions.h"
#include "tilewright/Jit/Arguments.h"
#include "tilewright/Jit/Facts.h"

using namespace tilewright;
using namespace tilewright::cli;

FailureOr<interp::Arguments>
LaunchOptions::bind(const KernelSource &source,
                    std::vector<std::string> &inputFiles) const {
  if (sms.getNumOccurrences() && sms == 0)
    return fail("--sms must be at least 1");
  ArgumentRequest request{bindings, transposed, std::nullopt};
  if (random.getNumOccurrences())
    request.random = random;
  inputFiles.push_back(path);
  return bindArguments(source, request, inputFiles);
}

SmallVector<tw_arg, 0> cli::imagineOnGpu(const interp::Arguments &arguments) {
  return llvm::map_to_vector<0>(arguments.values, [](const HostTensor &each) {
    return jit::toLaunchArgument(each, nullptr);
  });
}

FailureOr<Compilation>
LaunchOptions::compileFor(const Program &program,
                          const interp::Arguments &arguments, StringRef tuning,
                          OutputKind output) const {
  CompileOptions settings;
  settings.target = chooseTargets(target, settings.target);
  settings.output = output;
  settings.dims = arguments.dims;
  settings.smBudget = sms;
  if (failed(program.readTuning(path, tuning, settings)))
    return failure();
  jit::FactFinder(program.source->getKernel())
      .specialize(settings, imagineOnGpu(arguments));
  return compile(*program.source, settings);
}
