//===- Cache.h - Compiled modules on disk -----------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_JIT_CACHE_H
#define TILEWRIGHT_LIB_JIT_CACHE_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/Jit/Module.h"

namespace tilewright::jit {

/// The place of what `options` make of `source`, or of one `part` of that: a
/// variant of an outline.
class CacheEntry {
public:
  /// With no `folder`, nothing is kept.
  CacheEntry(const std::string &folder, const KernelSource &source,
             const CompileOptions &options,
             std::optional<size_t> part = std::nullopt);

  bool exists() const;
  /// Calls `compile` and keeps its result, unless the entry is there and whole.
  Expected<Module> recall(llvm::function_ref<Expected<std::string>()> compile,
                          std::string &warnings) const;

private:
  std::string folder, path;
  bool isPart;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_LIB_JIT_CACHE_H
