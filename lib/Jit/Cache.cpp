//===- Cache.cpp - Compiled modules on disk -------------------------------===//
//
// Processes share the folder. An entry appears whole or not at all, and one
// that is damaged counts as absent.
//
//===----------------------------------------------------------------------===//

#include "Cache.h"
#include "tilewright/Support/ReplaceFile.h"
#include "tilewright/Target/Ptx.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SHA256.h"

#include <link.h>
#include <utime.h>

using namespace mlir;
using namespace tilewright;
using namespace tilewright::jit;
namespace fs = llvm::sys::fs;

static constexpr uint64_t mostBytes = uint64_t(1) << 30;

// NOLINTNEXTLINE(*-reserved-identifier,*-identifier-naming): the linker's name.
extern "C" const ElfW(Ehdr) __ehdr_start;

/// The ELF notes of the library that holds the compiler. Among them is its
/// build ID, a hash of all its code.
static std::string identifyCompiler() {
  const auto *base = reinterpret_cast<const char *>(&__ehdr_start);
  std::string notes;
  for (const ElfW(Phdr) &segment : ArrayRef(
           reinterpret_cast<const ElfW(Phdr) *>(base + __ehdr_start.e_phoff),
           __ehdr_start.e_phnum))
    if (segment.p_type == PT_NOTE)
      notes.append(base + segment.p_vaddr, segment.p_memsz);
  return llvm::toHex(notes);
}

static std::string identifyPtxas() {
  llvm::ErrorOr<std::string> path = findPtxas();
  fs::file_status status;
  if (!path || fs::status(*path, status))
    return path ? *path : "";
  return formatv("{0} {1}", status.getSize(),
                 status.getLastModificationTime().time_since_epoch().count());
}

static std::string hashInputs(const KernelSource &source,
                              const CompileOptions &options) {
  llvm::SHA256 hash;
  auto add = [&](const std::string &part) {
    hash.update(std::to_string(part.size()) + ":" + part);
  };
  auto addFacts = [&](const Facts &facts) {
    for (const auto &[name, known] : facts)
      add(formatv("{0}:{1},{2},{3}", name, known.contiguousAxis, known.aligned,
                  known.wholeRows));
  };
  auto addSizes = [&](const SizeRanges &sizes) {
    for (const auto &[name, range] : sizes)
      add(formatv("{0}:{1}-{2}", name, range.first, range.second));
  };
  for (const std::string &part :
       {identifyCompiler(), identifyPtxas(), options.target,
        std::to_string(options.variants), source.getText().str(),
        source.getKernel().getSymName().str()})
    add(part);
  for (const auto &[name, value] : source.getSettings())
    add(formatv("{0}={1}", name, value));
  addSizes(options.sizes);
  addFacts(options.facts.value_or(Facts()));
  for (const TunedChoice &tuned : options.tuned) {
    add(tuned.target + " " + spellChoice(tuned.choice));
    addFacts(tuned.facts);
    addSizes(tuned.sizes);
  }
  return llvm::toHex(hash.final(), /*LowerCase=*/true);
}

/// Whether `path` ends in -HASH.twm, or in the name of a draft of such a file.
static bool isOurs(StringRef path) {
  auto consumeHex = [&](StringRef before, size_t digits) {
    StringRef rest = path.drop_back(std::min(digits, path.size()));
    bool isThere = rest.consume_back(before) &&
                   llvm::all_of(path.take_back(digits), llvm::isHexDigit);
    path = isThere ? rest : path;
    return isThere;
  };
  consumeHex(".", 12);
  return path.consume_back(".twm") && consumeHex("-", 64);
}

/// Removes the entries that have gone unused the longest, and what killed
/// processes left of them. The folder may hold other files too.
static void prune(StringRef folder) {
  std::vector<std::tuple<llvm::sys::TimePoint<>, uint64_t, std::string>> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error))
    if (auto status = file->status(); status && isOurs(file->path()))
      files.emplace_back(status->getLastModificationTime(), status->getSize(),
                         file->path());
  llvm::sort(files, std::greater<>());
  uint64_t total = 0;
  for (const auto &[time, bytes, path] : files)
    if ((total += bytes) > mostBytes)
      std::ignore = fs::remove(path);
}

CacheEntry::CacheEntry(const std::string &folder, const KernelSource &source,
                       const CompileOptions &options,
                       std::optional<size_t> part)
    : folder(options.dims ? "" : folder),
      path(formatv("{0}/{1}{2}-{3}.twm", folder,
                   source.getKernel().getSymName().take_front(64),
                   part ? "." + std::to_string(*part) : "",
                   hashInputs(source, options))),
      isPart(part) {}

bool CacheEntry::exists() const { return !folder.empty() && fs::exists(path); }

Expected<Module>
CacheEntry::recall(function_ref<Expected<std::string>()> compile,
                   std::string &warnings) const {
  if (folder.empty())
    return Module::open(path, TAKE(compile()));
  if (auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                              /*RequiresNullTerminator=*/false,
                                              /*IsVolatile=*/true))
    if (auto cached =
            expectedToOptional(Module::open(path, (*file)->getBuffer()))) {
      // An entry's time is that of its last use.
      utime(path.c_str(), nullptr);
      return std::move(*cached);
    }
  std::string bytes = TAKE(compile());
  std::error_code error = fs::create_directories(folder);
  if (error || (error = replaceFile(path, bytes)))
    warnings += formatv("cannot write to the cache in {0}: {1}\n", folder,
                        error.message());
  if (!isPart)
    prune(folder);
  return Module::open(path, bytes);
}
