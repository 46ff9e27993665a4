//===- Assemble.cpp - Run ptxas, and read what it reports -----------------===//

#include "tilewright/Support/Folders.h"
#include "tilewright/Target/Ptx.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace tilewright;
namespace sys = llvm::sys;

/// ptxas spills first what is used least, such as a tile's offsets across its
/// main loop.
static constexpr int64_t harmlessStackBytes = 64;

static void readReport(StringRef report, Assembly &assembly) {
  for (StringRef line : llvm::split(report, '\n')) {
    line = line.trim();
    int64_t stack = 0;
    if (auto [bytes, rest] = line.split(" bytes stack frame"); !rest.empty())
      (void)bytes.getAsInteger(10, stack);
    if (line.contains("(C75") || stack > harmlessStackBytes)
      assembly.complaints.push_back(line.str());
    if (StringRef count = line.split("Used ").second; !count.empty())
      (void)count.consumeInteger(10, assembly.registers);
  }
}

/// Replaces each reference to a line of `file`, which will be gone, by its
/// text. Sets `before` to the PTX up to the first such line.
static std::string quoteLines(StringRef report, StringRef file, StringRef ptx,
                              StringRef &before) {
  auto lines = llvm::to_vector(llvm::split(ptx, '\n'));
  std::string quoted;
  for (StringRef line : llvm::split(report.trim(), '\n')) {
    StringRef rest = line.split((file + ", line ").str()).second;
    size_t number = 0;
    if (rest.consumeInteger(10, number) || number - 1 >= lines.size()) {
      quoted += ("\n  " + line).str();
      continue;
    }
    StringRef refused = lines[number - 1];
    quoted += ("\n  " + refused.trim() + "\n    " + rest.ltrim("; ")).str();
    if (before.empty())
      before = ptx.take_front(refused.end() - ptx.begin());
  }
  return quoted;
}

/// Whether ptxas knows no such PTX version or target. The driver still may.
static bool isTooOld(StringRef report) {
  return report.contains("Unsupported .version") ||
         report.contains("is not defined for option 'gpu-name'");
}

/// Whether ptxas ended by itself, over the code. It gives this status for every
/// error, those of the system included.
static bool isRefusal(int status, StringRef report) {
  return status == 255 && !report.contains("Memory allocation failure") &&
         !report.contains("could not be opened");
}

Verdict tilewright::assemble(StringRef ptx, const Target &target,
                             function_ref<Location(StringRef)> blame,
                             Assembly &assembly) {
  llvm::ErrorOr<std::string> ptxas = findPtxas();
  if (!ptxas)
    return Verdict::Accepted;
  auto giveUp = [&](const Twine &why) {
    emitError(UnknownLoc::get(blame("").getContext()), why);
    return Verdict::Aborted;
  };
  if (!sys::fs::can_execute(*ptxas))
    return giveUp("TILEWRIGHT_PTXAS names '" + *ptxas +
                  "', which is not a program; give the path of a ptxas, or "
                  "leave it empty to use none");

  ScratchFolder folder;
  if (std::error_code error = folder.create("kernel.ptx", ptx))
    return giveUp("cannot write the input of ptxas to a temporary folder: " +
                  error.message());
  std::string input = folder.getPath("kernel.ptx"),
              output = folder.getPath("kernel.cubin"),
              log = folder.getPath("log");

  std::string why;
  int status = sys::ExecuteAndWait(
      *ptxas, {*ptxas, "-v", "-arch", target.name, input, "-o", output},
      std::nullopt, {StringRef(""), StringRef(log), StringRef(log)}, 0, 0,
      &why);
  std::string report = folder.read("log"), cubin = folder.read("kernel.cubin");
  if (status == 0 && !cubin.empty()) {
    assembly.cubin = std::move(cubin);
    readReport(report, assembly);
    return Verdict::Accepted;
  }
  // Some old ones crash once they have said so.
  if (isTooOld(report))
    return Verdict::Accepted;
  StringRef before;
  std::string quoted =
      report.empty() ? "" : quoteLines(report, input, ptx, before);
  if (isRefusal(status, report)) {
    emitError(blame(before)) << *ptxas << " failed: " << quoted;
    return Verdict::Refused;
  }
  if (why.empty())
    why = status ? "exit status " + std::to_string(status) : "no output";
  return giveUp(*ptxas + " did not finish (" + why +
                "); TILEWRIGHT_PTXAS can name another, or none if it is empty" +
                quoted);
}
