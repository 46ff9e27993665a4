//===- Files.cpp - Read inputs, and write outputs all or none -------------===//

#include "Files.h"
#include "tilewright/Support/ReplaceFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"

using namespace tilewright;
using namespace tilewright::cli;
namespace fs = llvm::sys::fs;

Expected<std::unique_ptr<llvm::MemoryBuffer>> cli::readFile(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return fail(path + ": " + buffer.getError().message());
  return std::move(*buffer);
}

static Error cannotWrite(StringRef path, const Twine &cause) {
  return fail("cannot write " + path + ": " + cause);
}

Error cli::checkOutputs(ArrayRef<Output> outputs,
                        ArrayRef<std::string> inputs) {
  for (const Output &output : outputs) {
    if (fs::is_directory(output.path))
      return cannotWrite(output.path, "it is a directory");
    for (const std::string &input : inputs)
      if (fs::equivalent(output.path, input))
        return fail("writing " + output.path + " would overwrite the input " +
                    input + "; choose another place for the output");
  }
  return Error::success();
}

Error cli::writeOutputs(ArrayRef<Output> outputs) {
  std::vector<std::pair<std::string, std::string>> drafts;
  llvm::scope_exit discard([&] {
    for (const auto &[draft, path] : drafts) {
      std::ignore = fs::remove(draft);
      llvm::sys::DontRemoveFileOnSignal(draft);
    }
  });
  for (const Output &output : outputs) {
    std::string place = output.path;
    if (!isSpecialFile(output.path)) {
      // A link keeps pointing at the file, as with any other way of writing.
      SmallString<128> path;
      if (fs::real_path(output.path, path))
        path = output.path;
      place = makeUniquePath(path);
      llvm::sys::RemoveFileOnSignal(place);
      drafts.emplace_back(place, path.str());
    }
    if (std::error_code error = writeFile(place, output.write))
      return cannotWrite(output.path, error.message());
  }
  // A file that is mounted by itself can only be written over.
  for (const auto &[draft, path] : drafts)
    if (fs::rename(draft, path))
      if (std::error_code error = fs::copy_file(draft, path))
        return cannotWrite(path, error.message());
  return Error::success();
}
