//===- Settings.h - The values that -D gives --------------------*- C++ -*-===//

#ifndef TILEWRIGHT_SOURCE_SETTINGS_H
#define TILEWRIGHT_SOURCE_SETTINGS_H

#include "llvm/Support/JSON.h"

#include <map>

namespace tilewright {

/// Values as typed after `-D`, by the name of a parameter, `schedule.KEY` or
/// `layout.TENSOR`.
using Settings = std::map<std::string, std::string>;

inline constexpr llvm::StringLiteral schedulePrefix = "schedule.";
inline constexpr llvm::StringLiteral layoutPrefix = "layout.";

/// Splits each NAME=VALUE. A name may appear once.
llvm::Expected<Settings> parseSettings(llvm::ArrayRef<std::string> definitions);

/// As they would be typed after `-D`, with spaces between; or "the defaults".
std::string spellChoice(const Settings &settings);

llvm::json::Object toObject(const Settings &settings);

} // namespace tilewright

#endif // TILEWRIGHT_SOURCE_SETTINGS_H
