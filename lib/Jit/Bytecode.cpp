//===- Bytecode.cpp - A kernel file that is MLIR's bytecode ---------------===//
//
// MLIR's reader trusts its input: one wrong byte can crash it, or have it ask
// for any amount of memory. So it runs in another process, and the text that it
// gives is screened as any other is.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Jit/Bytecode.h"
#include "tilewright/Support/Folders.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>
#include <sys/resource.h>

using namespace mlir;
using namespace tilewright;
namespace sys = llvm::sys;

static constexpr rlim_t mostSeconds = 20, mostMemory = 1 << 30,
                        mostOutput = 64 << 20;

/// It stands in the same place beside this library in every kind of tree.
static std::string findReader() {
  Dl_info library = {};
  SmallString<128> path;
  if (dladdr(reinterpret_cast<void *>(&findReader), &library))
    std::ignore = sys::fs::real_path(library.dli_fname, path);
  sys::path::remove_filename(path);
  sys::path::append(path, TILEWRIGHT_LIB_TO_BIN, "tilewright-opt");
  return path.str().str();
}

static void limit(pid_t process) {
  for (auto [resource, most] : {std::pair(RLIMIT_CPU, mostSeconds),
                                {RLIMIT_DATA, mostMemory},
                                {RLIMIT_FSIZE, mostOutput},
                                {RLIMIT_CORE, 0}}) {
    rlimit both = {most, most};
    prlimit(process, resource, &both, nullptr);
  }
}

Expected<std::string> jit::decodeBytecode(StringRef name, StringRef bytes) {
  if (!isBytecode(llvm::MemoryBufferRef(bytes, name)))
    return bytes.str();
  auto cannot = [&](const Twine &why) {
    return fail("cannot read the bytecode in " + name + ": " + why, badKernel);
  };
  ScratchFolder folder;
  if (std::error_code error = folder.create("in", bytes))
    return cannot("no temporary file: " + error.message());
  std::string input = folder.getPath("in"), output = folder.getPath("out"),
              log = folder.getPath("log");

  std::string reader = findReader(), why;
  sys::ProcessInfo process = sys::ExecuteNoWait(
      reader,
      {reader, "--mlir-print-debuginfo", "--mlir-disable-threading",
       "--disable-symbolication"},
      std::nullopt, {StringRef(input), StringRef(output), StringRef(log)}, 0,
      &why);
  if (process.Pid == sys::ProcessInfo::InvalidPid)
    return cannot("it needs " + reader + ": " + why);
  limit(process.Pid);
  if (sys::Wait(process, std::nullopt).ReturnCode == 0)
    return folder.read("out");
  std::string report = folder.read("log");
  StringRef said = StringRef(report).split("error: ").second.split('\n').first;
  return cannot((said.empty() ? "it is damaged" : said.take_front(400)) +
                "; write it again with tilewright-opt --emit-bytecode");
}
