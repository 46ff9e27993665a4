//===- Access.cpp - Loads and stores, and when they meet ------------------===//

#include "tilewright/Analysis/Access.h"

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Target/Target.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilewright;

std::optional<Access> Access::of(Operation *op) {
  if (isa_and_present<tile::AccessOpInterface>(op))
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

Access::Access(Operation *op)
    : op(op), tensor(tile::TensorArgument::of(op->getOperand(0))),
      writes(tile::isObservable(op)) {}

tile::FactsAttr Access::getFacts() const {
  tile::FactsAttr facts = getTensor().getFacts();
  bool aligned = facts.getAligned(), wholeRows = facts.getWholeRows();
  int64_t perUnit = tile::getUnitElements(getType().getElementType());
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
  return cast<tile::AccessOpInterface>(op).getPosition();
}

Value Access::getValue() const {
  return cast<tile::AccessOpInterface>(op).getMoved();
}

RankedTensorType Access::getType() const {
  Type type = getValue().getType();
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? tile : RankedTensorType::get(1, type);
}

cta::SmemType Access::getBufferType(unsigned contiguous) const {
  RankedTensorType type = getType();
  return cta::SmemType::get(type.getShape(), type.getElementType(), contiguous);
}

std::optional<unsigned> Access::getContiguousAxis() const {
  if (isIndexed()) {
    IndexRun run = IndexRun::of(*this);
    return run.length > 1 ? std::optional(run.axis) : std::nullopt;
  }
  int64_t leading = int64_t(getOffsets().size()) - getType().getRank();
  int axis = getTensor().getFacts().getContiguous();
  return axis < leading ? std::nullopt
                        : std::optional<unsigned>(axis - leading);
}

std::optional<std::string> Access::findAsyncObstacle() const {
  if (isStore() && !isIndexed() && !Target::of(op).hasTma)
    return "the target has no asynchronous stores";
  return findAddressObstacle();
}

std::optional<std::string> Access::findAddressObstacle() const {
  tile::FactsAttr facts = getFacts();
  std::optional<unsigned> axis = getContiguousAxis();
  if (isIndexed()) {
    StringRef obstacle = IndexRun::of(*this).obstacle;
    return obstacle.empty()
               ? "its rows have indices of their own, and move whole"
               : obstacle.str();
  }
  if (!axis)
    return "no axis of the tile is known to be contiguous";
  if (!facts.getAligned())
    return "the base and strides are not known to be multiples of 16 bytes";
  int64_t perUnit = tile::getUnitElements(getType().getElementType());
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

ArrayRef<Access::Range> Access::getRanges() const {
  if (!ranges.empty())
    return ranges;
  ArrayRef<int64_t> shape = getType().getShape();
  for (auto [axis, offset] : llvm::enumerate(getOffsets())) {
    size_t fromEnd = getOffsets().size() - axis;
    if (!offset.getType().isIndex())
      ranges.emplace_back();
    else
      ranges.push_back(
          {LinearSum::of(offset), isIndexed() || fromEnd > shape.size()
                                      ? 1
                                      : shape[shape.size() - fromEnd]});
  }
  return ranges;
}

/// Offsets into different views count from different places.
static bool haveSameOrigin(const Access &a, const Access &b) {
  return a.getAddress() == b.getAddress() ||
         (isa<BlockArgument>(a.getAddress()) &&
          isa<BlockArgument>(b.getAddress()));
}

bool Access::hasSamePlace(const Access &other) const {
  if (isIndexed() || other.isIndexed() ||
      getType().getShape() != other.getType().getShape() ||
      !haveSameOrigin(*this, other))
    return false;
  return llvm::equal(getRanges(), other.getRanges(),
                     [](const Range &a, const Range &b) {
                       return a.start.hasSameTerms(b.start) &&
                              a.start.constant == b.start.constant;
                     });
}

/// The least by which `term` grows on each trip of `loop`, if that is known: it
/// is the counter, or the counter's quotient by a constant.
static int64_t getLeastGrowth(Value term, scf::ForOp loop) {
  int64_t step = getConstantIntValue(loop.getStep()).value_or(0);
  Value counter = loop.getInductionVar();
  if (term == counter)
    return step;
  Operation *op = term.getDefiningOp();
  if (!isa_and_present<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(
          op) ||
      op->getOperand(0) != counter || !isNonNegative(counter))
    return 0;
  int64_t divisor = getConstantIntValue(op->getOperand(1)).value_or(0);
  return divisor > 0 ? step / divisor : 0;
}

/// Whether some axis separates the two accesses: in different iterations of
/// `loop`, or, if it is null, in the same iteration of every loop.
static bool areApart(const Access &first, const Access &second,
                     scf::ForOp loop) {
  if (!haveSameOrigin(first, second) ||
      (loop && !loop.isDefinedOutsideOfLoop(first.getAddress())))
    return false;
  for (auto [own, other] : llvm::zip(first.getRanges(), second.getRanges())) {
    const LinearSum &a = own.start, &b = other.start;
    if (!own.extent || !other.extent || !a.hasSameTerms(b))
      continue;
    int64_t aEnd = a.constant + *own.extent, bEnd = b.constant + *other.extent;
    if (!loop) {
      if (aEnd <= b.constant || bEnd <= a.constant)
        return true;
      continue;
    }
    auto moving = llvm::filter_to_vector(a.terms, [&](auto term) {
      return !loop.isDefinedOutsideOfLoop(term.first);
    });
    int64_t span = std::max(aEnd, bEnd) - std::min(a.constant, b.constant);
    if (moving.size() == 1 &&
        getLeastGrowth(moving[0].first, loop) >=
            llvm::divideCeilSigned(span, std::abs(moving[0].second)))
      return true;
  }
  return false;
}

bool tilewright::precedes(Operation *first, Operation *second) {
  for (; first->getBlock(); first = first->getParentOp())
    if (Operation *peer = first->getBlock()->findAncestorOpInBlock(*second))
      return first->isBeforeInBlock(peer);
  return false;
}

bool tilewright::canBeOneView(tile::ArgumentAttr a, tile::ArgumentAttr b) {
  auto isSmaller = [](AffineExpr x, AffineExpr y) {
    auto part = dyn_cast<AffineBinaryOpExpr>(x);
    return part && x.getKind() == AffineExprKind::FloorDiv &&
           part.getLHS() == y;
  };
  return tile::getElementBytes(a.getElementType()) ==
             tile::getElementBytes(b.getElementType()) &&
         llvm::equal(a.getShape().getValue().getResults(),
                     b.getShape().getValue().getResults(),
                     [&](AffineExpr x, AffineExpr y) {
                       return !isSmaller(x, y) && !isSmaller(y, x);
                     });
}

static bool mayShareMemory(const Access &first, const Access &later) {
  tile::TensorArgument own = first.getTensor(), other = later.getTensor();
  if (own.index == other.index)
    return first.isStore() || later.isStore();
  return !first.isStore() && later.isStore() &&
         canBeOneView(own.declaration, other.declaration);
}

static bool meetRoundLoop(const Access &first, const Access &later,
                          Operation *only) {
  for (auto loop = first.getOperation()->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>())
    if ((!only || loop == only) && loop->isAncestor(later.getOperation()) &&
        !areApart(first, later, loop))
      return true;
  return false;
}

bool Access::conflictsWith(const Access &later) const {
  return mayShareMemory(*this, later) &&
         ((precedes(op, later.op) && !areApart(*this, later, nullptr)) ||
          meetRoundLoop(*this, later, nullptr));
}

bool Access::conflictsRoundLoop(const Access &later, Operation *only) const {
  return mayShareMemory(*this, later) && meetRoundLoop(*this, later, only);
}

bool Access::commutesWith(const Access &other) const {
  auto a = dyn_cast<tile::AtomicOp>(op), b = dyn_cast<tile::AtomicOp>(other.op);
  return a && b && a->use_empty() && b->use_empty() &&
         a.getKind() == b.getKind() && a.getKind() != tile::Update::Exchange &&
         a.getKind() != tile::Update::Cas;
}
