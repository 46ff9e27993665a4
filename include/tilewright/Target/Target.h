//===- Target.h - What each GPU generation can do ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_TARGET_TARGET_H
#define TILEWRIGHT_TARGET_TARGET_H

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Registers for each thread of a block with one producer warpgroup.
struct RegisterSplit {
  int64_t atLaunch, producer, consumer;
};

/// What the cost model knows of a target's speed. Times are in nanoseconds;
/// docs/cost-model.md says how they were fitted.
struct Rates {
  /// A typical device's, for choosing variants. A launch asks the real one.
  int64_t sms;
  /// For one SM: a clock of the tensor cores and the start of an instruction
  /// there, 128 bytes of shared memory, an op on one element, and a byte of an
  /// epilogue's accesses.
  double mmaClock, mmaStart, sharedLine, elementOp, epilogueByte;
  /// What a warpgroup's arithmetic takes beside a running wgmma, and with no
  /// other warps to fill its gaps, as multiples of that. An instruction with an
  /// operand in registers, and a trip's wait for its dots.
  double besideCores, alone, heldStart, wait;
  /// An epilogue of a transposed result, and the least time of an item whose
  /// epilogue another team hides, as multiples of a plain one.
  double swapped, hiddenEpilogue;
  /// The start of a copy, a byte that an SM takes in, and the time from freeing
  /// a slot until it is full again.
  double box, arrivingByte, latency;
  /// For a launch, more for one with a second team, a split or
  /// multicasts, and for each work item.
  double launch, secondTeam, split, multicast, item;
  /// Combining across a cluster: once, and for each byte.
  double combine, combinedByte;
  /// What every SM's work takes from all the others, in power and in L2: for a
  /// clock of the tensor cores, for a line that they read, for a byte loaded,
  /// and more for a byte that varies along the grid's last axis, which is
  /// seldom in L2 already.
  double sharedClock, sharedRead, loadedByte, streamedByte;
  /// A byte from memory, and how many bytes a second loop finds still in L2.
  double memoryByte, cacheBytes;
  /// How far the slowest blocks lag when some SMs have idle neighbours.
  double unevenness;
  /// Each run of contiguous bytes takes memory as long as this many more.
  double runBytes;
  /// What blocks that share loads wait for each other on each trip.
  double inStep;
  /// What a scattered byte takes beyond a stored one, and the latency of a
  /// gather, as multiples.
  double scattered, gathered;
  /// Where a producer's threads copy: for each trip, and for each line.
  double copy, copiedLine;
  /// A result of a reduction across the warps that hold a swapped dot's result.
  double crossing;
  /// What a launch takes to clear the queue of a dynamic schedule.
  double queue;
  /// With no dot: a launch, and for one SM, the start of a block, an op on one
  /// element, a line of an access, a copy, a warpgroup's pass through a body,
  /// and a value that each of its threads exchanges to reduce.
  double plainLaunch, block, plainOp, line, plainBox, pass, exchange;
  /// A block's waits for its own loads, for a reduction and for a full slot.
  /// And a lone warpgroup's time for its instructions, as a multiple.
  double stall, reduction, turn, lonely;
};

/// Passes ask this table; they never test an architecture's name.
struct Target {
  llvm::StringRef name;
  /// The first compute capability that runs it. Later ones do too, unless the
  /// name ends in "a".
  int major, minor;
  /// PTX versions, with 83 for 8.3: the lowest that any code takes, and the one
  /// that a kernel's own lines of PTX may count on.
  int ptxVersion, inlinePtxVersion;

  int64_t sharedBytes;
  int64_t threadsPerSm;
  int64_t registersPerSm;
  int64_t registersPerThread;
  /// 1 where clusters are not used.
  int64_t maxClusterSize;
  bool hasFp8;
  /// Whether ptxas makes an mma.sync of fp8 from conversions and two of f16.
  bool widensFp8;
  /// Whether the code may use what Hopper brought. Without TMA, threads copy
  /// with cp.async, and store directly. Without wgmma, warps use mma.sync.
  bool hasTma, hasWgmma;
  /// Whether warpgroups can give registers to each other.
  bool movesRegisters;
  /// Smaller things that came with it: stmatrix, elect, sleeping on a barrier,
  /// an early launch, and more instructions on bf16.
  bool hasHopperExtras;

  Rates rates;

  /// A warpgroup multiplies `mmaRows` rows at a time, and `mmaDepthBytes` along
  /// K. One wgmma takes up to `mmaColumns` columns.
  static constexpr int64_t mmaRows = 64, mmaColumns = 256, mmaDepthBytes = 32;
  /// An accumulator can be cut at multiples of this many columns.
  static constexpr int64_t mmaColumnUnit = 8;
  /// Whether an operand with elements of this size may be contiguous along
  /// either axis, or be the left one and in registers. Any other has to lie in
  /// shared memory, along K.
  static bool isFlexibleOperand(int64_t bytes) { return bytes == 2; }
  /// The most elements along one axis of a TMA box.
  static constexpr int64_t tmaBoxExtent = 256;
  /// The unit in which L2 is read and written.
  static constexpr int64_t sectorBytes = 32;
  /// The most that a thread moves at once, and the unit of asynchronous copies.
  static constexpr int64_t unitBytes = 16;

  /// Each block's shared memory when `blocks` share an SM.
  int64_t getSharedBytes(int64_t blocks) const;

  /// Each thread's registers when an SM holds `threads`.
  int64_t getRegistersAtLaunch(int64_t threads) const;

  /// Gives `consumerGroups` warpgroups all that the producer leaves, which by
  /// default has just enough to start TMA copies, unless registers cannot move.
  /// `blocks` share an SM.
  RegisterSplit splitRegisters(int64_t consumerGroups, int64_t blocks,
                               int64_t producer = 0) const;

  /// The most of `columns` that one wgmma takes.
  static int64_t getMmaWidth(int64_t columns, bool isInteger);

  static llvm::ArrayRef<Target> getAll();
  /// Returns null if there is no such target.
  static const Target *find(llvm::StringRef name);
  /// The best target for a device of this compute capability, or null.
  static const Target *forDevice(int major, int minor);

  /// The attribute that names the target of the ops inside its owner.
  static constexpr llvm::StringLiteral attrName = "cta.target";
  /// The target that `op` is compiled for; the first, if none is named.
  static const Target &of(mlir::Operation *op);
};

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_TARGET_H
