//===- Settings.cpp - Fuzz -D, and the edits that it makes to a file ------===//
// An input is a NAME=VALUE on each line, an empty line, and a file's aliases.

#include "source.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace tilewright;

static constexpr StringLiteral kernel = R"(
tile.kernel @k(%x: f32[M, N], %v: f32[N], %by: f32) {
  tile.grid (%m, %n) to (%M, %N) step (4, 8) {}
})";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto [lines, aliases] = toStringRef(ArrayRef(data, size)).split("\n\n");
  std::vector<std::string> definitions;
  for (StringRef line : split(lines, '\n'))
    definitions.push_back(line.str());
  Expected<Settings> settings = parseSettings(definitions);
  if (!settings) {
    REQUIRE(!toString(settings.takeError()).empty());
    return 0;
  }
  if (readSource((aliases + kernel).str(), *settings))
    note_accepted();
  return 0;
}
