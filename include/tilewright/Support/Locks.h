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
#include <shared_mutex>

namespace tilewright {

/// Holds off a fork, during work that takes other locks: ours, or LLVM's.
[[nodiscard]] std::shared_lock<std::shared_mutex> delayFork();

/// Guards every table that threads share, for a moment at a time.
[[nodiscard]] std::unique_lock<std::mutex> lockTables();

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_LOCKS_H
