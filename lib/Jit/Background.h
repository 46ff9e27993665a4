//===- Background.h - Work that no caller waits for -------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_JIT_BACKGROUND_H
#define TILEWRIGHT_LIB_JIT_BACKGROUND_H

#include <functional>

namespace tilewright::jit::background {

/// Has another thread call `step` until it returns false, in turns with other
/// such work. A fork and the end of the process wait for a step, so one should
/// be short.
void add(std::function<bool()> step);

/// Whether any work is left. In a forked child, this resumes it.
bool isBusy();

/// Waits for the step that is running, and starts no other.
void stop();

} // namespace tilewright::jit::background

#endif // TILEWRIGHT_LIB_JIT_BACKGROUND_H
