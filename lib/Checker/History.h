//===- History.h - Who touched each element, and in what order --*- C++ -*-===//
//
// Two accesses race unless a chain of waits and barriers leads from one to the
// other, whichever of them ran first in this run. Vector clocks follow those
// chains. An agent is anything that accesses memory in sequence: a team's
// threads, its MMAs, or the copies that end at one barrier.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_CHECKER_HISTORY_H
#define TILEWRIGHT_LIB_CHECKER_HISTORY_H

#include "tilewright/Interpreter/Interpreter.h"

#include <map>
#include <set>

namespace tilewright::checker {

/// For each agent of a cluster, the time up to which it is known to be done.
class Clock {
public:
  uint32_t operator[](unsigned agent) const {
    return agent < times.size() ? times[agent] : 0;
  }
  void raise(unsigned agent, uint32_t time);
  void join(const Clock &other);

private:
  llvm::SmallVector<uint32_t, 0> times;
};

/// No clock ever learns that this agent is done.
constexpr unsigned unawaited = 0;
/// Stands for a thread's number where several threads make an access.
constexpr int32_t anyThread = -1;

/// One op's accesses to one tensor or buffer.
struct Event {
  enum Kind : uint8_t { Read, Write, Atomic };
  mlir::Operation *op;
  Kind kind;
  /// Whether the copy engines or the tensor cores make it, rather than threads.
  bool isAsync;
  /// For threads, agent + 1 has the time of their last fence.
  unsigned agent;
  uint32_t time;
  int64_t cluster;
  /// The grid iteration that it is for.
  std::optional<int64_t> point;
};

/// An event's access to one element.
struct Touch {
  uint32_t event;
  int32_t thread;
};

/// An element's last write, and the reads and atomics since.
using Cell = llvm::SmallVector<Touch, 2>;

class History {
public:
  explicit History(const interp::Arguments &arguments) : arguments(arguments) {}

  /// Starts an event, which knows what `clock` does. The touches that follow
  /// are its own. Once one has been reported, the rest are ignored.
  void begin(const Event &event, const Clock &clock);
  void touchShared(Cell &cell, int32_t thread);
  void touchGlobal(unsigned argument, int64_t offset, int32_t thread);
  mlir::LogicalResult getStatus() const { return mlir::failure(hasFailed); }

  /// A spare block of a cluster repeats the loads of another's iteration, and
  /// drops the results. Only the end shows which iterations have had effects.
  mlir::LogicalResult checkReadsAcrossIterations();

private:
  struct Place {
    unsigned argument;
    int64_t offset;
  };
  struct Clash {
    Event earlier, later;
    Place place;
  };

  bool isOrdered(Touch earlier, int32_t thread, bool needsFence) const;
  void record(Cell &cell, int32_t thread, bool keepsPoints);
  void reportShared(Touch earlier, int32_t thread);
  void report(const Clash &clash);
  void report(const Event &earlier, const Event &later,
              const llvm::Twine &message);

  const interp::Arguments &arguments;
  std::vector<Event> events;
  const Clock *known = nullptr;
  bool hasFailed = false;
  /// By argument; empty until the first touch.
  std::vector<std::vector<Cell>> tensors{arguments.values.size()};
  std::set<int64_t> pointsWithEffects;
  /// By the iteration that reads.
  std::map<int64_t, Clash> suspects;
};

} // namespace tilewright::checker

#endif // TILEWRIGHT_LIB_CHECKER_HISTORY_H
