//===- Locks.h - The locks that a fork waits for ----------------*- C++ -*-===//
//
// A child has none of its parent's other threads, so a lock that one of them
// held would stay locked. A fork takes these two first. No caller's callback
// may run under either.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_SUPPORT_LOCKS_H
#define TILEWRIGHT_SUPPORT_LOCKS_H

#include <mutex>
#include <pthread.h>
#include <shared_mutex>

namespace tilewright {

struct Locks {
  std::shared_mutex work;
  std::mutex tables;
};

/// Never destroyed, since other threads may outlive `main`.
inline Locks *const locks = [] {
  pthread_atfork([] { locks->work.lock(), locks->tables.lock(); },
                 [] { locks->tables.unlock(), locks->work.unlock(); },
                 [] { new (locks) Locks; });
  return new Locks;
}();

/// Holds off a fork, during work that takes other locks: ours, or LLVM's.
[[nodiscard]] inline auto delayFork() { return std::shared_lock(locks->work); }

/// Guards every table that threads share, for a moment at a time.
[[nodiscard]] inline auto lockTables() {
  return std::unique_lock(locks->tables);
}

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_LOCKS_H
