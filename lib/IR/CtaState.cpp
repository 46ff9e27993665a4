//===- CtaState.cpp - What passes record on ops of other dialects ---------===//

#include "tilewright/IR/Cta.h"
#include "tilewright/Target/Target.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace tilewright;
using namespace tilewright::cta;

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   DictionaryAttr settings) {
  // The grid, which had an axis for each of the cluster's, may be gone.
  auto cluster = settings.getAs<ArrayAttr>("cluster");
  return tile::Schedule::verify(settings, cluster ? cluster.size() : 1,
                                emitError);
}

tile::Schedule cta::getSchedule(Operation *op) {
  if (!isa<tile::KernelOp>(op))
    op = op->getParentOfType<tile::KernelOp>();
  auto schedule =
      op ? op->getAttrOfType<ScheduleAttr>(attr::schedule) : nullptr;
  return tile::Schedule::of(schedule ? schedule.getSettings() : nullptr);
}

void cta::setSchedule(tile::KernelOp kernel, const tile::Schedule &schedule) {
  MLIRContext *context = kernel.getContext();
  kernel->setAttr(attr::schedule,
                  ScheduleAttr::get(context, schedule.toAttribute(context)));
}

std::optional<unsigned> cta::getHeldSide(tile::DotOp dot) {
  auto side = dot->getAttrOfType<IntegerAttr>(attr::held);
  return side ? std::optional<unsigned>(side.getValue().getBoolValue())
              : std::nullopt;
}

scf::IfOp cta::findGuard(scf::ForOp loop) {
  if (!isConstantIntValue(loop.getLowerBound(), 0) ||
      !isConstantIntValue(loop.getUpperBound(), INT64_MAX) ||
      !isConstantIntValue(loop.getStep(), 1))
    return {};
  for (auto [carried, yielded] :
       llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues()))
    if (auto branch = yielded.getDefiningOp<scf::IfOp>();
        branch && branch.getCondition() == carried &&
        branch.elseYield().getOperand(
            cast<OpResult>(yielded).getResultNumber()) == carried)
      return branch;
  return {};
}

/// Whether `value` is like `{read = 0, written = 1}`, and both are tensors.
static bool isPairOfTensors(Attribute value, ArrayAttr signature) {
  auto pair = dyn_cast<DictionaryAttr>(value);
  auto isTensor = [&](StringRef side) {
    auto number = pair.getAs<IntegerAttr>(side);
    if (!number || !number.getType().isSignlessInteger(64) ||
        number.getValue().uge(signature.size()))
      return false;
    auto argument = dyn_cast<tile::ArgumentAttr>(signature[number.getInt()]);
    return argument && argument.isTensor();
  };
  return signature && pair && pair.size() == 2 && isTensor("read") &&
         isTensor("written");
}

/// Its owner has not been verified yet, and may lack any attribute.
static LogicalResult verifyOnKernel(tile::KernelOp kernel, StringRef name,
                                    Attribute value) {
  const Target &target = Target::of(kernel);
  if (auto schedule = dyn_cast<ScheduleAttr>(value);
      schedule && name == attr::schedule) {
    SmallVector<int64_t, 3> cluster = getSchedule(kernel).cluster;
    if (getSchedule(kernel).getClusterSize() > target.maxClusterSize)
      return kernel.emitError() << "a cluster is limited to "
                                << target.maxClusterSize << " blocks";
    for (Region &region : kernel->getRegions())
      for (tile::GridOp grid : region.getOps<tile::GridOp>())
        if (!cluster.empty() && cluster.size() != grid->getNumOperands())
          return kernel.emitError("the cluster needs an extent for each axis "
                                  "of the grid");
    return success();
  }
  if (name == attr::sharedBytes) {
    auto bytes = dyn_cast<IntegerAttr>(value);
    if (!bytes || !bytes.getType().isSignlessInteger(64) ||
        bytes.getValue().ugt(target.sharedBytes))
      return kernel.emitError() << "the kernel needs a '" << name
                                << "' from 0 to " << target.sharedBytes;
    return success();
  }
  if (auto work = dyn_cast<AffineMapAttr>(value); work && name == attr::work) {
    if (!kernel.getDimsAttr() || work.getValue().getNumDims() != 0 ||
        work.getValue().getNumSymbols() != kernel.getDims().size())
      return kernel.emitError()
             << "'" << name << "' needs a symbol for each dimension";
    if (work.getValue().getNumResults() == 0)
      return kernel.emitError() << "'" << name << "' needs at least one count";
    return success();
  }
  if (auto pairs = dyn_cast<ArrayAttr>(value);
      pairs && name == attr::distinct) {
    for (Attribute pair : pairs)
      if (!isPairOfTensors(pair, kernel.getSignatureAttr()))
        return kernel.emitError()
               << "each entry of '" << name << "' needs just 'read' and "
               << "'written', the numbers of tensor arguments, unlike " << pair;
    return success();
  }
  return kernel.emitError() << "'" << name << "' cannot be " << value;
}

static bool suits(RouteAttr route, Operation *op) {
  auto tile = isa<tile::LoadOp, tile::GatherOp>(op) && op->getNumResults() == 1
                  ? dyn_cast<RankedTensorType>(op->getResult(0).getType())
                  : nullptr;
  return route && tile && route.getContiguous() < tile.getRank();
}

LogicalResult CtaDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  bool valid = false;
  if (name == Target::attrName)
    valid = isa<StringAttr>(value) && Target::find(cast<StringAttr>(value));
  else if (auto kernel = dyn_cast<tile::KernelOp>(op))
    return verifyOnKernel(kernel, name, value);
  else if (name == attr::route)
    valid = suits(dyn_cast<RouteAttr>(value), op);
  else if (name == attr::reason)
    valid = isa<StringAttr>(value) &&
            isa<tile::AccessOpInterface, FillOp, TmaStoreOp>(op);
  else if (name == attr::heavy)
    valid = tile::isElementwise(op);
  else if (name == attr::held)
    valid = isa<tile::DotOp>(op) && isa<IntegerAttr>(value) &&
            cast<IntegerAttr>(value).getValue().ule(1);
  else if (name == attr::prefetch)
    valid = isa<tile::LoadOp>(op);
  else if (name == attr::backwards || name == attr::prologue ||
           name == attr::internal)
    valid = isa<scf::ForOp>(op);
  if (!valid)
    return op->emitError() << "'" << name << "' cannot be " << value << " on '"
                           << op->getName() << "'";
  return success();
}
