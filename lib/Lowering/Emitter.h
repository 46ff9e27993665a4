//===- Emitter.h - From a block's program to one thread's -------*- C++ -*-===//
//
// Lowering walks a kernel once and writes a new function beside it. A tile
// becomes the list of scalars that one thread holds, in the order of its
// layout's registers; a shared buffer becomes its offset.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_LIB_LOWERING_EMITTER_H
#define TILEWRIGHT_LIB_LOWERING_EMITTER_H

#include "Builder.h"
#include "Signature.h"
#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

namespace tilewright::lowering {

/// The threads that run the code being emitted.
struct Team {
  cta::RoleOp role;
  /// Which of the role's teams this is, and the warp's number within it.
  Int number, warp;
  int64_t registers = 0;

  int64_t getWarps() { return role.getTeamWarps(); }
};

/// The variables in which a thread keeps its place in a ring, or in a rotation
/// of staging buffers.
struct Cursor {
  /// The next slot, and the parity of the number of laps before it.
  Value next, phase;
  /// The oldest slot that a consumer holds.
  Value oldest;
  /// The parity of the number of turns that the team has had.
  Value turns;
};

struct Extent {
  Int start, size;
};

/// The variables that say which descriptor a thread last made, and for what.
struct DescriptorCache {
  int64_t first = 0;
  Value slot;
  SmallVector<Value> keys;
};

class Emitter : public Builder {
public:
  Emitter(tile::KernelOp kernel, mlir::Block *entry,
          mlir::LLVM::GlobalOp sharedMemory);

  /// What `value` of the kernel has become.
  SmallVector<Value> lookup(Value value);
  Int lookupInt(Value value) { return wrap(lookup(value)[0]); }
  /// One register of a tile, or a scalar, which serves for all.
  Value lookup(Value value, size_t part);
  void bind(Value value, ValueRange parts) { values[value] = parts; }

  /// What an argument or a view covers of its tensor.
  SmallVector<Extent> getExtents(Value address);

  /// A pointer to a byte of shared memory, and its 32-bit address.
  Value getSharedPointer(Int offset);
  Int getSharedAddress(Int offset);
  /// The same byte in the block of the cluster that has the given rank.
  Value getRemotePointer(Value pointer, Int rank);

  /// The thread's part of a position along `axis`. A null `lane` or `warp`
  /// leaves that part out.
  Int getThreadPosition(const Layout &layout, unsigned axis, Int lane,
                        Int warp);

  /// For each register of a tile, or for a scalar if `type` is null: whether it
  /// holds an element, and this thread is the first of those that hold it.
  SmallVector<Int> findOwned(mlir::RankedTensorType type);

  /// Shows ptxas that all lanes agree on `value`, so that what is computed from
  /// it stays in uniform registers.
  Int makeUniform(Int value);

  /// Reads `value` from another lane, 32 bits at a time. One with fewer has to
  /// be an integer.
  Value shuffle(Value value, mlir::NVVM::ShflKind kind, int64_t operand);

  /// The block's number within its cluster.
  Int getRank();
  /// The cluster's number in the grid, which is also that of its first work
  /// item.
  Int getCluster();
  Int countClusters();

  /// Runs `body` in one thread of the team.
  void inLeader(llvm::function_ref<void()> body);
  void syncWarp();
  void syncTeam();
  /// Orders this warp's shared accesses before asynchronous ones that follow.
  void fenceAsync();

  Cursor getCursor(Value queue);
  /// How many of the fills in `role` take `path`.
  int64_t countFills(cta::RoleOp role, cta::Path path) const {
    return fills.lookup({role, unsigned(path)});
  }

  /// An i1 is a byte in memory.
  Value toMemory(Value element);
  Value fromMemory(Value stored, Type element);

  tile::KernelOp kernel;
  const Target &target;
  /// Whether any of the kernel's MMAs is a wgmma.
  bool usesWgmma = false;
  /// Whether it has one, and tiles that leave no register to spare.
  bool isShortOfRegisters = false;
  tile::Schedule schedule;
  Signature signature;
  Int lane, warpInBlock;
  Team team;
  llvm::DenseMap<std::pair<const void *, Value>, DescriptorCache> descriptors;

private:
  Value sharedBase;
  llvm::DenseMap<Value, SmallVector<Value>> values;
  llvm::DenseMap<Value, Cursor> cursors;
  llvm::DenseMap<std::pair<mlir::Operation *, unsigned>, int64_t> fills;
};

/// How many scalars a value of `type` becomes.
int64_t countRegisters(Type type);

// Elementwise.cpp
void emitElementwise(Emitter &e, mlir::Operation *op);

// Pairs.cpp
/// Does nothing, and returns false, unless the op has a form for pairs.
bool emitInPairs(Emitter &e, mlir::Operation *op);

// Rearrange.cpp
void emit(Emitter &e, mlir::arith::ConstantOp op);
void emit(Emitter &e, tile::BroadcastOp op);
void emit(Emitter &e, tile::TransposeOp op);
void emit(Emitter &e, tile::SliceOp op);
void emit(Emitter &e, tile::ReshapeOp op);
void emit(Emitter &e, tile::IotaOp op);
void emit(Emitter &e, tile::ConcatOp op);

// Reduce.cpp
void emit(Emitter &e, tile::ReduceOp op);
void emit(Emitter &e, cta::WarpReduceOp op);
/// One step of a reduction.
Value combine(Emitter &e, tile::Reduction kind, Value a, Value b);

// Combine.cpp
void emit(Emitter &e, cta::CombineOp op);

// GlobalAccess.cpp
void emit(Emitter &e, tile::LoadOp op);
void emit(Emitter &e, tile::StoreOp op);
void emit(Emitter &e, tile::LoadScalarOp op);
void emit(Emitter &e, tile::ViewOp op);
void emit(Emitter &e, tile::DimOp op);

// IndexedAccess.cpp
void emit(Emitter &e, tile::GatherOp op);
void emit(Emitter &e, tile::ScatterOp op);
void emit(Emitter &e, tile::AtomicOp op);
void emit(Emitter &e, cta::FetchOp op);

// InlinePtx.cpp
void emit(Emitter &e, tile::PtxOp op);

// Prefetch.cpp
/// Asks L2 for what the block loads first. It reads and waits for nothing.
void prefetchFirstLoads(Emitter &e);

// Print.cpp
void emit(Emitter &e, tile::PrintOp op);
void emit(Emitter &e, tile::AssertOp op);

// SharedAccess.cpp
void emit(Emitter &e, cta::ReadOp op);
void emit(Emitter &e, cta::WriteOp op);
void emit(Emitter &e, cta::ConvertOp op);

// Rings.cpp
void initializeRing(Emitter &e, cta::RingOp ring);
/// The barrier on which the copies into a buffer of an acquired slot complete.
Value getFullBarrier(Emitter &e, Value buffer);
/// Waits for the ring's next slot to be free, or to be full. Returns the offset
/// of its data, and its full barrier.
std::pair<Int, Value> takeSlot(Emitter &e, cta::RingOp ring, bool toFill);
void releaseSlot(Emitter &e, cta::RingOp ring);
/// Waits for every signal that other blocks owe the rings that `role` fills.
void drainRings(Emitter &e, cta::RoleOp role);
/// All blocks of the cluster `write` the one slot of their own ring, and then
/// may `read` any block's. Both get the slot's offset. `read` returns values
/// that depend on all that it read.
void exchange(Emitter &e, cta::RingOp ring, bool ordersGlobal,
              llvm::function_ref<void(Int)> write,
              llvm::function_ref<SmallVector<Value>(Int)> read);
void emit(Emitter &e, cta::AcquireOp op);
void emit(Emitter &e, cta::CommitOp op);
void emit(Emitter &e, cta::WaitOp op);
void emit(Emitter &e, cta::ReleaseOp op);
void emit(Emitter &e, cta::RewindOp op);
void emit(Emitter &e, cta::DepthOp op);
void emit(Emitter &e, cta::TakeTurnOp op);
void emit(Emitter &e, cta::PassTurnOp op);
void emit(Emitter &e, cta::BufferOp op);
void emit(Emitter &e, cta::FillOp op);

// TileLoop.cpp
void emit(Emitter &e, cta::TileLoopOp op);
void emit(Emitter &e, cta::DispatchOp op);

// TmaFill.cpp
void fillByTma(Emitter &e, cta::FillOp op);

// TmaStore.cpp
void emit(Emitter &e, cta::TmaStoreOp op);

// AsyncCopy.cpp
void fillAsync(Emitter &e, cta::FillOp op);

// ThreadCopy.cpp
void fillByThreads(Emitter &e, cta::FillOp op);

// Mma.cpp
void emit(Emitter &e, cta::MmaOp op);
void emit(Emitter &e, cta::MmaWaitOp op);
void emit(Emitter &e, cta::PinOp op);
void emit(Emitter &e, cta::TakeCoresOp op);
void emit(Emitter &e, cta::PassCoresOp op);
/// Runs `body`, in which the team's warpgroups may take turns.
void withTurns(Emitter &e, llvm::function_ref<void()> body);

// ControlFlow.cpp
void emitOp(Emitter &e, mlir::Operation *op);
void emitBlock(Emitter &e, mlir::Block &block);

} // namespace tilewright::lowering

#endif // TILEWRIGHT_LIB_LOWERING_EMITTER_H
