//===- Settings.cpp - The values that -D gives ----------------------------===//

#include "tilewright/Source/Settings.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace tilewright;

Expected<Settings>
tilewright::parseSettings(ArrayRef<std::string> definitions) {
  Settings settings;
  for (StringRef definition : definitions) {
    auto [name, value] = definition.split('=');
    name = name.trim();
    if (name.empty() || name == schedulePrefix || name == layoutPrefix ||
        !definition.contains('='))
      return createStringError("-D takes NAME=VALUE, not '" + definition + "'");
    // A module's manifest records the settings as JSON.
    if (!json::isUTF8(definition))
      return createStringError("-D " + name + " is not valid UTF-8");
    if (!settings.emplace(name, value.trim()).second)
      return createStringError("-D sets '" + name + "' twice");
  }
  return settings;
}

std::string tilewright::spellChoice(const Settings &settings) {
  SmallVector<std::string> items;
  for (const auto &[name, value] : settings)
    items.push_back(formatv("{0}={1}", name, value));
  return items.empty() ? "the defaults" : join(items, " ");
}

json::Object tilewright::toObject(const Settings &settings) {
  json::Object object;
  for (const auto &[name, value] : settings)
    object[name] = value;
  return object;
}
