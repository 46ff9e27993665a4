//===- Grid.cpp - The grid's syntax and rules -----------------------------===//

#include "OffsetSyntax.h"
#include "tilewright/IR/Schedule.h"
#include "tilewright/IR/Tile.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::tile;

ParseResult GridOp::parse(OpAsmParser &parser, OperationState &state) {
  Type index = parser.getBuilder().getIndexType();
  SmallVector<OpAsmParser::Argument> indices;
  SmallVector<OpAsmParser::UnresolvedOperand> bounds;
  SmallVector<int64_t> steps;
  Properties &properties = state.getOrAddProperties<Properties>();
  if (parser.parseArgumentList(indices, AsmParser::Delimiter::Paren) ||
      parser.parseKeyword("to") ||
      parseOffsets(parser, bounds, properties.formula,
                   AsmParser::Delimiter::Paren) ||
      parser.resolveOperands(bounds, index, state.operands) ||
      parser.parseKeyword("step") ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, [&] {
        return parseConstantSize(parser, steps.emplace_back());
      }))
    return failure();

  properties.steps = parser.getBuilder().getDenseI64ArrayAttr(steps);
  if (succeeded(parser.parseOptionalKeyword("schedule")) &&
      parser.parseAttribute(properties.schedule))
    return failure();
  for (OpAsmParser::Argument &argument : indices)
    argument.type = index;
  Region *region = state.addRegion();
  if (parser.parseRegion(*region, indices))
    return failure();
  if (region->empty())
    region->emplaceBlock();
  return success();
}

void GridOp::print(OpAsmPrinter &printer) {
  printer << " (" << getBody()->getArguments() << ") to ("
          << llvm::join(spellOffsets(printer, getBounds(), getFormulaAttr()),
                        ", ")
          << ") step (";
  llvm::interleaveComma(getSteps(), printer);
  printer << ") ";
  if (getScheduleAttr())
    printer << "schedule " << getScheduleAttr() << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

LogicalResult GridOp::verify() {
  size_t rank = getBody()->getNumArguments();
  if (rank < 1 || rank > 3)
    return emitError() << "a grid has one to three axes, not " << rank;
  FailureOr<size_t> bounds = countOffsets(*this, getBounds(), getFormulaAttr());
  if (failed(bounds))
    return failure();
  if (*bounds != rank || getSteps().size() != rank)
    return emitError() << "a grid needs a bound and a step for each of its "
                       << rank << " axes, but has " << *bounds << " and "
                       << getSteps().size();
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<IndexType>))
    return emitError("a grid counts in index");
  for (int64_t step : getSteps()) {
    if (step > maxSizeConstant)
      return emitError("a grid's step is limited to 2^31");
    if (step <= 0)
      return emitError() << "a grid's step must be positive, but is " << step;
  }
  return Schedule::verify(getScheduleAttr(), rank, [&] { return emitError(); });
}
