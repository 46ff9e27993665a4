//===- KernelRules.cpp - What a kernel's signature and body may hold ------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Cta.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

/// Names become PTX symbols, C identifiers and file names.
bool tile::isIdentifier(StringRef name) {
  return !name.empty() && llvm::isAlpha(name[0]) &&
         llvm::all_of(name,
                      [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

static LogicalResult verifyArgument(KernelOp kernel, unsigned index) {
  ArgumentAttr argument = kernel.getArgument(index);
  Value value = kernel.getBody()->getArgument(index);
  auto error = [&] {
    return emitError(value.getLoc())
           << "argument '" << argument.getName().getValue() << "' ";
  };
  if (!isElementType(argument.getTileElement()))
    return error() << "cannot hold " << argument.getElementType()
                   << "; the element types are " << elementTypeNames
                   << ", and in a tensor, ui8";
  if (argument.getRank() > maxTensorRank)
    return error() << "has " << argument.getRank() << " axes; the limit is "
                   << maxTensorRank;
  if (argument.getOut() && !argument.isTensor())
    return error() << "is a scalar, so it cannot be 'out'";
  if (argument.getColumnMajor() && argument.getRank() < 2)
    return error() << "needs two axes to be 'column_major'";
  AffineMap shape = argument.getShape().getValue();
  Type type = argument.isTensor() ? RefType::get(kernel.getContext())
                                  : argument.getElementType();
  if (shape.getNumDims() != 0 || value.getType() != type ||
      shape.getNumSymbols() != kernel.getDims().size())
    return error() << "does not match the kernel's block or dimensions";
  for (AffineExpr size : shape.getResults()) {
    if (std::string fault = findSizeFault(size); !fault.empty())
      return error() << "has an invalid size: " << fault;
    if (auto fixed = dyn_cast<AffineConstantExpr>(size);
        fixed && fixed.getValue() < 0)
      return error() << "has the negative size " << fixed.getValue();
  }
  int axis = kernel.getFactsOf(index).getContiguous();
  if (axis < -1 || axis >= int(argument.getRank()))
    return error() << "has no axis " << axis << " to be contiguous";
  return success();
}

LogicalResult tile::verifyScalarsApart(Operation *root) {
  WalkResult result = root->walk([](Operation *op) -> WalkResult {
    bool isSelect = isa<arith::SelectOp>(op);
    bool yields = isa<scf::YieldOp>(op) &&
                  isa_and_present<scf::ForOp, scf::IfOp>(op->getParentOp());
    if (!yields && !isElementwise(op))
      return success();
    TypeRange results = (yields ? op->getParentOp() : op)->getResultTypes();
    for (auto [i, type] : llvm::enumerate(op->getOperandTypes())) {
      size_t index = yields ? i : 0;
      if (index >= results.size())
        break;
      Type made = results[index];
      bool isCondition = isSelect && i == 0;
      if (isCondition && isa<ShapedType>(type) && !isa<ShapedType>(made))
        return op->emitError("with a tile as its condition, a select chooses "
                             "between tiles; make them with tile.broadcast");
      if (!isCondition && isElementType(type) && isTile(made))
        return op->emitError()
               << "'" << op->getName() << "' cannot make " << made << " of "
               << type << "; repeat a scalar across a tile with tile.broadcast";
    }
    return success();
  });
  return failure(result.wasInterrupted());
}

LogicalResult KernelOp::verify() {
  if (getBody()->getNumArguments() != getNumArguments() + getDims().size())
    return emitOpError(
        "needs a block argument for each argument and dimension");
  for (Value dim : getBody()->getArguments().drop_front(getNumArguments()))
    if (!dim.getType().isIndex())
      return emitError() << "a dimension is an index, not " << dim.getType();
  if (getNumArguments() > maxArguments || getDims().size() > maxDims)
    return emitError() << "a kernel is limited to " << maxArguments
                       << " arguments and " << maxDims << " dimensions";
  SmallVector<StringRef> names = {getSymName()};
  llvm::append_range(names, getDims().getAsValueRange<StringAttr>());
  DenseSet<AffineExpr> sizes;
  for (unsigned i : llvm::seq(getNumArguments())) {
    if (failed(verifyArgument(*this, i)))
      return failure();
    names.push_back(getArgument(i).getName());
    sizes.insert_range(getArgument(i).getShape().getValue().getResults());
  }
  if (DictionaryAttr facts = getFactsAttr())
    for (NamedAttribute entry : facts)
      if (!isa<FactsAttr>(entry.getValue()) ||
          !llvm::is_contained(ArrayRef(names).take_back(getNumArguments()),
                              entry.getName().getValue()))
        return emitError() << "'" << entry.getName().getValue()
                           << "' in 'facts' "
                           << "must name an argument, and be a #tile.facts";
  for (StringRef name : names)
    if (!isIdentifier(name))
      return emitError() << "the name '" << name << "' must be a letter "
                         << "followed by letters, digits and underscores";
  for (StringRef name : llvm::drop_begin(names))
    if (llvm::count(llvm::drop_begin(names), name) > 1)
      return emitError() << "the signature uses the name '" << name
                         << "' twice";
  for (unsigned i : llvm::seq<unsigned>(getDims().size()))
    if (!sizes.contains(getAffineSymbolExpr(i, getContext())))
      return emitError() << "dimension '" << getDimName(i)
                         << "' must stand alone in some argument's shape, "
                            "which gives it its value";
  return verifyScalarsApart(*this);
}

static LogicalResult verifyValueType(Operation *op, Type type) {
  if (auto pointer = dyn_cast<PtrType>(type))
    type = pointer.getTile();
  if (isElementType(type) || isa<RefType>(type) ||
      type.getDialect().getNamespace() == "cta")
    return success();
  if (!isTile(type) || !isElementType(getElementTypeOrSelf(type)))
    return op->emitError() << "a kernel cannot compute with " << type
                           << "; values are scalars "
                           << "and static tiles of one or two axes, after any "
                              "of size 1; the element types are "
                           << elementTypeNames;
  if (Attribute encoding = cast<RankedTensorType>(type).getEncoding();
      encoding && !isa<cta::LayoutAttr>(encoding))
    return op->emitError() << "a tile cannot have the encoding " << encoding;
  int64_t elements = 1;
  for (int64_t size : cast<ShapedType>(type).getShape())
    elements *= std::min(size, maxTileElements + 1);
  if (elements == 0 || elements > maxTileElements)
    return op->emitError() << "a tile must have from 1 to " << maxTileElements
                           << " elements, unlike " << type;
  return success();
}

/// Each access has to know its tensor at compile time.
static LogicalResult verifyCarriedAddresses(Operation *op) {
  for (OpResult result : op->getResults()) {
    if (!isa<RefType, PtrType>(result.getType()))
      continue;
    if (isa<RefType>(result.getType()) || isa<arith::SelectOp>(op))
      return op->emitError("only a block pointer can be chosen at run time, "
                           "and only by scf.for or scf.if");
    for (Region &region : op->getRegions()) {
      Value yielded =
          region.front().getTerminator()->getOperand(result.getResultNumber());
      if (getTensorOf(yielded) != getTensorOf(result))
        return op->emitError("a block pointer must stay with one tensor");
    }
  }
  return success();
}

static LogicalResult verifyWhile(scf::WhileOp loop) {
  for (auto [argument, yielded] :
       llvm::zip(loop.getBeforeArguments(), loop.getYieldedValues())) {
    if (isa<RefType>(argument.getType()))
      return loop.emitError("a loop can carry a block pointer, but no tensor");
    if (isa<PtrType>(argument.getType()) &&
        getTensorOf(argument) != getTensorOf(yielded))
      return loop.emitError("a block pointer must stay with one tensor");
  }
  if (llvm::any_of(loop.getResultTypes(), llvm::IsaPred<RefType>))
    return loop.emitError("a loop can carry a block pointer, but no tensor");
  for (Value result : loop.getResults())
    if (Value tensor =
            isa<PtrType>(result.getType()) ? getTensorOf(result) : Value();
        tensor && loop.getBefore().isAncestor(tensor.getParentRegion()))
      return loop.emitError("a block pointer must stay with one tensor, so it "
                            "cannot leave a condition that makes its view");
  // Lowering copies the condition, so each such level would double the code.
  if (llvm::any_of(*loop.getBeforeBody(),
                   [](Operation &op) { return contains<scf::WhileOp>(&op); }))
    return loop.emitError("the condition of an scf.while cannot hold another");
  return success();
}

static LogicalResult verifyBodyOp(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect != "tile" && dialect != "cta" && !isElementwise(op) &&
      !isa<arith::ConstantOp, scf::ForOp, scf::IfOp, scf::WhileOp,
           scf::ConditionOp, scf::YieldOp>(op))
    return op->emitError() << "'" << op->getName()
                           << "' is not supported in a kernel"
                           << (dialect == "math" || dialect == "arith"
                                   ? "; build it from the ops in "
                                     "docs/arithmetic.md, or with tile.ptx"
                                   : "");
  for (Type type : op->getResultTypes())
    if (failed(verifyValueType(op, type)))
      return failure();
  if (failed(cta::verifyValues(op)))
    return failure();
  for (Value operand : op->getOperands())
    if (auto absent = operand.getDefiningOp<AbsentOp>();
        absent && !neverRuns(op))
      return op->emitError()
             << "a parameter has dropped '"
             << absent.getDeclaration().getName().getValue()
             << "', so it can be used only under an scf.if on a constant that "
                "is then false";
  if (auto descriptor = dyn_cast<DescriptorOp>(op))
    return verifyValueType(op, descriptor.getTile());
  if (auto narrow = dyn_cast<arith::TruncFOp>(op);
      narrow &&
      narrow.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
          arith::RoundingMode::to_nearest_even)
    return op->emitError("a kernel can only round to nearest even");
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    Type counter = loop.getStep().getType();
    if (loop.getUnsignedCmp() || !isElementType(counter) ||
        counter.isInteger(1))
      return op->emitError("a loop in a kernel must count in a signed type of "
                           "8, 16, 32 or 64 bits, or in index");
    if (std::optional<APInt> step = loop.getConstantStep();
        step && !step->isStrictlyPositive())
      return op->emitError("a loop's step must be positive");
  }
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return verifyWhile(loop);
  if (isa<scf::ForOp, scf::IfOp, arith::SelectOp>(op))
    return verifyCarriedAddresses(op);
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  auto grids = getBody()->getOps<GridOp>();
  if (llvm::hasNItemsOrMore(grids, 2))
    return (*std::next(grids.begin()))
        .emitError("a kernel has at most one grid");
  // The rest is checked once calls are inlined.
  if (contains<func::CallOp>(*this))
    return success();
  WalkResult result = getBody()->walk([&](Operation *op) -> WalkResult {
    if (failed(verifyBodyOp(op)))
      return failure();
    if (grids.empty() || op->getParentOfType<GridOp>())
      return success();
    if (isa<StoreOp>(op))
      return op->emitError("a store must be inside the kernel's grid");
    if (isObservable(op))
      return op->emitError() << "'" << op->getName() << "' has an effect, so "
                             << "it must be inside the kernel's grid";
    auto isWrittenTensor = [&](Value operand) {
      return isa<RefType, PtrType>(operand.getType()) &&
             isWritten(*this, TensorArgument::of(operand).index);
    };
    if (isa<AccessOpInterface, MatmulOp>(op) && !neverRuns(op) &&
        llvm::any_of(op->getOperands(), isWrittenTensor))
      return op->emitError("a load of a tensor that the kernel writes must be "
                           "inside the kernel's grid");
    return success();
  });
  return failure(result.wasInterrupted());
}
