//===- MmaRegisters.cpp - Whether one wgmma fits a thread -----------------===//

#include "MmaRegisters.h"

#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;

/// What ptxas counts beside an instruction's sums: always, and for a left
/// operand in registers.
static constexpr int64_t reservedRegisters = 26, operandRegisters = 4;

LogicalResult tilewright::checkMmaRegisters(Operation *dot,
                                            RankedTensorType type,
                                            const tile::Schedule &schedule,
                                            bool hasProducer,
                                            bool leftInRegisters) {
  const Target &target = Target::of(dot);
  if (!target.hasWgmma)
    return success();
  bool isSwapped = Layout::isSwapped(type.getDimSize(0));
  auto countNeed = [&](int64_t columns) {
    return Target::getMmaWidth(columns, type.getElementType().isInteger()) / 2 +
           reservedRegisters + (leftInRegisters ? operandRegisters : 0);
  };
  int64_t columns = type.getDimSize(!isSwapped);
  int64_t groups = (schedule.warpgroups * schedule.getTeams() + hasProducer) *
                   std::max<int64_t>(schedule.occupancy, 1);
  int64_t room = target.getRegistersAtLaunch(groups * warpsPerGroup * warpSize);
  if (countNeed(columns) <= room)
    return success();

  StringRef lines = isSwapped ? "rows" : "columns";
  InFlightDiagnostic error = dot->emitError();
  error << "the tile does not fit: one wgmma for its " << columns << " "
        << lines << " needs " << countNeed(columns) << " registers in each "
        << "thread at launch, and with " << groups << " warpgroups on an SM, "
        << target.name << " has room for " << room;
  columns = std::min(columns, Target::mmaColumns);
  while (columns > 0 && countNeed(columns) > room)
    columns -= 8;
  error.attachNote() << "up to " << columns << " " << lines << " would fit; "
                     << "for more, lower 'warpgroups'"
                     << (schedule.occupancy > 1 ? " or 'occupancy'" : "");
  return error;
}
