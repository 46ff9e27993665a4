//===- Module.h - A compiled kernel, opened by the runtime ------*- C++ -*-===//

#ifndef TILEWRIGHT_JIT_MODULE_H
#define TILEWRIGHT_JIT_MODULE_H

#include "tilewright/Gpu/Gpu.h"
#include "tilewright/Source/KernelSource.h"

#include "llvm/Support/JSON.h"

namespace tilewright::jit {

/// The code of a load's error, if the device or the driver takes no variant.
constexpr std::errc noVariant = std::errc::not_supported;

/// A module that the runtime has verified.
class Module {
public:
  /// Whether a file is meant as a module, rather than as a kernel's source.
  static bool isOne(llvm::StringRef name, llvm::StringRef bytes);
  /// `name` is for messages.
  static Expected<Module> open(llvm::StringRef name, llvm::StringRef bytes);

  tw_module *get() const { return handle.get(); }
  const llvm::json::Object &getManifest() const { return manifest; }
  const llvm::json::Array &getVariants() const {
    return *manifest.getArray("variants");
  }
  /// The `-D` settings that it was compiled with.
  Settings getSettings() const;
  /// Parses the source that it records; null after an error.
  std::unique_ptr<KernelSource>
  parseSource(llvm::raw_ostream &diagnostics) const;

  /// See twi_complete.
  Error complete(tw_arg *args, int64_t *dims, const char *origin) const;
  /// Adds a line to `passedOver` for each variant that the driver refuses.
  Expected<LoadedKernel> load(int device, std::string &passedOver) const;

private:
  std::string name;
  std::unique_ptr<tw_module, void (*)(tw_module *)> handle{nullptr,
                                                           tw_module_release};
  llvm::json::Object manifest;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_JIT_MODULE_H
