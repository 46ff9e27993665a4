//===- MmaRegisters.cpp - Whether one wgmma fits a thread -----------------===//

#include "MmaRegisters.h"

#include "tilewright/Target/Target.h"

using namespace mlir;
using namespace tilewright;

/// What ptxas counts beside an instruction's sums: always, and for a left
/// operand in registers.
static constexpr int64_t reservedRegisters = 26, operandRegisters = 4;

static int64_t countNeed(RankedTensorType type, int64_t columns,
                         bool leftInRegisters) {
  return Target::getMmaWidth(columns, type.getElementType().isInteger()) / 2 +
         reservedRegisters + (leftInRegisters ? operandRegisters : 0);
}

static int64_t countGroups(const tile::Schedule &schedule, bool hasProducer) {
  return (schedule.warpgroups * schedule.getTeams() + hasProducer) *
         std::max<int64_t>(schedule.occupancy, 1);
}

bool tilewright::hasRoomForLeftOperand(tile::DotOp dot,
                                       const tile::Schedule &schedule) {
  return countNeed(dot.getType(), dot.getType().getDimSize(1), true) <=
         Target::of(dot).getRegistersAtLaunch(countGroups(schedule, true) *
                                              threadsPerGroup);
}

LogicalResult tilewright::checkMmaRegisters(Operation *dot,
                                            RankedTensorType type,
                                            const tile::Schedule &schedule,
                                            bool hasProducer,
                                            bool leftInRegisters) {
  const Target &target = Target::of(dot);
  bool isSwapped = Layout::isSwapped(type.getDimSize(0));
  int64_t columns = type.getDimSize(!isSwapped);
  int64_t groups = countGroups(schedule, hasProducer);
  int64_t room = target.getRegistersAtLaunch(groups * threadsPerGroup);
  if (!target.hasWgmma || countNeed(type, columns, leftInRegisters) <= room)
    return success();

  StringRef lines = isSwapped ? "rows" : "columns";
  InFlightDiagnostic error = dot->emitError();
  error << "the tile does not fit: one wgmma for its " << columns << " "
        << lines << " needs " << countNeed(type, columns, leftInRegisters)
        << " registers in each "
        << "thread at launch, and with " << groups << " warpgroups on an SM, "
        << target.name << " has room for " << room;
  columns = std::min(columns, Target::mmaColumns);
  while (columns > 0 && countNeed(type, columns, leftInRegisters) > room)
    columns -= 8;
  error.attachNote() << "up to " << columns << " " << lines << " would fit; "
                     << "for more, lower 'warpgroups'"
                     << (schedule.occupancy > 1 ? " or 'occupancy'" : "");
  return error;
}
