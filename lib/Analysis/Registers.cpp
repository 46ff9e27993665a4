//===- Registers.cpp - How many registers the tiles take ------------------===//

#include "tilewright/Analysis/Registers.h"

#include "tilewright/Analysis/Operands.h"
#include "tilewright/IR/Cta.h"

#include "mlir/IR/Iterators.h"

#include <numeric>

using namespace mlir;
using namespace tilewright;

static bool renames(Operation *op) {
  return isa_and_present<tile::BroadcastOp, tile::TransposeOp, tile::SliceOp,
                         tile::ReshapeOp>(op);
}

static bool takesNone(Value value) {
  Operation *op = value.getDefiningOp();
  if (op && cta::getRoute(op))
    return true;
  if (isa_and_present<tile::LoadOp>(op))
    return !op->hasAttr(cta::attr::reason);
  return renames(op) || isa_and_present<arith::ConstantOp, tile::IotaOp>(op);
}

/// Whether the tensor cores read `use` from registers while they run.
static bool isHeldOperand(OpOperand &use) {
  auto dot = dyn_cast<tile::DotOp>(use.getOwner());
  unsigned side = use.getOperandNumber();
  return side < 2 && (dot ? Operand(dot, side).canStayInRegisters()
                          : isa<cta::MmaOp>(use.getOwner()));
}

int64_t Registers::count(Type type) const {
  // A view is its start and its size.
  if (isa<tile::RefType>(type))
    return 4;
  type = cta::getSettledType(type);
  Type element = getElementTypeOrSelf(type);
  if (!tile::isElementType(element) || element.isInteger(1))
    return 0;
  auto tile = dyn_cast<RankedTensorType>(type);
  // An index that was loaded mostly has 32 bits, and LLVM sees that.
  if (type.isIndex())
    return 1;
  if (!tile)
    return llvm::divideCeilSigned(int64_t(tile::getElementBytes(type)), 4);
  int64_t elements = cta::hasLayout(tile)
                         ? cta::getLayout(tile).count(Digit::Register)
                     : tile.getRank() == 2 ? tile.getNumElements() / threads
                                           : 0;
  return llvm::divideCeilSigned(
      elements * tile::getElementBytes(tile.getElementType()), 4);
}

void Registers::number(Operation *op) {
  size_t begin = live.size();
  live.push_back(0);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      number(&inner);
  spans[op] = {begin, live.size()};
  live.push_back(0);
}

/// The ends of the results of its users are known.
size_t Registers::findEnd(Value value) const {
  size_t last = 0;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    // Any other operand goes to shared memory where it is made.
    if (isa<tile::DotOp>(user) && use.getOperandNumber() < 2 &&
        !isHeldOperand(use))
      continue;
    Span span = spans.lookup(user);
    size_t end = renames(user)        ? ends.lookup(user->getResult(0))
                 : isHeldOperand(use) ? span.end + 1
                                      : span.begin;
    for (Operation *op = user;
         end != 0 && op->getBlock() != value.getParentBlock();) {
      op = op->getParentOp();
      if (isa<scf::ForOp, cta::TileLoopOp>(op))
        end = std::max(end, spans.lookup(op).end);
    }
    last = std::max(last, end);
  }
  return last;
}

void Registers::add(Value value, size_t begin) {
  if (!tile::isTile(cta::getSettledType(value.getType())) &&
      !loaded.contains(value))
    return;
  ends[value] = findEnd(value);
  if (takesNone(value))
    return;
  // A tile that is only cut up frees its registers slice by slice.
  SmallVector<Value> parts;
  int64_t sliced = 0;
  for (Operation *user : value.getUsers())
    if (isa<tile::SliceOp>(user) && user->getBlock() == value.getParentBlock())
      sliced += count(parts.emplace_back(user->getResult(0)).getType());
  if (parts.size() != value.getNumUses() || sliced > count(value.getType()))
    parts = {value};
  for (Value part : parts)
    if (size_t end = ends.lookup(part); end > begin) {
      live[begin] += count(part.getType());
      live[end] -= count(part.getType());
    }
}

Registers::Registers(Operation *root, int64_t threads, bool withScalars)
    : loaded(root,
             [&](Value v) {
               return withScalars && isa_and_present<tile::AccessOpInterface>(
                                         v.getDefiningOp());
             }),
      threads(threads) {
  number(root);
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op == root)
      return;
    for (Value result : op->getResults())
      add(result, spans[op].end);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      for (Value carried : loop.getBody()->getArguments())
        add(carried, spans[op].begin);
  });
  std::partial_sum(live.begin(), live.end(), live.begin());
  root->walk([&](Operation *op) {
    if (isa<tile::DotOp, cta::MmaOp>(op))
      mostAtDots = std::max(mostAtDots, countAt(op));
    if (!isMemoryEffectFree(op) || op->getNumRegions() != 0 ||
        isa<tile::DotOp, tile::ReduceOp, cta::WarpReduceOp>(op))
      most = std::max(most, countAt(op));
  });
}

int64_t Registers::countAt(Operation *op) const {
  return live[spans.lookup(op).end];
}

int64_t Registers::countAccumulators(tile::DotOp dot,
                                     RankedTensorType part) const {
  int64_t elements = 0;
  auto loop = dot->getParentOfType<scf::ForOp>();
  if (loop)
    for (Type type :
         llvm::make_filter_range(loop.getResultTypes(), tile::isTile))
      if (cast<ShapedType>(type).getRank() == 2)
        elements += cast<ShapedType>(type).getNumElements();
  // A sum that starts inside the loop needs registers of its own.
  if (!loop || dot.getAcc().getDefiningOp<arith::ConstantOp>())
    elements += part.getNumElements();
  // A carried matrix need not be live here.
  return std::min(elements / threads,
                  countAt(dot) - count(dot.getType()) + count(part));
}
