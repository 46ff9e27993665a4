//===- Files.cpp - Read inputs, and write outputs all or none -------------===//

#include "Files.h"
#include "tilewright/Support/ReplaceFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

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

static Error fill(const Output &output, llvm::raw_fd_ostream &stream) {
  output.write(stream);
  stream.flush();
  std::error_code error = stream.error();
  stream.clear_error();
  return error ? cannotWrite(output.path, error.message()) : Error::success();
}

Error cli::writeOutputs(ArrayRef<Output> outputs) {
  std::vector<std::pair<std::string, fs::TempFile>> pending;
  llvm::scope_exit discard([&] {
    for (auto &[path, file] : pending)
      llvm::consumeError(file.discard());
  });
  for (const Output &output : outputs) {
    if (isSpecialFile(output.path)) {
      std::error_code error;
      llvm::raw_fd_ostream stream(output.path, error);
      TRY(error ? cannotWrite(output.path, error.message())
                : fill(output, stream));
      continue;
    }
    // A link keeps pointing at the file, as with any other way of writing.
    SmallString<128> path;
    if (fs::real_path(output.path, path))
      path = output.path;
    fs::TempFile file = TAKE(restate(fs::TempFile::create(path + ".%%%%%%.tmp"),
                                     "cannot write " + output.path + ": "));
    llvm::raw_fd_ostream stream(file.FD, /*shouldClose=*/false);
    pending.emplace_back(path.str(), std::move(file));
    TRY(fill(output, stream));
  }
  for (; !pending.empty(); pending.pop_back()) {
    auto &[path, file] = pending.back();
    if (Error error = file.keep(path))
      return cannotWrite(path, toString(std::move(error)));
  }
  return Error::success();
}
