//===- Origins.cpp - The lines that a generated file came from ------------===//

#include "tilewright/Source/Origins.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace tilewright;

/// Calls nest 64 deep, and each could stand under a stack as long as the file.
static constexpr size_t maxFrames = 64;

/// A file's name may hold colons too, so the first `:DIGITS: ` ends it.
static std::optional<Origin> parseComment(StringRef line) {
  line = line.trim();
  if (!line.consume_front("//> "))
    return std::nullopt;
  for (size_t colon = 0; (colon = line.find(':', colon + 1)) < line.size();) {
    StringRef digits = line.substr(colon + 1).take_while(llvm::isDigit);
    StringRef place = line.take_front(colon + 1 + digits.size());
    StringRef rest = line.drop_front(place.size());
    if (!digits.empty() && (rest == ":" || rest.starts_with(": ")))
      return Origin{place, rest.drop_front().ltrim()};
  }
  return std::nullopt;
}

Origins::Origins(StringRef fileName, StringRef text) : fileName(fileName) {
  unsigned number = 0, first = 1;
  for (StringRef line : llvm::split(text, '\n')) {
    ++number;
    if (std::optional<Origin> origin = parseComment(line))
      stacks[first].push_back(*origin);
    else
      first = number + 1;
  }
}

ArrayRef<Origin> Origins::find(Location location) const {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place || place.getFilename() != fileName)
    return {};
  auto next = stacks.upper_bound(place.getLine());
  return next == stacks.begin() ? ArrayRef<Origin>() : std::prev(next)->second;
}

std::string tilewright::dropOrigins(StringRef text) {
  SmallVector<StringRef> lines(llvm::split(text, '\n'));
  llvm::erase_if(lines, parseComment);
  return llvm::join(lines, "\n");
}

/// The place of an op, and then those of the calls that it was inlined at.
static SmallVector<Location> listCalls(Location location) {
  SmallVector<Location> calls = {location};
  while (auto call = calls.back()->findInstanceOf<CallSiteLoc>())
    calls.push_back(call.getCaller());
  return calls;
}

DiagnosticPrinter::DiagnosticPrinter(llvm::SourceMgr &buffers,
                                     MLIRContext *context, raw_ostream &out,
                                     const Origins &origins)
    : SourceMgrDiagnosticHandler(buffers, context, out), origins(origins) {
  setHandler([this](Diagnostic &diagnostic) { print(diagnostic); });
}

void DiagnosticPrinter::printAt(const Origin &origin, StringRef message,
                                DiagnosticSeverity severity, bool quote) {
  using llvm::SourceMgr;
  SourceMgr::DiagKind kind =
      severity == DiagnosticSeverity::Error     ? SourceMgr::DK_Error
      : severity == DiagnosticSeverity::Warning ? SourceMgr::DK_Warning
                                                : SourceMgr::DK_Note;
  llvm::SMDiagnostic(origin.place, kind, message).print(nullptr, os);
  if (quote && !origin.text.empty())
    os << "    " << origin.text << "\n";
}

void DiagnosticPrinter::printWithCallers(Diagnostic &diagnostic) {
  std::string message = diagnostic.str();
  DiagnosticSeverity severity = diagnostic.getSeverity();
  size_t frames = 0;
  for (Location call : listCalls(diagnostic.getLocation())) {
    ArrayRef<Origin> stack = origins.find(call);
    // A line with no origin stands for itself.
    for (size_t i :
         llvm::reverse(llvm::seq(std::max<size_t>(stack.size(), 1)))) {
      if (++frames > maxFrames)
        return;
      if (stack.empty())
        emitDiagnostic(call, message, severity);
      else
        printAt(stack[i], message, severity);
      message = "called from here";
      severity = DiagnosticSeverity::Note;
    }
  }
}

void DiagnosticPrinter::print(Diagnostic &diagnostic) {
  auto hasOrigin = [&](Diagnostic &part) {
    return llvm::any_of(listCalls(part.getLocation()), [&](Location call) {
      return !origins.find(call).empty();
    });
  };
  if (!hasOrigin(diagnostic) && llvm::none_of(diagnostic.getNotes(), hasOrigin))
    return emitDiagnostic(diagnostic);

  printWithCallers(diagnostic);
  Location last = diagnostic.getLocation();
  for (Diagnostic &note : diagnostic.getNotes()) {
    ArrayRef<Origin> stack = origins.find(note.getLocation());
    if (note.getLocation() == last && !stack.empty())
      printAt(stack.back(), note.str(), note.getSeverity(), /*quote=*/false);
    else
      printWithCallers(note);
    last = note.getLocation();
  }
  if (!origins.find(diagnostic.getLocation()).empty())
    emitDiagnostic(diagnostic.getLocation(), "in this generated line",
                   DiagnosticSeverity::Note);
}
