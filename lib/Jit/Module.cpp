//===- Module.cpp - A compiled kernel, opened by the runtime --------------===//

#include "tilewright/Jit/Module.h"

extern "C" {
#include "runtime/src/internal.h"
}

using namespace tilewright;
using namespace tilewright::jit;
using namespace mlir;
namespace json = llvm::json;

bool Module::isOne(StringRef name, StringRef bytes) {
  return name.ends_with(".twm") || bytes.starts_with("TWMODULE");
}

Expected<Module> Module::open(StringRef name, StringRef bytes) {
  tw_module *handle = nullptr;
  if (tw_module_open(bytes.data(), bytes.size(), &handle) != TW_OK)
    return fail(name + ": " + tw_last_error());
  Module module;
  module.name = name;
  module.handle.reset(handle);
  json::Value manifest =
      TAKE(restate(json::parse(tw_module_manifest(handle, nullptr)),
                   name + ": the manifest is not JSON: "));
  module.manifest = std::move(*manifest.getAsObject());
  return module;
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
                             getSettings(), diagnostics,
                             {/*takesCta=*/true, /*context=*/nullptr,
                              manifest.getString("kernel")->str()});
}

Error Module::complete(tw_arg *args, int64_t *dims, const char *origin) const {
  return toError(twi_complete(get(), args, dims, origin));
}

Expected<LoadedKernel> Module::load(int device, std::string &passedOver) const {
  tw_kernel *kernel = nullptr;
  if (tw_kernel_load(get(), device, &kernel) != TW_OK)
    return StringRef(tw_last_error()).starts_with("no variant")
               ? fail(tw_last_error(), noVariant)
               : fail(tw_last_error());
  for (int i : llvm::seq<int>(getVariants().size()))
    if (const char *refusal = twi_refusal(kernel, i))
      passedOver += formatv("variant {0} is passed over: {1}\n", i,
                            StringRef(refusal).rtrim());
  return LoadedKernel(kernel, tw_kernel_release);
}
