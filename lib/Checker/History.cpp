//===- History.cpp - Find and report races --------------------------------===//

#include "History.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::checker;

/// Past this many readers, a cell forgets some. Any write then meets another
/// iteration's read anyway.
static constexpr size_t maxTouches = 16;

void Clock::raise(unsigned agent, uint32_t time) {
  if (agent >= times.size())
    times.resize(agent + 1);
  times[agent] = std::max(times[agent], time);
}

void Clock::join(const Clock &other) {
  for (auto [agent, time] : llvm::enumerate(other.times))
    raise(agent, time);
}

void History::begin(const Event &event, const Clock &clock) {
  events.push_back(event);
  known = &clock;
}

static bool conflict(const Event &a, const Event &b) {
  return &a != &b && (a.kind != b.kind || a.kind == Event::Write);
}

bool History::isOrdered(Touch earlier, int32_t thread, bool needsFence) const {
  const Event &before = events[earlier.event], &now = events.back();
  if (before.cluster != now.cluster)
    return false;
  if (needsFence)
    return (*known)[before.agent + 1] >= before.time;
  return (*known)[before.agent] >= before.time ||
         (before.agent == now.agent && thread == earlier.thread &&
          thread != anyThread);
}

void History::record(Cell &cell, int32_t thread, bool keepsPoints) {
  const Event &now = events.back();
  Touch touch = {uint32_t(events.size() - 1), thread};
  if (now.kind == Event::Write)
    return cell.assign(1, touch);
  for (Touch &other : cell) {
    const Event &before = events[other.event];
    if (before.kind != now.kind || before.agent != now.agent ||
        before.cluster != now.cluster ||
        (keepsPoints && before.point != now.point))
      continue;
    // The new touch stands for both.
    if (!isOrdered(other, thread, /*needsFence=*/false))
      touch.thread = anyThread;
    other = touch;
    return;
  }
  cell.truncate(std::min(cell.size(), maxTouches - 1));
  cell.push_back(touch);
}

void History::report(const Event &earlier, const Event &later,
                     const Twine &message) {
  InFlightDiagnostic error = later.op->emitError(message);
  error.attachNote(earlier.op->getLoc())
      << "the other access is this '" << earlier.op->getName() << "'";
  hasFailed = true;
}

void History::reportShared(Touch earlier, int32_t thread) {
  const Event &before = events[earlier.event], &now = events.back();
  StringRef state = before.kind == Event::Read ? "still in use"
                    : before.isAsync           ? "in flight"
                                               : "still being written";
  report(before, now,
         llvm::formatv("'{0}' {1} a buffer that is {2}{3}", now.op->getName(),
                       now.kind == Event::Read ? "reads" : "writes to", state,
                       isOrdered(earlier, thread, /*needsFence=*/false)
                           ? ", since no cta.fence follows the other access"
                           : ""));
}

void History::touchShared(Cell &cell, int32_t thread) {
  const Event &now = events.back();
  if (hasFailed)
    return;
  if (cell.empty() && now.kind == Event::Read) {
    now.op->emitError() << "'" << now.op->getName()
                        << "' reads a buffer that nothing has written";
    hasFailed = true;
    return;
  }
  for (Touch earlier : cell)
    if (const Event &before = events[earlier.event];
        conflict(before, now) &&
        !isOrdered(earlier, thread, now.isAsync && !before.isAsync))
      return reportShared(earlier, thread);
  record(cell, thread, /*keepsPoints=*/false);
}

static bool areTwoIterations(const Event &a, const Event &b) {
  return a.point && b.point && a.point != b.point;
}

void History::report(const Clash &clash) {
  auto [earlier, later, place] = clash;
  auto kernel = later.op->getParentOfType<tile::KernelOp>();
  SmallVector<int64_t> indices =
      arguments.values[place.argument].getIndices(place.offset);
  const char *format =
      !areTwoIterations(earlier, later)
          ? "nothing keeps two accesses to {0}[{1}] in order"
      : earlier.kind == Event::Read || later.kind == Event::Read
          ? "one grid iteration reads {0}[{1}], and another writes it"
          : "two grid iterations write {0}[{1}]";
  report(earlier, later,
         llvm::formatv(format,
                       kernel.getArgument(place.argument).getName().getValue(),
                       llvm::iterator_range(indices)));
}

void History::touchGlobal(unsigned argument, int64_t offset, int32_t thread) {
  const Event &now = events.back();
  if (hasFailed)
    return;
  if (now.kind != Event::Read && now.point)
    pointsWithEffects.insert(*now.point);
  tensors[argument].resize(arguments.values[argument].getNumElements());
  Cell &cell = tensors[argument][offset];
  for (Touch earlier : cell) {
    const Event &before = events[earlier.event];
    if (!conflict(before, now))
      continue;
    const Event &reader = before.kind == Event::Read ? before : now;
    bool isApart = areTwoIterations(before, now);
    // No fence shows a copy engine what threads wrote to global memory.
    bool isUnseen = now.isAsync && before.kind != Event::Read;
    if (isApart && reader.point && reader.kind == Event::Read)
      suspects.try_emplace(*reader.point,
                           Clash{before, now, {argument, offset}});
    else if (isApart || isUnseen ||
             !isOrdered(earlier, thread, /*needsFence=*/false))
      return report({before, now, {argument, offset}});
  }
  record(cell, thread, /*keepsPoints=*/true);
}

LogicalResult History::checkReadsAcrossIterations() {
  for (const auto &[point, clash] : suspects)
    if (!hasFailed && pointsWithEffects.count(point))
      report(clash);
  return getStatus();
}
