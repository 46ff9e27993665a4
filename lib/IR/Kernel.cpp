//===- Kernel.cpp - A kernel's syntax, and queries on its arguments -------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Tile.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SmallBitVector.h"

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
  bool out = false, columnMajor = false, present = true;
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
  if (succeeded(parser.parseOptionalKeyword("if")) &&
      parseFlag(parser, argument.present))
    return failure();
  argument.value.type = argument.sizes.empty()
                            ? argument.element
                            : RefType::get(parser.getContext());
  return success();
}

/// Turns the block arguments that parameters have dropped into ops.
static void dropAbsent(Block &body, ArrayRef<Declaration> declarations,
                       SmallVectorImpl<Attribute> &signature) {
  for (unsigned i : llvm::reverse(llvm::seq<unsigned>(declarations.size()))) {
    if (declarations[i].present)
      continue;
    BlockArgument value = body.getArgument(i);
    OpBuilder builder(value.getContext());
    builder.setInsertionPointToStart(&body);
    value.replaceAllUsesWith(
        AbsentOp::create(builder, value.getLoc(), value.getType(),
                         cast<ArgumentAttr>(signature[i])));
    body.eraseArgument(i);
    signature.erase(signature.begin() + i);
  }
}

/// A dimension that only dropped arguments name goes with them.
static void dropUnnamed(Block &body, SmallVectorImpl<Attribute> &signature,
                        SmallVectorImpl<Attribute> &dims) {
  for (unsigned dim : llvm::reverse(llvm::seq<unsigned>(dims.size()))) {
    auto arguments = llvm::map_to_vector(signature, llvm::CastTo<ArgumentAttr>);
    if (llvm::any_of(arguments, [&](ArgumentAttr argument) {
          return argument.getShape().getValue().isFunctionOfSymbol(dim);
        }))
      continue;
    BlockArgument value = body.getArgument(signature.size() + dim);
    OpBuilder builder(value.getContext());
    builder.setInsertionPointToStart(&body);
    auto scalar = builder.getAttr<ArgumentAttr>(
        cast<StringAttr>(dims[dim]), value.getType(),
        AffineMapAttr::get(builder.getEmptyAffineMap()), false, false);
    value.replaceAllUsesWith(
        AbsentOp::create(builder, value.getLoc(), value.getType(), scalar));
    body.eraseArgument(value.getArgNumber());

    llvm::SmallBitVector gone(dims.size());
    gone.set(dim);
    dims.erase(dims.begin() + dim);
    for (auto [entry, old] : llvm::zip(signature, arguments))
      entry = builder.getAttr<ArgumentAttr>(
          old.getName(), old.getElementType(),
          AffineMapAttr::get(compressSymbols(old.getShape().getValue(), gone)),
          old.getOut(), old.getColumnMajor());
  }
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

  Region *region = state.addRegion();
  if (parser.parseRegion(*region, values))
    return failure();
  if (region->empty())
    region->emplaceBlock();
  dropAbsent(region->front(), declarations, signature);
  dropUnnamed(region->front(), signature, dimNames);
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.sym_name = name;
  properties.signature = builder.getArrayAttr(signature);
  properties.dims = builder.getArrayAttr(dimNames);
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

/// Verifiers call this, so uses may form a cycle and ops may lack parts.
static Value trace(Value address, bool throughViews) {
  for (SmallPtrSet<Value, 8> seen; address && seen.insert(address).second;) {
    auto argument = dyn_cast<BlockArgument>(address);
    Operation *owner =
        argument ? argument.getOwner()->getParentOp() : address.getDefiningOp();
    if (isa<KernelOp, AbsentOp>(owner) || (isa<ViewOp>(owner) && !throughViews))
      return address;
    if (isa<DescriptorOp, BlockPtrOp, AdvanceOp, ViewOp>(owner) &&
        owner->getNumOperands() != 0) {
      address = owner->getOperand(0);
      continue;
    }
    // A branch passes on what it yields, and a loop what it starts from. The
    // body and the results of a while loop get what its condition passes on.
    bool isBefore = argument && isa<scf::WhileOp>(owner) &&
                    argument.getParentRegion()->getRegionNumber() == 0;
    ValueRange sources;
    if (isa<scf::ForOp>(owner) || isBefore)
      sources = owner->getOperands();
    else if (isa<scf::IfOp, scf::WhileOp>(owner) &&
             owner->getNumRegions() != 0 && !owner->getRegion(0).empty() &&
             !owner->getRegion(0).front().empty())
      sources = owner->getRegion(0).front().back().getOperands();
    size_t fromEnd = argument ? argument.getOwner()->getNumArguments() -
                                    argument.getArgNumber()
                              : owner->getNumResults() -
                                    cast<OpResult>(address).getResultNumber();
    address =
        fromEnd <= sources.size() ? sources[sources.size() - fromEnd] : Value();
  }
  return {};
}

Value tile::getTensorOf(Value address) {
  return trace(address, /*throughViews=*/false);
}

TensorArgument TensorArgument::of(Value address) {
  Value tensor = trace(address, /*throughViews=*/true);
  if (!tensor)
    return {};
  auto kernel = dyn_cast<KernelOp>(tensor.getParentBlock()->getParentOp());
  if (!kernel)
    return {};
  if (auto absent = tensor.getDefiningOp<AbsentOp>())
    return {kernel, kernel.getNumArguments(), absent.getDeclarationAttr()};
  unsigned index = cast<BlockArgument>(tensor).getArgNumber();
  if (index >= kernel.getNumArguments())
    return {};
  return {kernel, index, kernel.getArgument(index)};
}

bool tile::neverRuns(Operation *op) {
  for (Region *region = op->getParentRegion(); region;
       region = region->getParentRegion())
    if (auto branch = dyn_cast_if_present<scf::IfOp>(region->getParentOp()))
      if (std::optional<int64_t> value =
              getConstantIntValue(branch.getCondition());
          value && (*value == 0) == (region == &branch.getThenRegion()))
        return true;
  return false;
}

template <typename Effect>
static bool isAccessed(KernelOp kernel, unsigned index) {
  bool found = false;
  kernel.walk([&](MemoryEffectOpInterface op) {
    for (Value operand : op->getOperands())
      if (isa<RefType, PtrType>(operand.getType()) &&
          op.getEffectOnValue<Effect>(operand) && !neverRuns(op))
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
