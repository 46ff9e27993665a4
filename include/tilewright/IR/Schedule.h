//===- Schedule.h - How a grid maps to the GPU ------------------*- C++ -*-===//

#ifndef TILEWRIGHT_IR_SCHEDULE_H
#define TILEWRIGHT_IR_SCHEDULE_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Diagnostics.h"

namespace tilewright::tile {

/// The settings in a grid's `schedule` dictionary. Zero, or an empty list,
/// leaves a setting to the compiler.
struct Schedule {
  /// Slots in each ring of operand buffers.
  int64_t stages = 0;
  /// Groups of four warps that share the work on one tile.
  int64_t warpgroups = 0;
  /// Blocks in a cluster, along each grid axis.
  llvm::SmallVector<int64_t, 3> cluster;
  /// Clusters in one band of the raster order.
  int64_t swizzle = 0;
  /// Columns in one chunk of an epilogue.
  int64_t chunk = 0;
  /// Blocks that share one grid point, by sharing the trips of its loops.
  int64_t split = 0;
  /// Blocks that have to fit on one SM together.
  int64_t occupancy = 0;
  /// Two teams of `warpgroups` take tiles in turn, so that one's epilogue runs
  /// during the other's dots.
  std::optional<bool> pingpong;
  /// Only as many blocks start as can run at once, and each takes many tiles.
  std::optional<bool> persistent;
  /// Blocks take their next tile from a counter, rather than at a fixed stride.
  std::optional<bool> dynamic;
  /// With `split`, blocks share only the grid points of a ragged last wave.
  std::optional<bool> tail;

  /// Reports any of `settings`, which may be null, that is unknown or out of
  /// range for a grid with `gridRank` axes.
  static mlir::LogicalResult
  verify(mlir::DictionaryAttr settings, unsigned gridRank,
         llvm::function_ref<mlir::InFlightDiagnostic()> emitError);

  /// Reads settings that have been verified.
  static Schedule of(mlir::DictionaryAttr settings);

  mlir::DictionaryAttr toAttribute(mlir::MLIRContext *context) const;

  int64_t getClusterSize() const;
  int64_t getTeams() const { return pingpong.value_or(false) ? 2 : 1; }
};

} // namespace tilewright::tile

#endif // TILEWRIGHT_IR_SCHEDULE_H
