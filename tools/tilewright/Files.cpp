//===- Files.cpp - Read inputs, and write outputs all or none -------------===//

#include "Files.h"
#include "tilewright/Support/ReplaceFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using namespace tilewright;
using namespace tilewright::cli;
namespace fs = llvm::sys::fs;

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
cli::readFile(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return llvm::createStringError(path + ": " + buffer.getError().message());
  return std::move(*buffer);
}

static LogicalResult cannotWrite(StringRef path, const Twine &cause) {
  return fail("cannot write " + path + ": " + cause);
}

LogicalResult cli::checkOutputs(ArrayRef<Output> outputs,
                                ArrayRef<std::string> inputs) {
  for (const Output &output : outputs) {
    if (fs::is_directory(output.path))
      return cannotWrite(output.path, "it is a directory");
    for (const std::string &input : inputs)
      if (fs::equivalent(output.path, input))
        return fail("writing " + output.path + " would overwrite the input " +
                    input + "; choose another place for the output");
  }
  return success();
}

static LogicalResult fill(const Output &output, llvm::raw_fd_ostream &stream) {
  output.write(stream);
  stream.flush();
  std::error_code error = stream.error();
  stream.clear_error();
  return error ? cannotWrite(output.path, error.message()) : success();
}

LogicalResult cli::writeOutputs(ArrayRef<Output> outputs) {
  std::vector<std::pair<std::string, fs::TempFile>> pending;
  llvm::scope_exit discard([&] {
    for (auto &[path, file] : pending)
      llvm::consumeError(file.discard());
  });
  for (const Output &output : outputs) {
    if (isSpecialFile(output.path)) {
      std::error_code error;
      llvm::raw_fd_ostream stream(output.path, error);
      if (failed(error ? cannotWrite(output.path, error.message())
                       : fill(output, stream)))
        return failure();
      continue;
    }
    // A link keeps pointing at the file, as with any other way of writing.
    SmallString<128> path;
    if (fs::real_path(output.path, path))
      path = output.path;
    auto file = fs::TempFile::create(path + ".%%%%%%.tmp");
    if (!file)
      return cannotWrite(output.path, toString(file.takeError()));
    llvm::raw_fd_ostream stream(file->FD, /*shouldClose=*/false);
    pending.emplace_back(path.str(), std::move(*file));
    if (failed(fill(output, stream)))
      return failure();
  }
  for (; !pending.empty(); pending.pop_back()) {
    auto &[path, file] = pending.back();
    if (llvm::Error error = file.keep(path))
      return cannotWrite(path, toString(std::move(error)));
  }
  return success();
}
