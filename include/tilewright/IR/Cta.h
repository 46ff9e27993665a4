//===- Cta.h - The cta dialect ----------------------------------*- C++ -*-===//

#ifndef TILEWRIGHT_IR_CTA_H
#define TILEWRIGHT_IR_CTA_H

#include "tilewright/IR/Schedule.h"
#include "tilewright/IR/Tile.h"
#include "tilewright/Layout/Division.h"

#include "tilewright/IR/Cta.dialect.h.inc"
#include "tilewright/IR/Cta.enum.h.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/IR/Cta.typedef.h.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/IR/Cta.attrdef.h.inc"
#define GET_OP_CLASSES
#include "tilewright/IR/Cta.op.h.inc"

namespace tilewright::cta {

/// The attributes that passes leave on ops of other dialects. The verifier
/// checks the value and the owner of each.
namespace attr {
/// On a kernel: a ScheduleAttr.
constexpr llvm::StringLiteral schedule = "cta.schedule";
/// On a kernel: an affine map from its dimensions to its count of work items.
constexpr llvm::StringLiteral work = "cta.work";
/// On a kernel: the shared memory that it takes.
constexpr llvm::StringLiteral sharedBytes = "cta.shared_bytes";
/// On a kernel: pairs of arguments that it takes not to be one view, in the
/// form of the manifest.
constexpr llvm::StringLiteral distinct = "cta.distinct";
/// On a load: it should go through shared memory, where that is possible.
constexpr llvm::StringLiteral prefetch = "cta.prefetch";
/// On a load or a gather that goes through shared memory: a RouteAttr.
constexpr llvm::StringLiteral route = "cta.route";
/// On a loop: it stood before the grid, so `split` leaves it whole.
constexpr llvm::StringLiteral prologue = "cta.prologue";
/// On a loop: it is part of one op's expansion, so it is none of the loops that
/// `split` shares and the cost model counts.
constexpr llvm::StringLiteral internal = "cta.internal";
/// On an elementwise op: it ends a long formula, which holds several values for
/// each element on the way.
constexpr llvm::StringLiteral heavy = "cta.heavy";
/// On a dot: the operand, 0 or 1, that is to be computed in the layout in which
/// the tensor cores take it from registers.
constexpr llvm::StringLiteral held = "cta.held";
/// On a loop whose trips are independent: it takes them from last to first.
constexpr llvm::StringLiteral backwards = "cta.backwards";
/// On an access: why it takes its path, for `--explain`.
constexpr llvm::StringLiteral reason = "cta.reason";

/// Those that tile-expand leaves. A kernel's source may have them too.
constexpr llvm::StringLiteral fromExpand[] = {prefetch, prologue, internal,
                                              heavy};
} // namespace attr

/// That of the kernel that `op` is, or is in. With none, all is left open.
tile::Schedule getSchedule(mlir::Operation *op);
void setSchedule(tile::KernelOp kernel, const tile::Schedule &schedule);

/// Null for an op that reads nothing, or that goes straight to registers.
inline RouteAttr getRoute(mlir::Operation *op) {
  return op->getAttrOfType<RouteAttr>(attr::route);
}

std::optional<unsigned> getHeldSide(tile::DotOp dot);

/// The division of a dot's result, if `type` has the layout of one.
std::optional<Division> findDivision(mlir::Type type);

/// The path of a cta.fill or a cta.fetch.
std::optional<Path> getFillPath(mlir::Operation *op);

/// Whether any fill inside `root` takes `path`.
bool fillsBy(mlir::Operation *root, Path path);

/// If `loop` is endless but for a branch on a value that it carries, and that
/// stays false once it is, that branch. Otherwise null.
mlir::scf::IfOp findGuard(mlir::scf::ForOp loop);

/// The tile of a pending type. Any other type is its own.
mlir::Type getSettledType(mlir::Type type);

/// The MMA that reads furthest past a buffer, if any does. Shared memory has to
/// go on for that long after the last buffer.
MmaOp findFurthestReader(tile::KernelOp kernel);

/// Whether `op` may stand between a cta.take_cores and its cta.pass_cores.
bool fitsInTurn(mlir::Operation *op);

/// Whether `type` is a tile with a layout.
bool hasLayout(mlir::Type type);
/// The layout of a tile that has one.
const Layout &getLayout(mlir::Type type);
mlir::RankedTensorType withLayout(mlir::Type type, const Layout &layout);

/// The rule of `op`, if it takes one tile to another.
tile::LayoutRuleInterface getLink(mlir::Operation *op);

/// Whether the elements of an operand stay in their threads, with the layouts
/// that it and the result have.
bool fitsLink(tile::LayoutRuleInterface link, unsigned operand);

/// Checks what `op` makes: that layouts cover their tiles and follow its rule,
/// and that values of this dialect's types go only where they may.
mlir::LogicalResult verifyValues(mlir::Operation *op);

/// The alignment that suits any buffer whose size is `bytes`.
int64_t getNaturalAlignment(int64_t bytes);

/// The last role of a kernel that has roles.
RoleOp getConsumers(tile::KernelOp kernel);
/// The threads in a block of such a kernel.
int64_t countThreads(tile::KernelOp kernel);

/// The ring that `slot` is from.
RingOp getRing(mlir::Value slot);

/// A swizzle repeats after this many lines.
constexpr int64_t patternLines = 8;

/// Whether the part of a matrix from `position` on is swizzled as the whole is.
bool isCorner(SmemType buffer, llvm::ArrayRef<int64_t> position);

/// Whether each line of `buffer` is whole units of 16 bytes.
bool hasWholeUnits(SmemType buffer);

/// Whether a producer's threads can fill `buffer`.
bool suitsThreads(SmemType buffer);

/// What one TMA instruction copies: `length` elements of each of `lines` lines.
struct TmaBox {
  int64_t length = 0, lines = 0;
  explicit operator bool() const { return length != 0 && lines != 0; }
};

/// The box in which TMA fills `buffer` when `shares` blocks each fetch a part.
/// Empty if no legal box tiles the buffer.
TmaBox getTmaBox(SmemType buffer, int64_t shares);

} // namespace tilewright::cta

#endif // TILEWRIGHT_IR_CTA_H
