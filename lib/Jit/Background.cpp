//===- Background.cpp - Work that no caller waits for ---------------------===//

#include "Background.h"
#include "tilewright/Support/Locks.h"

#include <cstdlib>
#include <deque>
#include <unistd.h>

using namespace tilewright;
using namespace tilewright::jit;

namespace {
struct Backlog {
  /// Held during a step. Taken after `delayFork`.
  std::mutex stepping;
  /// These need `lockTables`.
  std::deque<std::function<bool()>> steps;
  /// The process whose thread takes the steps. A child has no such thread.
  pid_t server = 0;
  bool isStopped = false;
};
} // namespace

/// Never destroyed, since the thread may outlive `main`.
static Backlog &backlog = *new Backlog;

/// Returns false once the thread should end.
static bool takeStep() {
  auto delay = delayFork();
  std::lock_guard alone(backlog.stepping);
  auto guard = lockTables();
  if (backlog.isStopped || backlog.steps.empty()) {
    backlog.server = 0;
    return false;
  }
  std::function<bool()> step = std::move(backlog.steps.front());
  backlog.steps.pop_front();
  guard.unlock();
  if (step()) {
    guard.lock();
    backlog.steps.push_back(std::move(step));
  }
  return true;
}

/// Needs `lockTables`. With no thread to be had, the work is left undone.
static void serve() {
  if (backlog.server == getpid() || backlog.isStopped || backlog.steps.empty())
    return;
  auto takeSteps = [](void *) -> void * {
    while (takeStep())
      continue;
    return nullptr;
  };
  pthread_t thread = {};
  if (pthread_create(&thread, nullptr, takeSteps, nullptr) != 0)
    return;
  pthread_detach(thread);
  backlog.server = getpid();
}

void background::add(std::function<bool()> step) {
  // A step must not run while LLVM's statics are destroyed.
  [[maybe_unused]] static int registered = std::atexit(stop);
  auto guard = lockTables();
  backlog.steps.push_back(std::move(step));
  serve();
}

bool background::isBusy() {
  auto guard = lockTables();
  serve();
  return backlog.server == getpid();
}

void background::stop() {
  auto delay = delayFork();
  auto guard = lockTables();
  backlog.isStopped = true;
  guard.unlock();
  std::lock_guard after(backlog.stepping);
}
