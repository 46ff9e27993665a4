//===- Kernel.cpp - A kernel's syntax -------------------------------------===//

#include "SizeSyntax.h"
#include "tilewright/IR/Tile.h"

#include "llvm/ADT/SmallBitVector.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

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
          [&]() -> ParseResult {
            if (declarations.size() == maxArguments)
              return parser.emitError(parser.getCurrentLocation())
                     << "a kernel is limited to " << maxArguments
                     << " arguments";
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
  dropLeadingAxes(*region);
  dropAbsent(region->front(), declarations, signature);
  dropUnnamed(region->front(), signature, dimNames);
  if (cast<TileDialect>(state.name.getDialect())
          ->hasParsedChoices(state.location))
    state.attributes.set(TileDialect::hadChoicesAttrName,
                         builder.getUnitAttr());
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
