//===- Module.cpp - A compiled kernel, opened by the runtime --------------===//

#include "tilewright/Jit/Module.h"
#include "tilewright/Driver/Compile.h"

extern "C" {
#include "runtime/src/internal.h"
}

using namespace tilewright;
using namespace tilewright::jit;
using namespace mlir;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
namespace json = llvm::json;

bool Module::isOne(StringRef name, StringRef bytes) {
  return name.ends_with(".twm") || bytes.starts_with("TWMODULE");
}

Expected<Module> Module::open(StringRef name, StringRef bytes) {
  tw_module *handle = nullptr;
  if (tw_module_open(bytes.data(), bytes.size(), &handle) != TW_OK)
    return createStringError(name + ": " + tw_last_error());
  Module module;
  module.name = name;
  module.handle.reset(handle);
  Expected<json::Value> manifest =
      json::parse(tw_module_manifest(handle, nullptr));
  if (!manifest)
    return createStringError(
        name + ": the manifest is not JSON: " + toString(manifest.takeError()));
  module.manifest = std::move(*manifest->getAsObject());
  return module;
}

Expected<Module> Module::describe(const KernelSource &source) {
  return open(source.getKernel().getSymName(), describeSignature(source));
}

Settings Module::getSettings() const {
  Settings settings;
  if (const json::Object *parameters = manifest.getObject("parameters"))
    for (const auto &[key, value] : *parameters)
      settings.emplace(key.str(), value.getAsString().value_or(""));
  return settings;
}

std::unique_ptr<KernelSource>
Module::parseSource(raw_ostream &diagnostics) const {
  size_t size = 0;
  const char *text = tw_module_source(get(), &size);
  return KernelSource::parse(name + "(source)", StringRef(text, size),
                             getSettings(), diagnostics);
}

Error Module::complete(tw_arg *args, int64_t *dims, const char *origin) const {
  return toError(twi_complete(get(), args, dims, origin));
}

Expected<LoadedKernel> Module::load(int device, std::string &passedOver) const {
  tw_kernel *kernel = nullptr;
  if (Error error = toError(tw_kernel_load(get(), device, &kernel)))
    return error;
  for (int i : llvm::seq<int>(manifest.getArray("variants")->size()))
    if (const char *refusal = twi_refusal(kernel, i))
      passedOver += llvm::formatv("variant {0} is passed over: {1}\n", i,
                                  StringRef(refusal).rtrim());
  return LoadedKernel(kernel, tw_kernel_release);
}
