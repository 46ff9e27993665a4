//===- Access.cpp - Loads and stores, and when they meet ------------------===//

#include "tilewright/Analysis/Access.h"

#include "tilewright/Analysis/Offsets.h"

using namespace mlir;
using namespace tilewright;

std::optional<Access> Access::of(Operation *op) {
  if (isa_and_present<tile::LoadOp, tile::LoadScalarOp, tile::StoreOp,
                      tile::GatherOp, tile::ScatterOp, tile::AtomicOp>(op))
    return Access(op);
  return std::nullopt;
}

SmallVector<Access, 8> Access::collect(Operation *root) {
  SmallVector<Access, 8> accesses;
  root->walk([&](Operation *op) {
    if (std::optional<Access> access = of(op))
      accesses.push_back(*access);
  });
  return accesses;
}

tile::TensorArgument Access::getTensor() const {
  return tile::TensorArgument::of(op->getOperand(0));
}

tile::FactsAttr Access::getFacts() const {
  tile::FactsAttr facts = getTensor().getFacts();
  bool aligned = facts.getAligned(), wholeRows = facts.getWholeRows();
  int64_t perUnit = 16 / tile::getElementBytes(getType().getElementType());
  for (auto view = getAddress().getDefiningOp<tile::ViewOp>(); view;
       view = view.getTensor().getDefiningOp<tile::ViewOp>()) {
    if (int(view.getAxis()) != facts.getContiguous())
      continue;
    aligned &= isMultipleOf(view.getStart(), perUnit);
    wholeRows &= aligned && isMultipleOf(view.getSize(), perUnit);
  }
  return tile::FactsAttr::get(op->getContext(), facts.getContiguous(), aligned,
                              wholeRows);
}

OperandRange Access::getOffsets() const {
  return op->getOperands().slice(1, getTensor().getDeclaration().getRank());
}

Value Access::getValue() const {
  return op->getNumResults() != 0 ? op->getResult(0)
                                  : op->getOperand(1 + getOffsets().size());
}

RankedTensorType Access::getType() const {
  Type type = getValue().getType();
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? tile : RankedTensorType::get(1, type);
}

std::optional<unsigned> Access::getContiguousAxis() const {
  int64_t leading = int64_t(getOffsets().size()) - getType().getRank();
  int axis = getTensor().getFacts().getContiguous();
  return isIndexed() || axis < leading
             ? std::nullopt
             : std::optional<unsigned>(axis - leading);
}

std::optional<std::string> Access::findTmaObstacle() const {
  tile::FactsAttr facts = getFacts();
  std::optional<unsigned> axis = getContiguousAxis();
  if (isIndexed())
    return "each element has indices of its own";
  if (!axis)
    return "no axis of the tile is known to be contiguous";
  if (!facts.getAligned())
    return "the base and strides are not known to be multiples of 16 bytes";
  int64_t perUnit = 16 / tile::getElementBytes(getType().getElementType());
  if (!isMultipleOf(getOffsets()[facts.getContiguous()], perUnit))
    return "the offset along the contiguous axis may not be a multiple of 16 "
           "bytes";
  if (getType().getDimSize(*axis) % perUnit != 0)
    return "the tile's contiguous axis is not a multiple of 16 bytes long";
  if (isStore() && !facts.getWholeRows())
    return "rows may not end on a multiple of 16 bytes, and TMA would write "
           "past them";
  if (isStore() && !llvm::all_of(getOffsets(), isNonNegative))
    return "an offset may be negative";
  return std::nullopt;
}

/// How many elements `access` covers along an axis of its tensor.
static int64_t getExtent(Access access, size_t axis) {
  ArrayRef<int64_t> shape = access.getType().getShape();
  size_t leading = access.getOffsets().size() - shape.size();
  return axis < leading ? 1 : shape[axis - leading];
}

/// Offsets into different views count from different places, and indices say
/// nothing at compile time.
static bool haveSameOrigin(Access a, Access b) {
  if (a.isIndexed() || b.isIndexed())
    return false;
  return a.getAddress() == b.getAddress() ||
         (isa<BlockArgument>(a.getAddress()) &&
          isa<BlockArgument>(b.getAddress()));
}

bool Access::hasSamePlace(Access other) const {
  if (getType().getShape() != other.getType().getShape() ||
      !haveSameOrigin(*this, other))
    return false;
  return llvm::equal(getOffsets(), other.getOffsets(), [](Value x, Value y) {
    LinearSum a = LinearSum::of(x), b = LinearSum::of(y);
    return a.hasSameTerms(b) && a.constant == b.constant;
  });
}

/// Whether some axis separates the two accesses: in different iterations of
/// `loop`, or, if it is null, in the same iteration of every loop.
static bool areApart(Access first, Access second, scf::ForOp loop) {
  if (!haveSameOrigin(first, second) ||
      (loop && !loop.isDefinedOutsideOfLoop(first.getAddress())))
    return false;
  for (size_t axis : llvm::seq(first.getOffsets().size())) {
    LinearSum a = LinearSum::of(first.getOffsets()[axis]);
    LinearSum b = LinearSum::of(second.getOffsets()[axis]);
    if (!a.hasSameTerms(b))
      continue;
    int64_t aEnd = a.constant + getExtent(first, axis);
    int64_t bEnd = b.constant + getExtent(second, axis);
    if (!loop) {
      if (aEnd <= b.constant || bEnd <= a.constant)
        return true;
      continue;
    }
    Value counter = loop.getInductionVar();
    std::optional<APInt> step = loop.getConstantStep();
    int64_t scale = std::abs(a.terms.lookup(counter));
    int64_t span = std::max(aEnd, bEnd) - std::min(a.constant, b.constant);
    if (step && scale != 0 &&
        step->getSExtValue() >= llvm::divideCeilSigned(span, scale) &&
        llvm::all_of(a.terms, [&](auto term) {
          return term.first == counter ||
                 loop.isDefinedOutsideOfLoop(term.first);
        }))
      return true;
  }
  return false;
}

/// Whether `second` can follow `first` with no loop going round.
static bool precedes(Operation *first, Operation *second) {
  for (; first->getBlock(); first = first->getParentOp())
    if (Operation *peer = first->getBlock()->findAncestorOpInBlock(*second))
      return first->isBeforeInBlock(peer);
  return false;
}

/// Whether a launch could pass one view, not empty, for both arguments.
static bool canBeOneView(tile::ArgumentAttr a, tile::ArgumentAttr b) {
  auto isSmaller = [](AffineExpr x, AffineExpr y) {
    auto part = dyn_cast<AffineBinaryOpExpr>(x);
    return part && x.getKind() == AffineExprKind::FloorDiv &&
           part.getLHS() == y;
  };
  return a.getElementType() == b.getElementType() &&
         llvm::equal(a.getShape().getValue().getResults(),
                     b.getShape().getValue().getResults(),
                     [&](AffineExpr x, AffineExpr y) {
                       return !isSmaller(x, y) && !isSmaller(y, x);
                     });
}

static bool mayShareMemory(Access first, Access later) {
  tile::TensorArgument own = first.getTensor(), other = later.getTensor();
  if (own.index == other.index)
    return first.isStore() || later.isStore();
  return !first.isStore() && later.isStore() &&
         canBeOneView(own.getDeclaration(), other.getDeclaration());
}

bool Access::conflictsWith(Access later) const {
  return (mayShareMemory(*this, later) && precedes(op, later.op) &&
          !areApart(*this, later, nullptr)) ||
         conflictsRoundLoop(later);
}

bool Access::conflictsRoundLoop(Access later, Operation *only) const {
  if (!mayShareMemory(*this, later))
    return false;
  for (auto loop = op->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    if ((!only || loop == only) && loop->isAncestor(later.op) &&
        !areApart(*this, later, loop))
      return true;
  return false;
}
