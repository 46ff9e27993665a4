//===- Target.h - What each GPU generation can do ---------------*- C++ -*-===//

#ifndef TILEWRIGHT_TARGET_TARGET_H
#define TILEWRIGHT_TARGET_TARGET_H

#include "mlir/IR/Operation.h"

namespace tilewright {

/// Registers for each thread of a block with one producer warpgroup.
struct RegisterSplit {
  int64_t atLaunch, producer, consumer;
};

/// Passes ask this table; they never test an architecture's name.
struct Target {
  llvm::StringRef name;
  /// The compute capability of the devices that run it.
  int major, minor;
  /// LLVM's features for the lowest PTX versions that have all that we emit:
  /// for most kernels, and for those that combine values across a cluster.
  llvm::StringRef ptxVersion, combiningPtxVersion;

  int64_t sharedBytes;
  int64_t threadsPerSm;
  int64_t registersPerSm;
  int64_t registersPerThread;
  int64_t maxClusterSize;

  /// One MMA instruction covers `mmaRows` rows, up to `mmaColumns` columns, and
  /// `mmaDepthBytes` along K.
  int64_t mmaRows;
  int64_t mmaColumns;
  int64_t mmaDepthBytes;

  /// The most elements along one axis of a TMA box.
  int64_t tmaBoxExtent;

  /// Each block's shared memory when `blocks` share an SM.
  int64_t getSharedBytes(int64_t blocks) const;

  /// Each thread's registers when one block of `threads` has the SM to itself.
  int64_t getRegistersAtLaunch(int64_t threads) const;

  /// Gives `consumerGroups` warpgroups all that the producer leaves, which by
  /// default has just enough to start TMA copies.
  RegisterSplit splitRegisters(int64_t consumerGroups,
                               int64_t producer = 0) const;

  static llvm::ArrayRef<Target> getAll();
  /// Returns null if there is no such target.
  static const Target *find(llvm::StringRef name);

  /// The attribute that names the target of the ops inside its owner.
  static constexpr llvm::StringLiteral attrName = "cta.target";
  /// The target that `op` is compiled for; the first, if none is named.
  static const Target &of(mlir::Operation *op);
};

} // namespace tilewright

#endif // TILEWRIGHT_TARGET_TARGET_H
