//===- OffsetSyntax.cpp - Offsets that are numbers and sums ---------------===//

#include "OffsetSyntax.h"
#include "IndexSyntax.h"
#include "tilewright/IR/Cta.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

AffineMapAttr tile::getFormula(ArrayRef<AffineExpr> offsets, size_t values) {
  auto isPlain = [](auto each) {
    auto symbol = dyn_cast<AffineSymbolExpr>(each.value());
    return symbol && symbol.getPosition() == each.index();
  };
  if (offsets.size() == values &&
      llvm::all_of(llvm::enumerate(offsets), isPlain))
    return {};
  return AffineMapAttr::get(
      AffineMap::get(0, values, offsets, offsets[0].getContext()));
}

ParseResult tile::parseOffsets(OpAsmParser &parser, OffsetValues &values,
                               AffineMapAttr &formula,
                               AsmParser::Delimiter delimiter) {
  SmallVector<AffineExpr> offsets;
  if (parser.parseCommaSeparatedList(delimiter, [&] {
        return parseOffset(parser, offsets.emplace_back(), values);
      }))
    return failure();
  formula = getFormula(offsets, values.size());
  return success();
}

SmallVector<std::string> tile::spellOffsets(OpAsmPrinter &printer,
                                            ValueRange values,
                                            AffineMapAttr formula) {
  SmallVector<std::string> names, offsets;
  for (Value value : values) {
    llvm::raw_string_ostream out(names.emplace_back());
    printer.printOperand(value, out);
  }
  if (!formula)
    return names;
  ArrayAttr symbols =
      Builder(formula.getContext())
          .getStrArrayAttr(llvm::to_vector_of<StringRef>(names));
  for (AffineExpr offset : formula.getValue().getResults()) {
    llvm::raw_string_ostream out(offsets.emplace_back());
    printSize(out, offset, symbols);
  }
  return offsets;
}

void tile::printOffsets(OpAsmPrinter &printer, Operation *, ValueRange values,
                        AffineMapAttr formula) {
  printer << '[' << llvm::join(spellOffsets(printer, values, formula), ", ")
          << ']';
}

FailureOr<size_t> tile::countOffsets(Operation *op, ValueRange values,
                                     AffineMapAttr formula) {
  if (!formula)
    return values.size();
  AffineMap map = formula.getValue();
  if (map.getNumDims() != 0 || map.getNumSymbols() != values.size())
    return op->emitError("a formula takes one symbol for each of its values");
  for (AffineExpr offset : map.getResults())
    if (std::string fault = findSizeFault(offset); !fault.empty())
      return op->emitError(fault);
  if (op->getParentOfType<cta::RoleOp>())
    return op->emitError("in cta code, an offset must be a single value");
  return map.getNumResults();
}

namespace {
/// Writes the `arith` ops that one op's formula stands for.
struct Expander {
  Value expand(AffineExpr offset);

  /// Analyses take whatever a loop holds to change with its trips, so each op
  /// goes outside those that it can.
  template <typename Op, typename... Values>
  Value create(Values... operands) {
    OpBuilder builder(findPlace({operands...}));
    return Op::create(builder, user->getLoc(), operands...);
  }
  Operation *findPlace(ArrayRef<Value> operands) const;

  Operation *user;
  ValueRange values;
};
} // namespace

Operation *Expander::findPlace(ArrayRef<Value> operands) const {
  Operation *place = user;
  while (auto loop = dyn_cast<scf::ForOp>(place->getParentOp())) {
    if (!llvm::all_of(operands, [&](Value operand) {
          return loop.isDefinedOutsideOfLoop(operand);
        }))
      break;
    place = loop;
  }
  return place;
}

/// Whether `term` is what `a - b` adds to `a`.
static bool isNegated(AffineExpr term) {
  auto product = dyn_cast<AffineBinaryOpExpr>(term);
  return term.getKind() == AffineExprKind::Mul && product.getRHS() == -1;
}

Value Expander::expand(AffineExpr offset) {
  if (auto symbol = dyn_cast<AffineSymbolExpr>(offset))
    return values[symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(offset)) {
    // No loop's body is the place for a constant, even under a branch.
    Operation *place = user;
    while (isa<scf::SCFDialect>(place->getParentOp()->getDialect()))
      place = place->getParentOp();
    OpBuilder builder(place);
    return arith::ConstantIndexOp::create(builder, user->getLoc(),
                                          constant.getValue());
  }
  auto binary = cast<AffineBinaryOpExpr>(offset);
  AffineExpr left = binary.getLHS(), right = binary.getRHS();
  bool isSum = offset.getKind() == AffineExprKind::Add;
  if (isSum && isNegated(left))
    std::swap(left, right);
  bool isDifference = isSum && isNegated(right);
  Value a = expand(left), b = expand(isDifference ? -right : right);
  if (isSum)
    return isDifference ? create<arith::SubIOp>(a, b)
                        : create<arith::AddIOp>(a, b);
  if (offset.getKind() == AffineExprKind::Mul)
    return create<arith::MulIOp>(a, b);
  if (offset.getKind() == AffineExprKind::CeilDiv)
    return create<arith::CeilDivSIOp>(a, b);
  Value quotient = create<arith::FloorDivSIOp>(a, b);
  if (offset.getKind() == AffineExprKind::FloorDiv)
    return quotient;
  return create<arith::SubIOp>(a, create<arith::MulIOp>(quotient, b));
}

static void expandList(Operation *op, MutableOperandRange values,
                       Attribute formula) {
  if (!formula)
    return;
  Expander expander = {op, values.getAsOperandRange()};
  values.assign(llvm::map_to_vector(
      cast<AffineMapAttr>(formula).getValue().getResults(),
      [&](AffineExpr offset) { return expander.expand(offset); }));
}

void tile::expandOffsets(KernelOp kernel) {
  kernel.walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<LoadOp, LoadScalarOp, StoreOp, InBoundsOp, BlockPtrOp>(
            [](auto op) {
              expandList(op, op.getOffsetsMutable(), op.removeFormulaAttr());
            })
        .Case<GridOp, ViewOp>([](auto op) {
          expandList(op, op.getBoundsMutable(), op.removeFormulaAttr());
        })
        .Case<GatherOp, ScatterOp, AtomicOp>([](auto op) {
          expandIndices(op.getIndicesMutable(), op.removeRunsAttr(),
                        op.getMoved().getType());
        })
        .Case([](AdvanceOp op) {
          expandList(op, op.getDistancesMutable(), op.removeFormulaAttr());
        })
        .Case([](MatmulOp op) {
          expandList(op, op.getLhsOffsetsMutable(), op.removeLhsFormulaAttr());
          expandList(op, op.getRhsOffsetsMutable(), op.removeRhsFormulaAttr());
        });
  });
}

bool tile::hasShorthand(Operation *op) {
  auto access = dyn_cast<AccessOpInterface>(op);
  if (access && llvm::any_of(access.getPosition().getTypes(), [&](Type index) {
        return isVectorForMatrix(index, access.getMoved().getType());
      }))
    return true;
  return llvm::any_of(
      std::array{"formula", "lhs_formula", "rhs_formula", "runs"},
      [&](StringRef name) {
        return op->getInherentAttr(name).value_or(nullptr) != nullptr;
      });
}
