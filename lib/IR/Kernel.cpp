//===- Kernel.cpp - A kernel's signature, and the rules for its body ------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Tile.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

namespace {
/// An argument as written. Its shape becomes a map once all names are known.
struct Declaration {
  OpAsmParser::Argument value;
  Type element;
  SmallVector<AffineExpr> sizes;
  bool out = false, columnMajor = false;
};
} // namespace

static ParseResult parseDeclaration(OpAsmParser &parser, Declaration &argument,
                                    SmallVectorImpl<DimName> &dims) {
  argument.out = succeeded(parser.parseOptionalKeyword("out"));
  if (parser.parseArgument(argument.value) ||
      parser.parseColonType(argument.element))
    return failure();
  if (succeeded(parser.parseOptionalLSquare()) &&
      (parser.parseCommaSeparatedList([&] {
        return parseSize(parser, argument.sizes.emplace_back(), dims);
      }) ||
       parser.parseRSquare()))
    return failure();
  argument.columnMajor = succeeded(parser.parseOptionalKeyword("column_major"));
  argument.value.type = argument.sizes.empty()
                            ? argument.element
                            : RefType::get(parser.getContext());
  return success();
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  StringAttr name;
  SmallVector<Declaration> declarations;
  SmallVector<DimName> dims;
  if (parser.parseSymbolName(name) ||
      parser.parseCommaSeparatedList(
          AsmParser::Delimiter::Paren,
          [&] {
            return parseDeclaration(parser, declarations.emplace_back(), dims);
          }) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return failure();

  SmallVector<OpAsmParser::Argument> values;
  SmallVector<Attribute> signature, dimNames;
  for (const Declaration &argument : declarations) {
    values.push_back(argument.value);
    AffineMap shape =
        AffineMap::get(0, dims.size(), argument.sizes, builder.getContext());
    signature.push_back(builder.getAttr<ArgumentAttr>(
        builder.getStringAttr(argument.value.ssaName.name.drop_front()),
        argument.element, AffineMapAttr::get(shape), argument.out,
        argument.columnMajor));
  }
  for (DimName dim : dims) {
    if (llvm::any_of(declarations, [&](const Declaration &argument) {
          return argument.value.ssaName.name.drop_front() == dim.name;
        }))
      return parser.emitError(dim.location)
             << "'" << dim.name << "' names both a dimension and an argument";
    OpAsmParser::Argument &value = values.emplace_back();
    // The parser keeps the name by reference, so the context has to own it.
    value.ssaName = {dim.location, builder.getStringAttr("%" + dim.name), 0};
    value.type = builder.getIndexType();
    dimNames.push_back(builder.getStringAttr(dim.name));
  }

  Properties &properties = state.getOrAddProperties<Properties>();
  properties.sym_name = name;
  properties.signature = builder.getArrayAttr(signature);
  properties.dims = builder.getArrayAttr(dimNames);
  Region *region = state.addRegion();
  if (parser.parseRegion(*region, values))
    return failure();
  if (region->empty())
    region->emplaceBlock();
  return success();
}

void KernelOp::print(OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  printer << '(';
  llvm::interleaveComma(llvm::seq(getNumArguments()), printer, [&](unsigned i) {
    ArgumentAttr argument = getArgument(i);
    printer << (argument.getOut() ? "out " : "") << getBody()->getArgument(i)
            << ": " << argument.getElementType();
    if (!argument.isTensor())
      return;
    printer << '[';
    llvm::interleaveComma(argument.getShape().getValue().getResults(), printer,
                          [&](AffineExpr size) {
                            printSize(printer.getStream(), size, getDims());
                          });
    printer << ']' << (argument.getColumnMajor() ? " column_major" : "");
  });
  printer << ')';
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getAttrs(),
      {getSymNameAttrName(), getSignatureAttrName(), getDimsAttrName()});
  printer << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

void KernelOp::getAsmBlockArgumentNames(Region &region,
                                        OpAsmSetValueNameFn setName) {
  for (BlockArgument value : region.getArguments()) {
    unsigned i = value.getArgNumber();
    setName(value, i < getNumArguments() ? getArgument(i).getName().getValue()
                                         : getDimName(i - getNumArguments()));
  }
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

FactsAttr KernelOp::getFactsOf(unsigned index) {
  ArgumentAttr argument = getArgument(index);
  if (DictionaryAttr facts = getFactsAttr())
    if (auto given = facts.getAs<FactsAttr>(argument.getName()))
      return given;
  int axis = int(argument.getRank()) - (argument.getColumnMajor() ? 2 : 1);
  return FactsAttr::get(getContext(), axis, true, true);
}

TensorArgument TensorArgument::of(Value address) {
  // Verifiers call this, so uses may form a cycle and ops may lack parts.
  for (SmallPtrSet<Value, 8> seen; address && seen.insert(address).second;) {
    Operation *owner = address.getDefiningOp();
    auto argument = dyn_cast<BlockArgument>(address);
    if (argument)
      owner = argument.getOwner()->getParentOp();
    if (auto kernel = dyn_cast<KernelOp>(owner))
      return argument.getArgNumber() < kernel.getNumArguments()
                 ? TensorArgument{kernel, argument.getArgNumber()}
                 : TensorArgument();
    if (isa<DescriptorOp, BlockPtrOp, AdvanceOp>(owner) &&
        owner->getNumOperands() != 0) {
      address = owner->getOperand(0);
      continue;
    }
    // A branch passes on what it yields, and a loop what it starts from.
    ValueRange sources;
    if (isa<scf::IfOp>(owner) && owner->getNumRegions() != 0 &&
        !owner->getRegion(0).empty() && !owner->getRegion(0).front().empty())
      sources = owner->getRegion(0).front().back().getOperands();
    else if (isa<scf::ForOp>(owner))
      sources = owner->getOperands();
    size_t fromEnd = argument ? argument.getOwner()->getNumArguments() -
                                    argument.getArgNumber()
                              : owner->getNumResults() -
                                    cast<OpResult>(address).getResultNumber();
    address =
        fromEnd <= sources.size() ? sources[sources.size() - fromEnd] : Value();
  }
  return {};
}

template <typename Effect>
static bool isAccessed(KernelOp kernel, unsigned index) {
  bool found = false;
  kernel.walk([&](MemoryEffectOpInterface op) {
    for (Value operand : op->getOperands())
      if (isa<RefType, PtrType>(operand.getType()) &&
          op.getEffectOnValue<Effect>(operand))
        found |= TensorArgument::of(operand).index == index;
  });
  return found;
}

bool tile::isRead(KernelOp kernel, unsigned index) {
  return isAccessed<MemoryEffects::Read>(kernel, index);
}

bool tile::isWritten(KernelOp kernel, unsigned index) {
  return isAccessed<MemoryEffects::Write>(kernel, index);
}

bool tile::isElementwise(Operation *op) {
  using namespace arith;
  return isa<AddIOp, SubIOp, MulIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp,
             CeilDivSIOp, FloorDivSIOp, AndIOp, OrIOp, XOrIOp, ShLIOp, ShRSIOp,
             ShRUIOp, MinSIOp, MaxSIOp, MinUIOp, MaxUIOp, CmpIOp>(op) ||
         isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MaximumFOp, MinimumFOp,
             MaxNumFOp, MinNumFOp, CmpFOp, SelectOp>(op) ||
         isa<ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp,
             FPToSIOp, FPToUIOp, IndexCastOp, IndexCastUIOp, BitcastOp>(op) ||
         isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::FloorOp,
             math::RoundEvenOp, math::TruncOp, math::CopySignOp, math::FmaOp,
             math::SqrtOp, math::RsqrtOp, math::ExpOp, math::Exp2Op,
             math::LogOp, math::Log2Op, math::TanhOp, math::ErfOp>(op);
}

//===----------------------------------------------------------------------===//
// Rules
//===----------------------------------------------------------------------===//

/// Names become PTX symbols, C identifiers and file names.
static bool isIdentifier(StringRef name) {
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
  if (!isElementType(argument.getElementType()))
    return error() << "cannot hold " << argument.getElementType()
                   << "; the element types are i1, i8, i16, i32, i64, index, "
                      "f16, bf16 and f32";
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
  for (AffineExpr size : shape.getResults())
    if (auto fixed = dyn_cast<AffineConstantExpr>(size);
        fixed && fixed.getValue() < 0)
      return error() << "has the negative size " << fixed.getValue();
  int axis = kernel.getFactsOf(index).getContiguous();
  if (axis < -1 || axis >= int(argument.getRank()))
    return error() << "has no axis " << axis << " to be contiguous";
  return success();
}

LogicalResult KernelOp::verify() {
  if (getBody()->getNumArguments() != getNumArguments() + getDims().size())
    return emitOpError(
        "needs a block argument for each argument and dimension");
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
  for (unsigned i : llvm::seq<unsigned>(getDims().size()))
    if (!sizes.contains(getAffineSymbolExpr(i, getContext())))
      return emitError() << "dimension '" << getDimName(i)
                         << "' must stand alone in some argument's shape, "
                            "which gives it its value";
  return success();
}

static LogicalResult verifyValueType(Operation *op, Type type) {
  if (auto pointer = dyn_cast<PtrType>(type))
    type = pointer.getTile();
  if (isElementType(type) || isa<RefType>(type) ||
      type.getDialect().getNamespace() == "cta")
    return success();
  if (!isTile(type) || !isElementType(getElementTypeOrSelf(type)))
    return op->emitError()
           << "a kernel cannot compute with " << type << "; values are scalars "
           << "and static tiles of one or two axes, holding i1, i8, i16, i32, "
              "i64, index, f16, bf16 or f32";
  if (Attribute encoding = cast<RankedTensorType>(type).getEncoding();
      encoding && encoding.getDialect().getNamespace() != "cta")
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
      if (TensorArgument::of(yielded).index != TensorArgument::of(result).index)
        return op->emitError("a block pointer must stay with one tensor");
    }
  }
  return success();
}

static LogicalResult verifyBodyOp(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect != "tile" && dialect != "cta" && !isElementwise(op) &&
      !isa<arith::ConstantOp, scf::ForOp, scf::IfOp, scf::YieldOp>(op))
    return op->emitError() << "'" << op->getName()
                           << "' is not supported in a kernel";
  for (Type type : op->getResultTypes())
    if (failed(verifyValueType(op, type)))
      return failure();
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
  if (isa<scf::ForOp, scf::IfOp, arith::SelectOp>(op))
    return verifyCarriedAddresses(op);
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  auto grids = getBody()->getOps<GridOp>();
  if (llvm::hasNItemsOrMore(grids, 2))
    return (*std::next(grids.begin()))
        .emitError("a kernel has at most one grid");
  WalkResult walk = getBody()->walk([&](Operation *op) -> WalkResult {
    if (failed(verifyBodyOp(op)))
      return failure();
    if (grids.empty() || op->getParentOfType<GridOp>())
      return success();
    if (isa<StoreOp>(op))
      return op->emitError("a store must be inside the kernel's grid");
    if (auto load = dyn_cast<LoadOp>(op);
        load && isWritten(*this, TensorArgument::of(load.getAddress()).index))
      return op->emitError("a load of a tensor that the kernel writes must be "
                           "inside the kernel's grid");
    return success();
  });
  return failure(walk.wasInterrupted());
}
