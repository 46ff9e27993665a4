//===- Team.h - Warps that run the same ops on the same tiles ---*- C++ -*-===//
//
// A team runs each op for all its threads at once, on whole tiles. That hides
// no race between them: the history knows from the layouts which thread touches
// each element, and a team's clock learns of the team's own accesses only
// through a barrier, or back from another team.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_CHECKER_TEAM_H
#define TILEWRIGHT_LIB_CHECKER_TEAM_H

#include "Cluster.h"
#include "tilewright/Interpreter/Environment.h"

namespace tilewright::checker {

/// What came of trying an op.
enum class Step : uint8_t {
  Done,
  /// It has more to do, after any block that it has entered.
  Again,
  Blocked,
  Failed
};

class Team {
public:
  /// `role` holds no other.
  Team(Cluster &cluster, int64_t rank, cta::RoleOp role, int64_t number);

  /// Tries the next op.
  Step step();
  bool hasEnded() const { return frames.empty(); }
  mlir::Operation *getNextOp() const { return &*frames.back().next; }
  /// Who a blocked team is, and what it waits for.
  std::string describeWait() const;

private:
  struct Frame {
    mlir::Block::iterator next, end;
    /// How often the next op has asked to go again.
    int64_t stage = 0;
  };

  static Step toStep(mlir::LogicalResult result) {
    return succeeded(result) ? Step::Done : Step::Failed;
  }

  // Team.cpp
  /// Runs `op` if it is one of `Ops`, each of which needs a `run`.
  template <typename... Ops>
  std::optional<Step> runIfAmong(mlir::Operation *op);
  Step dispatch(mlir::Operation *op);
  Step define(mlir::Operation *op, int64_t integer);
  Step passOn(mlir::Operation *op);
  Step enter(mlir::Block &body);
  Step run(cta::RoleOp op);
  Step run(cta::TileLoopOp op);
  Step run(mlir::scf::ForOp op);
  Step run(mlir::scf::IfOp op);
  Step run(cta::BarrierOp op);
  Step run(cta::FenceOp op);
  Step run(cta::RankOp op) { return define(op, rank); }
  Step run(cta::ClustersOp op) { return define(op, launch.clusters); }
  /// No finished kernel has one.
  static Step run(cta::SharersOp) { return Step::Failed; }
  Step run(cta::TransposeOp op) { return passOn(op); }
  Step run(cta::PinOp op) { return passOn(op); }
  /// The verifier has seen that no turn can wait for another warpgroup.
  static Step run(cta::TakeCoresOp) { return Step::Done; }
  static Step run(cta::PassCoresOp) { return Step::Done; }
  static Step run(cta::RingOp) { return Step::Done; }
  static Step run(cta::StagingOp) { return Step::Done; }
  /// A buffer is its offset in shared memory, and a slot its number.
  Step run(cta::AllocOp op);
  Step run(cta::BufferOp op);
  /// What all threads know between them, as they pass a barrier.
  Clock publish();
  void fence();

  // Rings.cpp
  Ring &getRing(mlir::Value ring, ThreadBlock &owner);
  /// This block, or with a multicast ring, all the cluster's.
  llvm::MutableArrayRef<ThreadBlock> getSharers(mlir::Value ring);
  bool pass(const Barrier &barrier, bool parity);
  /// The number of the next slot; none until it is free, or full.
  std::optional<int64_t> takeSlot(mlir::Value ring, bool toFill);
  void releaseSlot(mlir::Value ring, const Clock &known);
  Step leaveRings(int64_t stage);
  Step runTake(mlir::Operation *op);
  Step run(cta::AcquireOp op) { return runTake(op); }
  Step run(cta::WaitOp op) { return runTake(op); }
  Step run(cta::CommitOp op);
  Step run(cta::ReleaseOp op);
  Step run(cta::RewindOp op);
  Step run(cta::DepthOp op) {
    return define(op, int64_t(getRing(op.getRing(), block).full.size()));
  }
  Step run(cta::TakeTurnOp op);
  Step run(cta::PassTurnOp op);
  Step run(cta::DispatchOp op);

  // Accesses.cpp
  Event createEvent(mlir::Operation *op, Event::Kind kind);
  /// The thread that holds each element of a tile, or a scalar if that is null.
  std::vector<int32_t> findThreads(mlir::RankedTensorType tile) const;
  interp::Tile readBuffer(const Event &event, mlir::Value buffer,
                          mlir::RankedTensorType into,
                          llvm::ArrayRef<int64_t> offsets = {},
                          llvm::ArrayRef<int64_t> steps = {});
  void touchTensor(const Event &event, mlir::Value tensor,
                   const interp::Address &address,
                   llvm::ArrayRef<int64_t> shape);
  Step runDirect(mlir::Operation *op);
  Step runAsyncFill(cta::FillOp op);
  Step runWrite(mlir::Operation *op, const interp::Tile &tile,
                mlir::RankedTensorType from, mlir::Value buffer,
                llvm::ArrayRef<int64_t> offsets = {});
  Step run(cta::ReadOp op);
  Step run(cta::WriteOp op);
  Step run(cta::ConvertOp op);
  Step run(cta::FillOp op);
  Step run(cta::FetchOp op);
  Step run(cta::TmaStoreOp op);
  Step run(cta::MmaOp op);
  Step run(cta::MmaWaitOp op);

  // Reductions.cpp
  Step run(cta::WarpReduceOp op);
  Step run(cta::CombineOp op);

  Launch &launch;
  Cluster &cluster;
  ThreadBlock &block;
  int64_t rank;
  cta::RoleOp role;
  int64_t number;
  bool isOneThread;

  llvm::SmallVector<Frame> frames;
  interp::Environment values;
  llvm::DenseMap<mlir::Value, Cursor> cursors;
  std::optional<int64_t> point;

  /// What every one of the threads knows.
  Clock clock;
  /// The first of three agents: the threads, their fences and their MMAs.
  unsigned agent;
  uint32_t time = 1, fencedTime = 0, startedMmas = 0, finishedMmas = 0;
  /// The results of the MMAs that may be running, with their ops, oldest first.
  llvm::SmallVector<std::pair<interp::Datum, mlir::Operation *>> running;
};

} // namespace tilewright::checker

#endif // TILEWRIGHT_LIB_CHECKER_TEAM_H
