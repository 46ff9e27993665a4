//===- Assemble.cpp - Run ptxas, and read what it reports -----------------===//

#include "tilewright/Support/ReplaceFile.h"
#include "tilewright/Target/Ptx.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace tilewright;
namespace sys = llvm::sys;

llvm::ErrorOr<std::string> tilewright::findPtxas() {
  llvm::ErrorOr<std::string> path = sys::findProgramByName("ptxas");
  std::optional<std::string> home = sys::Process::GetEnv("CUDA_HOME");
  if (path || !home)
    return path;
  return sys::findProgramByName("ptxas", {*home + "/bin"});
}

static std::string readFile(const Twine &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

static void readReport(StringRef report, Assembly &assembly) {
  for (StringRef line : llvm::split(report, '\n')) {
    line = line.trim();
    if (line.contains("(C75") || (line.contains("bytes stack frame") &&
                                  !line.starts_with("0 bytes stack frame")))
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

FailureOr<Assembly>
tilewright::assemble(StringRef ptx, const Target &target,
                     function_ref<Location(StringRef)> blame) {
  Location location = blame("");
  Assembly assembly;
  llvm::ErrorOr<std::string> ptxas = findPtxas();
  if (!ptxas)
    return assembly;

  SmallString<128> folder;
  if (std::error_code error =
          sys::fs::createUniqueDirectory("tilewright", folder))
    return emitError(location)
           << "cannot make a temporary folder for ptxas: " << error.message();
  llvm::scope_exit cleanUp(
      [&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string input = (folder + "/kernel.ptx").str();
  std::string output = (folder + "/kernel.cubin").str();
  std::string log = (folder + "/log").str();
  if (std::error_code error = replaceFile(input, ptx))
    return emitError(location)
           << "cannot write the input of ptxas: " << error.message();

  std::string why;
  int status = sys::ExecuteAndWait(
      *ptxas, {*ptxas, "-v", "-arch", target.name, input, "-o", output},
      std::nullopt, {StringRef(""), StringRef(log), StringRef(log)}, 0, 0,
      &why);
  assembly.cubin = readFile(output);
  if (status != 0 || assembly.cubin.empty()) {
    StringRef before;
    std::string report = quoteLines(readFile(log), input, ptx, before);
    return emitError(blame(before)) << *ptxas << " failed: " << why << report;
  }
  readReport(readFile(log), assembly);
  return assembly;
}
