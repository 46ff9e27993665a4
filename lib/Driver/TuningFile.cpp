//===- TuningFile.cpp - Saved results of tuning ---------------------------===//

#include "tilewright/Driver/TuningFile.h"
#include "tilewright/Source/Hazards.h"
#include "tilewright/Source/Text.h"
#include "tilewright/Support/ReplaceFile.h"
#include "tilewright/Target/Target.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SHA256.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

using namespace mlir;
using namespace tilewright;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
namespace fs = llvm::sys::fs;
namespace json = llvm::json;

static constexpr StringLiteral formatName = "tilewright-tuning";
static constexpr int64_t formatVersion = 1;
static constexpr size_t maxFileMiB = 16;

json::Object tilewright::toObject(const Facts &facts) {
  json::Object object;
  for (const auto &[name, known] : facts)
    object[name] = json::Object{{"contiguous_axis", known.contiguousAxis},
                                {"aligned", known.aligned},
                                {"whole_rows", known.wholeRows}};
  return object;
}

bool tilewright::fromJSON(const json::Value &value, TensorFacts &facts,
                          json::Path path) {
  json::ObjectMapper fields(value, path);
  int64_t axis = 0;
  bool isRead = fields && fields.map("contiguous_axis", axis) &&
                fields.map("aligned", facts.aligned) &&
                fields.map("whole_rows", facts.wholeRows);
  facts.contiguousAxis = int(std::clamp<int64_t>(axis, -2, INT_MAX));
  return isRead;
}

namespace {
struct Range {
  int64_t min = 0, max = 0;
};

struct Result {
  std::string kernel, source;
  Settings parameters;
  TunedChoice tuned;

  auto getKey() const {
    return std::tie(kernel, source, parameters, tuned.target, tuned.facts,
                    tuned.sizes);
  }
};

struct Contents {
  /// As it was read, so that nothing is lost when it is written again.
  json::Value root = json::Object{{"format", formatName},
                                  {"version", formatVersion},
                                  {"results", json::Array()}};
  std::vector<Result> results;
};

// These are found by the types of their arguments.
bool fromJSON(const json::Value &value, Range &range, json::Path path) {
  std::vector<int64_t> ends;
  if (!json::fromJSON(value, ends, path))
    return false;
  if (ends.size() != 2 || ends[0] < 0 || ends[0] > ends[1]) {
    path.report("expected the least size, and then the most");
    return false;
  }
  range = {ends[0], ends[1]};
  return true;
}

bool fromJSON(const json::Value &value, Result &result, json::Path path) {
  json::ObjectMapper fields(value, path);
  std::map<std::string, Range> sizes;
  if (!fields || !fields.map("kernel", result.kernel) ||
      !fields.map("source", result.source) ||
      !fields.map("parameters", result.parameters) ||
      !fields.map("target", result.tuned.target) ||
      !fields.map("facts", result.tuned.facts) || !fields.map("sizes", sizes) ||
      !fields.map("choice", result.tuned.choice))
    return false;
  for (const auto &[name, range] : sizes)
    result.tuned.sizes[name] = {range.min, range.max};
  return true;
}
} // namespace

static Expected<Contents> parseContents(StringRef bytes) {
  if (bytes.size() > maxFileMiB << 20)
    return createStringError("tuning results are limited to " +
                             Twine(maxFileMiB) + " MiB");
  Expected<std::string> text = normalizeText(bytes);
  if (!text)
    return text.takeError();
  if (std::optional<Hazard> hazard = findHazard(*text))
    return createStringError(hazard->message);
  Contents contents;
  if (StringRef(*text).trim().empty())
    return contents;
  if (Error error = json::parse(*text).moveInto(contents.root))
    return createStringError("this is not JSON: " + toString(std::move(error)));
  const json::Object *root = contents.root.getAsObject();
  if (!root || root->getString("format") != formatName)
    return createStringError(
        "these are not tuning results: \"format\" is not \"" + formatName +
        "\"");
  if (root->getInteger("version") != formatVersion)
    return createStringError("this version of Tilewright reads tuning results "
                             "only if their \"version\" is " +
                             Twine(formatVersion));
  json::Path::Root where("file");
  if (!json::ObjectMapper(contents.root, where)
           .map("results", contents.results))
    return where.getError();
  return contents;
}

static Expected<std::string> readIfPresent(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (file)
    return (*file)->getBuffer().take_front((maxFileMiB << 20) + 1).str();
  if (file.getError() == std::errc::no_such_file_or_directory)
    return "";
  return createStringError(file.getError().message());
}

/// What a result has to agree with, to be for this source and these settings.
/// An author's lines move whenever anything above them is edited.
static Result identify(const KernelSource &source) {
  std::string text = dropOrigins(source.getText());
  Result result = {
      source.getKernel().getSymName().str(),
      llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(text)),
                  /*LowerCase=*/true),
      source.getParameters(),
      {}};
  for (const auto &[name, value] : source.getSettings())
    if (StringRef(name).starts_with(schedulePrefix))
      result.parameters[name] = value;
  return result;
}

/// Says what in `tuned` the kernel has no place for.
static Error checkFits(const TunedChoice &tuned, const KernelSource &source) {
  tile::KernelOp kernel = source.getKernel();
  if (!Target::find(tuned.target))
    return createStringError("unknown target '" + tuned.target + "'");
  for (const auto &[name, range] : tuned.sizes)
    if (!llvm::is_contained(kernel.getDims().getAsValueRange<StringAttr>(),
                            name))
      return createStringError("the kernel has no dimension '" + name + "'");
  for (const auto &tensor : tuned.facts)
    if (llvm::none_of(kernel.getSignature().getAsRange<tile::ArgumentAttr>(),
                      [&](tile::ArgumentAttr argument) {
                        int axis = tensor.second.contiguousAxis;
                        return argument.getName() == tensor.first &&
                               argument.isTensor() && axis >= -1 &&
                               axis < int(argument.getRank()) &&
                               (axis >= 0 || tensor.second == TensorFacts());
                      }))
      return createStringError("the facts of '" + tensor.first +
                               "' fit none of the kernel's tensors");
  for (const auto &[name, value] : tuned.choice)
    if (!StringRef(name).starts_with(schedulePrefix) &&
        !source.getChoices().count(name))
      return createStringError("'" + name + "' is not a #tile.any_of");
  return Error::success();
}

Expected<std::vector<TunedChoice>>
tilewright::parseTuning(StringRef text, const KernelSource &source) {
  Expected<Contents> contents = parseContents(text);
  if (!contents)
    return contents.takeError();
  Result own = identify(source);
  std::vector<TunedChoice> found;
  bool isStale = false, isCurrent = false;
  for (const Result &result : llvm::reverse(contents->results)) {
    if (result.kernel != own.kernel &&
        (result.source != own.source || source.isOneOfSeveral()))
      continue;
    (result.source == own.source ? isCurrent : isStale) = true;
    if (result.source != own.source || result.parameters != own.parameters ||
        llvm::any_of(result.tuned.choice, [&](const auto &setting) {
          return source.getSettings().count(setting.first);
        }))
      continue;
    if (Error error = checkFits(result.tuned, source))
      return error;
    found.push_back(result.tuned);
  }
  if (isStale && !isCurrent)
    source.getKernel().emitWarning("the tuning results are for another version "
                                   "of this kernel, and are not used");
  return found;
}

Expected<std::vector<TunedChoice>>
tilewright::readTuning(StringRef path, const KernelSource &source) {
  Expected<std::string> text = path.empty() ? "" : readIfPresent(path);
  Expected<std::vector<TunedChoice>> found =
      text ? parseTuning(*text, source) : text.takeError();
  if (!found)
    return createStringError(path + ": " + toString(found.takeError()));
  return found;
}

std::string tilewright::getTuningPath(StringRef kernelPath) {
  if (std::optional<std::string> path =
          llvm::sys::Process::GetEnv("TILEWRIGHT_TUNING"))
    return *path;
  kernelPath.consume_back(".mlir");
  return kernelPath.empty() ? "" : (kernelPath + ".tuning.json").str();
}

static json::Value describe(const Result &result, StringRef device,
                            double microseconds) {
  json::Object sizes;
  for (const auto &[name, range] : result.tuned.sizes)
    sizes[name] = json::Array{range.first, range.second};
  return json::Object{{"kernel", result.kernel},
                      {"source", result.source},
                      {"parameters", toObject(result.parameters)},
                      {"target", result.tuned.target},
                      {"facts", toObject(result.tuned.facts)},
                      {"sizes", std::move(sizes)},
                      {"choice", toObject(result.tuned.choice)},
                      {"device", json::fixUTF8(device)},
                      {"nanoseconds", int64_t(microseconds * 1000)}};
}

static Error update(StringRef path, const Result &result, json::Value entry) {
  // The file is replaced whole, so the lock is on its folder.
  std::string folder = llvm::sys::path::parent_path(path).str();
  int lock = open(folder.empty() ? "." : folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (lock < 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  llvm::scope_exit unlock([&] { close(lock); });
  llvm::sys::RetryAfterSignal(-1, flock, lock, LOCK_EX);

  Expected<std::string> text = readIfPresent(path);
  Expected<Contents> contents = text ? parseContents(*text) : text.takeError();
  if (!contents)
    return contents.takeError();
  json::Array &entries = *contents->root.getAsObject()->getArray("results");
  for (size_t i = entries.size(); i-- > 0;)
    if (contents->results[i].getKey() == result.getKey())
      entries.erase(entries.begin() + i);
  entries.push_back(std::move(entry));
  return llvm::errorCodeToError(
      replaceFile(path, llvm::formatv("{0:2}\n", contents->root).str()));
}

Error tilewright::saveTuning(StringRef path, const KernelSource &source,
                             const TunedChoice &tuned, StringRef device,
                             double microseconds) {
  Result result = identify(source);
  result.tuned = tuned;
  // A link keeps pointing at the file.
  SmallString<128> real;
  if (fs::real_path(path, real))
    real = path;
  if (Error error =
          update(real, result, describe(result, device, microseconds)))
    return createStringError("cannot save to " + path + ": " +
                             toString(std::move(error)));
  return Error::success();
}
