//===- FindPtxas.cpp - Look for ptxas where users have one ----------------===//

#include "tilewright/Target/Ptx.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

#include <atomic>
#include <dlfcn.h>

using namespace mlir;
using namespace tilewright;
namespace sys = llvm::sys;

namespace {
/// A list is never freed, so that readers need no lock, which a fork could
/// leave held. Each keeps the one that it replaced within reach.
struct Folders {
  std::vector<std::string> paths;
  const Folders *replaced;
};
} // namespace

static std::atomic<const Folders *> packageFolders = nullptr;

void tilewright::setPackageFolders(ArrayRef<std::string> folders) {
  const Folders *last = packageFolders;
  if (!last || folders != ArrayRef(last->paths))
    packageFolders = new Folders{folders.vec(), last};
}

static std::vector<std::string> listPackageFolders() {
  std::vector<std::string> folders;
  // A wheel puts this code in site-packages/tilewright/lib.
  Dl_info library;
  SmallString<128> path;
  if (dladdr(static_cast<void *>(&packageFolders), &library) &&
      !sys::fs::real_path(library.dli_fname, path)) {
    StringRef package = sys::path::parent_path(sys::path::parent_path(path));
    if (sys::fs::exists(package + "/__init__.py"))
      folders.push_back(sys::path::parent_path(package).str());
  }
  if (const Folders *given = packageFolders)
    llvm::append_range(folders, given->paths);
  return folders;
}

/// Where to look after PATH, in order.
static std::vector<std::string> listOtherFolders() {
  std::vector<std::string> folders;
  auto add = [&](const std::string &root, StringRef inside) {
    if (!root.empty())
      folders.push_back((root + inside).str());
  };
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH"})
    add(sys::Process::GetEnv(variable).value_or(""), "/bin");
  add("/usr/local/cuda", "/bin");
  std::vector<std::string> packages = listPackageFolders();
  for (StringRef inside : {"/nvidia/cu13/bin", "/nvidia/cuda_nvcc/bin",
                           "/triton/backends/nvidia/bin"})
    for (const std::string &folder : packages)
      add(folder, inside);
  return folders;
}

llvm::ErrorOr<std::string> tilewright::findPtxas() {
  if (std::optional<std::string> named =
          sys::Process::GetEnv("TILEWRIGHT_PTXAS")) {
    if (named->empty())
      return std::make_error_code(std::errc::no_such_file_or_directory);
    llvm::ErrorOr<std::string> path = sys::findProgramByName(*named);
    return path ? *path : *named;
  }
  if (llvm::ErrorOr<std::string> path = sys::findProgramByName("ptxas"))
    return path;
  std::vector<std::string> folders = listOtherFolders();
  return sys::findProgramByName("ptxas",
                                llvm::to_vector_of<StringRef>(folders));
}
