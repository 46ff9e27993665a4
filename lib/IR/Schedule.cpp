//===- Schedule.cpp - How a grid maps to the GPU --------------------------===//

#include "tilewright/IR/Schedule.h"
#include "SizeSyntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace tilewright::tile;

namespace {
struct Setting {
  StringLiteral name;
  int64_t Schedule::*field;
  int64_t max;
};
struct Switch {
  StringLiteral name;
  std::optional<bool> Schedule::*field;
};
} // namespace

static constexpr Setting integerSettings[] = {
    {"stages", &Schedule::stages, 32},
    {"warpgroups", &Schedule::warpgroups, 4},
    {"swizzle", &Schedule::swizzle, 1024},
    {"chunk", &Schedule::chunk, 65536},
    {"split", &Schedule::split, 16},
    {"occupancy", &Schedule::occupancy, 16},
};
static constexpr Switch switches[] = {
    {"pingpong", &Schedule::pingpong},
    {"persistent", &Schedule::persistent},
    {"dynamic", &Schedule::dynamic},
    {"tail", &Schedule::tail},
};
static constexpr StringLiteral clusterName = "cluster";
static constexpr int64_t maxClusterExtent = 16;

static std::optional<int64_t> getInRange(Attribute value, int64_t min,
                                         int64_t max) {
  auto integer = dyn_cast<IntegerAttr>(value);
  if (!integer || isa<BoolAttr>(value))
    return std::nullopt;
  int64_t number = getWrittenNumber(integer);
  return number >= min && number <= max ? std::optional(number) : std::nullopt;
}

/// Returns the first setting that is not valid, if there is one.
static std::optional<NamedAttribute> read(DictionaryAttr settings,
                                          Schedule &schedule) {
  if (!settings)
    return std::nullopt;
  for (NamedAttribute entry : settings) {
    if (auto list = dyn_cast<ArrayAttr>(entry.getValue());
        list && entry.getName() == clusterName) {
      for (Attribute value : list) {
        std::optional<int64_t> extent = getInRange(value, 1, maxClusterExtent);
        if (!extent)
          return entry;
        schedule.cluster.push_back(*extent);
      }
      continue;
    }
    const Switch *flag = llvm::find_if(
        switches, [&](Switch s) { return s.name == entry.getName(); });
    if (auto value = dyn_cast<BoolAttr>(entry.getValue());
        value && flag != std::end(switches)) {
      schedule.*flag->field = value.getValue();
      continue;
    }
    const Setting *setting = llvm::find_if(
        integerSettings, [&](Setting s) { return s.name == entry.getName(); });
    if (setting == std::end(integerSettings))
      return entry;
    std::optional<int64_t> value =
        getInRange(entry.getValue(), 0, setting->max);
    if (!value)
      return entry;
    schedule.*setting->field = *value;
  }
  return std::nullopt;
}

LogicalResult Schedule::verify(DictionaryAttr settings, unsigned gridRank,
                               function_ref<InFlightDiagnostic()> emitError) {
  Schedule schedule;
  std::optional<NamedAttribute> bad = read(settings, schedule);
  if (bad ? bad->getName() == clusterName
          : !schedule.cluster.empty() && schedule.cluster.size() != gridRank)
    return emitError() << "schedule setting 'cluster' must list a number from "
                       << "1 to " << maxClusterExtent << " for each of the "
                       << "grid's " << gridRank << " axes, but is "
                       << settings.get(clusterName);
  if (!bad)
    return success();
  for (Setting setting : integerSettings)
    if (setting.name == bad->getName())
      return emitError() << "schedule setting '" << setting.name
                         << "' must be a number from 1 to " << setting.max
                         << ", or 0 to leave it open, but is "
                         << bad->getValue();
  for (Switch flag : switches)
    if (flag.name == bad->getName())
      return emitError() << "schedule setting '" << flag.name
                         << "' must be true or false, but is "
                         << bad->getValue();
  InFlightDiagnostic error = emitError();
  error << "unknown schedule setting '" << bad->getName().getValue()
        << "'; the settings are " << clusterName;
  for (Setting setting : integerSettings)
    error << ", " << setting.name;
  for (Switch flag : switches)
    error << ", " << flag.name;
  return error;
}

Schedule Schedule::of(DictionaryAttr settings) {
  Schedule schedule;
  read(settings, schedule);
  return schedule;
}

DictionaryAttr Schedule::toAttribute(MLIRContext *context) const {
  Builder builder(context);
  NamedAttrList settings;
  for (Setting setting : integerSettings)
    if (this->*setting.field)
      settings.set(setting.name,
                   builder.getI64IntegerAttr(this->*setting.field));
  for (Switch flag : switches)
    if (std::optional<bool> value = this->*flag.field)
      settings.set(flag.name, builder.getBoolAttr(*value));
  if (!cluster.empty())
    settings.set(clusterName, builder.getI64ArrayAttr(cluster));
  return settings.getDictionary(context);
}

int64_t Schedule::getClusterSize() const {
  return llvm::product_of(cluster) * std::max<int64_t>(split, 1);
}
