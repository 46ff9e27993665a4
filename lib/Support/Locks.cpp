//===- Locks.cpp - The locks that a fork waits for ------------------------===//

#include "tilewright/Support/Locks.h"

#include <pthread.h>

namespace {
struct Locks {
  std::shared_mutex work;
  std::mutex tables;
};
} // namespace

/// Never destroyed, since other threads may outlive `main`.
static Locks *locks = [] {
  pthread_atfork([] { locks->work.lock(), locks->tables.lock(); },
                 [] { locks->tables.unlock(), locks->work.unlock(); },
                 [] { new (locks) Locks; });
  return new Locks;
}();

std::shared_lock<std::shared_mutex> tilewright::delayFork() {
  return std::shared_lock(locks->work);
}

std::unique_lock<std::mutex> tilewright::lockTables() {
  return std::unique_lock(locks->tables);
}
