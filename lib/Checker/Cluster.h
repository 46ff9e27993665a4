//===- Cluster.h - The state that teams share -------------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CHECKER_CLUSTER_H
#define TILEWRIGHT_LIB_CHECKER_CLUSTER_H

#include "History.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Interpreter/Tile.h"

#include <functional>

namespace tilewright::checker {

/// An mbarrier, whose arrivals are counted in teams. As on the GPU, a waiter
/// names only the parity of a phase, and so can mistake one lap for another.
struct Barrier {
  Barrier(unsigned agent, int64_t expected)
      : agent(agent), expected(expected) {}

  /// Whoever waits for this phase will know what `clock` does.
  void arrive(const Clock &clock);
  /// Ends the phase, if nothing is outstanding.
  void settle();
  bool hasPassed(bool parity) const { return (phases % 2 != 0) != parity; }

  /// The copies that end here. Their time is the number of their phase, from 1.
  unsigned agent;
  int64_t expected, arrivals = 0;
  /// What is outstanding: bytes from TMA, and copies by cp.async.
  int64_t bytes = 0, copies = 0;
  uint32_t phases = 0;
  Clock gathered, passed;
};

/// A side's place in a ring.
struct Cursor {
  int64_t next = 0, oldest = 0, held = 0;
  bool phase = false, turns = false;
};

struct Ring {
  std::vector<Barrier> full, empty, turn;
  /// What each team will find when its turn comes.
  std::array<Cursor, 2> positions;
  /// A queue's numbers, and the tile that a block gives to a combination.
  std::vector<int64_t> items;
  llvm::SmallVector<interp::Tile, 1> parts;
};

/// A copy that has started. It takes effect when it is called.
using Copy = std::function<mlir::LogicalResult()>;

struct Launch {
  Launch(tile::KernelOp kernel, interp::Arguments &arguments);

  tile::KernelOp kernel;
  interp::Arguments &arguments;
  tile::Schedule schedule;
  /// By argument.
  llvm::SmallVector<bool> isWritten;
  /// The bytes of shared memory for each cell: those of the smallest element.
  int64_t cellBytes = 8;
  int64_t clusters = 0;
  /// The counter of a dynamic schedule.
  int64_t draws = 0;
  History history;
  std::vector<Copy> inFlight;
};

struct ThreadBlock {
  std::vector<char> shared;
  std::vector<Cell> cells;
  std::map<mlir::Operation *, Ring> rings;
};

struct Cluster {
  Cluster(Launch &launch, int64_t number);

  /// The first of `count` new agents.
  unsigned addAgents(unsigned count) { return (agents += count) - count; }

  Launch &launch;
  int64_t number;
  std::vector<ThreadBlock> blocks;

private:
  Ring createRing(cta::RingOp op);

  unsigned agents = unawaited + 1;
};

} // namespace tilewright::checker

#endif // TILEWRIGHT_LIB_CHECKER_CLUSTER_H
