//===- Overrides.cpp - Settings that change the parsed kernel -------------===//
//
// `-D schedule.KEY` and `-D layout.NAME` name no alias, so they edit the IR.
//
//===----------------------------------------------------------------------===//

#include "Parameters.h"
#include "tilewright/Source/KernelSource.h"

using namespace mlir;
using namespace tilewright;
using llvm::createStringError;

LogicalResult KernelSource::applySchedule() {
  for (const auto &[name, value] : settings) {
    StringRef key = name;
    if (!key.consume_front(schedulePrefix))
      continue;
    tile::GridOp grid;
    kernel.walk([&](tile::GridOp each) { grid = each; });
    if (!grid)
      return kernel.emitError()
             << "-D " << name << " needs a tile.grid, and this kernel has none";
    NamedAttrList schedule(grid.getScheduleAttr());
    schedule.set(key, parseScheduleValue(value, context.get()));
    grid.setScheduleAttr(schedule.getDictionary(context.get()));
  }
  return success();
}

static llvm::Error setLayout(tile::KernelOp kernel, StringRef name,
                             StringRef order) {
  auto signature = llvm::to_vector(kernel.getSignature().getValue());
  SmallVector<StringRef> matrices;
  for (Attribute &entry : signature) {
    auto argument = cast<tile::ArgumentAttr>(entry);
    if (argument.getRank() >= 2)
      matrices.push_back(argument.getName());
    if (argument.getName() != name)
      continue;
    if (argument.getRank() < 2)
      return createStringError(
          "'" + name + "' is a " + (argument.isTensor() ? "vector" : "scalar") +
          ", and only a tensor with two or more axes has a layout");
    if (order != "row_major" && order != "column_major")
      return createStringError("a layout is row_major or column_major, not '" +
                               order + "'");
    entry = tile::ArgumentAttr::get(
        kernel.getContext(), argument.getName(), argument.getElementType(),
        argument.getShape(), argument.getOut(), order == "column_major");
    kernel.setSignatureAttr(ArrayAttr::get(kernel.getContext(), signature));
    return llvm::Error::success();
  }
  return createStringError(
      "the kernel has no argument '" + name + "'; " +
      (matrices.empty()
           ? "none of its arguments has a layout"
           : "those with a layout are " + llvm::join(matrices, ", ")));
}

LogicalResult KernelSource::applyLayouts() {
  for (const auto &[name, value] : settings) {
    StringRef tensor = name;
    if (!tensor.consume_front(layoutPrefix))
      continue;
    if (hasRoles)
      return fail("-D " + name + " cannot change cta code");
    if (llvm::Error error = setLayout(kernel, tensor, value))
      return emitError(kernel.getLoc())
             << "-D " << name << ": " << toString(std::move(error));
  }
  return success();
}
