//===- Cache.h - Compiled modules on disk -----------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_JIT_CACHE_H
#define TILEWRIGHT_LIB_JIT_CACHE_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/Jit/Module.h"

namespace tilewright::jit {

/// The entry for one compilation, in a folder that processes share. An entry
/// appears whole or not at all, and one that is damaged counts as absent.
class CacheEntry {
public:
  CacheEntry(llvm::StringRef folder, const KernelSource &source,
             const CompileOptions &options);

  std::optional<Module> read() const;
  std::error_code write(llvm::StringRef module) const;

private:
  std::string folder, path;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_LIB_JIT_CACHE_H
