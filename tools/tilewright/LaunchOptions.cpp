//===- LaunchOptions.cpp - From options to what a launch needs ------------===//

#include "LaunchOptions.h"
#include "tilewright/Jit/Arguments.h"
#include "tilewright/Jit/Facts.h"

using namespace tilewright;
using namespace tilewright::cli;

FailureOr<interp::Arguments>
LaunchOptions::bind(tile::KernelOp kernel,
                    std::vector<std::string> &inputFiles) const {
  if (sms.getNumOccurrences() && sms == 0)
    return fail("--sms must be at least 1");
  ArgumentRequest request{bindings, transposed, std::nullopt};
  if (random.getNumOccurrences())
    request.random = random;
  inputFiles.push_back(path);
  return bindArguments(kernel, request, inputFiles);
}

Facts cli::getFacts(tile::KernelOp kernel, const interp::Arguments &arguments) {
  // The copies on the GPU will be aligned, as a null pointer is.
  return jit::getFacts(
      kernel, llvm::map_to_vector(arguments.values, [](const HostTensor &each) {
        return jit::toLaunchArgument(each, nullptr);
      }));
}

CompileOptions LaunchOptions::specialize(tile::KernelOp kernel,
                                         const interp::Arguments &arguments,
                                         StringRef usualTarget) const {
  CompileOptions settings;
  settings.target = chooseTargets(target, usualTarget);
  settings.facts = getFacts(kernel, arguments);
  settings.dims = arguments.dims;
  settings.smBudget = sms;
  return settings;
}
