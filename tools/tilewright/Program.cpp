//===- Program.cpp - The kernel file or module to work on -----------------===//

#include "Program.h"
#include "Files.h"

using namespace tilewright;
using namespace tilewright::cli;
namespace json = llvm::json;

FailureOr<Module> Module::open(StringRef name, StringRef bytes) {
  tw_module *handle = nullptr;
  if (tw_module_open(bytes.data(), bytes.size(), &handle) != TW_OK)
    return fail(name + ": " + tw_last_error());
  Module module;
  module.name = name;
  module.handle.reset(handle);
  FailureOr<json::Value> manifest =
      orFail(json::parse(tw_module_manifest(handle, nullptr)),
             name + ": the manifest is not JSON: ");
  if (failed(manifest))
    return failure();
  module.manifest = std::move(*manifest->getAsObject());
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
                             getSettings(), diagnostics);
}

FailureOr<Program> Program::load(StringRef path,
                                 ArrayRef<std::string> definitions) {
  FailureOr<Settings> settings = orFail(parseSettings(definitions));
  if (failed(settings))
    return failure();
  auto file = orFail(readFile(path));
  if (failed(file))
    return failure();
  StringRef bytes = (*file)->getBuffer();

  Program program;
  if (path.ends_with(".twm") || bytes.starts_with("TWMODULE")) {
    if (!settings->empty())
      return fail("-D cannot change " + path + ", which is already compiled; " +
                  "give it with the kernel's .mlir file");
    program.module = Module::open(path, bytes);
    if (!program.module)
      return failure();
    program.source = program.module->parseSource(llvm::errs());
  } else {
    program.source = KernelSource::parse(path, bytes, *settings, llvm::errs());
  }
  if (!program.source)
    return failure();
  return program;
}
