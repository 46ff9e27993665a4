//===- Program.cpp - The kernel file or module to work on -----------------===//

#include "Program.h"
#include "Files.h"
#include "tilewright/Driver/TuningFile.h"

using namespace tilewright;
using namespace tilewright::cli;

FailureOr<Program> Program::load(StringRef path,
                                 ArrayRef<std::string> definitions,
                                 bool takesCta) {
  FailureOr<Settings> settings = orFail(parseSettings(definitions));
  if (failed(settings))
    return failure();
  auto file = orFail(readFile(path));
  if (failed(file))
    return failure();

  Program program;
  program.file = std::move(*file);
  StringRef bytes = program.file->getBuffer();
  if (Module::isOne(path, bytes)) {
    if (!settings->empty())
      return fail("-D cannot change " + path + ", which is already compiled; " +
                  "give it with the kernel's .mlir file");
    program.module = orFail(Module::open(path, bytes));
    if (!program.module)
      return failure();
    program.source = program.module->parseSource(llvm::errs());
  } else {
    program.source = KernelSource::parse(path, bytes, *settings, llvm::errs(),
                                         {takesCta, /*context=*/nullptr});
  }
  if (!program.source)
    return failure();
  return program;
}

LogicalResult Program::readTuning(StringRef path, StringRef named,
                                  CompileOptions &options) const {
  if (!named.empty() && failed(orFail(readFile(named))))
    return failure();
  FailureOr<std::vector<TunedChoice>> results = orFail(tilewright::readTuning(
      named.empty() ? getTuningPath(path) : named.str(), *source));
  if (failed(results))
    return failure();
  options.tuned = std::move(*results);
  return success();
}
