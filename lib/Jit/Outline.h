//===- Outline.h - A module whose code comes when it is needed --*- C++ -*-===//
//
// An outline says all that the whole module would of each variant, so the
// runtime picks among them as usual. Each variant's code is a part, which is
// compiled and cached by itself.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_JIT_OUTLINE_H
#define TILEWRIGHT_LIB_JIT_OUTLINE_H

#include "tilewright/Driver/Compile.h"
#include "tilewright/Jit/Module.h"

#include <atomic>
#include <mutex>

namespace tilewright::jit {

/// Any thread may call any method.
class Outline : public std::enable_shared_from_this<Outline> {
public:
  /// `module` is what `options` made of `source`, which is only read.
  Outline(Module module, std::shared_ptr<const KernelSource> source,
          CompileOptions options, std::string cacheFolder);

  static bool isOne(const Module &module);

  /// The part for a pending variant. It waits for no other.
  Expected<const Module *> getPart(size_t index, std::string &warnings);

  /// Has the other parts compiled in the background, `threads` at a time, for
  /// as long as this lives. An error is left for `getPart` to meet again.
  void compileRest(unsigned threads);

private:
  struct Part {
    /// Guards the other fields. Taken after `delayFork`.
    std::mutex lock;
    std::optional<Module> module;
    /// Those that no caller has had yet.
    std::string warnings;
  };
  /// Needs the part's lock.
  Error make(size_t index);
  /// Returns whether there may be more.
  bool compileSome(unsigned count);

  Module module;
  std::shared_ptr<const KernelSource> source;
  CompileOptions options;
  std::string cacheFolder;
  std::vector<Part> parts;
  std::atomic<bool> isInBackground = false;
  /// The first part that the background has not come to.
  size_t next = 0;
};

} // namespace tilewright::jit

#endif // TILEWRIGHT_LIB_JIT_OUTLINE_H
