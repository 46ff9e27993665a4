//===- source.h - Read a kernel file, for two targets -----------*- C++ -*-===//

#ifndef TILEWRIGHT_TEST_FUZZ_SOURCE_H
#define TILEWRIGHT_TEST_FUZZ_SOURCE_H

#include "fuzz.h"
#include "tilewright/Source/KernelSource.h"

/// A refusal must come with an error.
inline std::unique_ptr<tilewright::KernelSource>
readSource(llvm::StringRef text, const tilewright::Settings &settings = {}) {
  // Making a context takes longer than most parses, but one only ever grows.
  static std::shared_ptr<mlir::MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 256 == 0)
    context = std::make_shared<mlir::MLIRContext>(
        mlir::MLIRContext::Threading::DISABLED);
  static std::string said;
  static llvm::raw_string_ostream diagnostics(said);
  said.clear();
  auto source = tilewright::KernelSource::parse(
      "k.mlir", text, settings, diagnostics, {/*takesCta=*/true, context});
  REQUIRE(source || llvm::StringRef(said).contains("error: "));
  return source;
}

#endif // TILEWRIGHT_TEST_FUZZ_SOURCE_H
