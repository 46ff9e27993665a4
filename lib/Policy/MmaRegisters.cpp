//===- MmaRegisters.cpp - Whether one wgmma fits a thread -----------------===//

#include "tilewright/Policy/RegisterBudget.h"

using namespace mlir;
using namespace tilewright;

/// What ptxas counts beside an instruction's sums: always, and for a left
/// operand in registers.
static constexpr int64_t reservedRegisters = 26, operandRegisters = 4;

static int64_t countNeed(int64_t columns, bool isInteger,
                         bool leftInRegisters) {
  return Target::getMmaWidth(columns, isInteger) / 2 + reservedRegisters +
         (leftInRegisters ? operandRegisters : 0);
}

static int64_t countGroups(const tile::Schedule &schedule, bool hasProducer) {
  return (schedule.warpgroups * schedule.getTeams() + hasProducer) *
         std::max<int64_t>(schedule.occupancy, 1);
}

bool policy::fitsAtLaunch(int64_t columns, const tile::Schedule &schedule,
                          const Target &target) {
  return !target.hasWgmma ||
         countNeed(columns, /*isInteger=*/false, /*leftInRegisters=*/true) <=
             target.getRegistersAtLaunch(countGroups(schedule, true) *
                                         threadsPerGroup);
}

LogicalResult policy::checkMmaRegisters(Operation *dot,
                                        const Division &division,
                                        const tile::Schedule &schedule,
                                        bool hasProducer,
                                        bool leftInRegisters) {
  const Target &target = Target::of(dot);
  bool isInteger =
      getElementTypeOrSelf(cta::getSettledType(dot->getResult(0).getType()))
          .isInteger();
  int64_t columns = division.getColumns();
  int64_t groups = countGroups(schedule, hasProducer);
  int64_t room = target.getRegistersAtLaunch(groups * threadsPerGroup);
  if (!target.hasWgmma ||
      countNeed(columns, isInteger, leftInRegisters) <= room)
    return success();

  StringRef lines = division.isSwapped ? "rows" : "columns";
  InFlightDiagnostic error = dot->emitError();
  error << "the tile does not fit: one wgmma for its " << columns << " "
        << lines << " needs " << countNeed(columns, isInteger, leftInRegisters)
        << " registers in each "
        << "thread at launch, and with " << groups << " warpgroups on an SM, "
        << target.name << " has room for " << room;
  columns = std::min(columns, Target::mmaColumns);
  while (columns > 0 && countNeed(columns, isInteger, leftInRegisters) > room)
    columns -= 8;
  error.attachNote() << "up to " << columns << " " << lines << " would fit; "
                     << "for more, lower 'warpgroups'"
                     << (schedule.occupancy > 1 ? " or 'occupancy'" : "");
  return error;
}
