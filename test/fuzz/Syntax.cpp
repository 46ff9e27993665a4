//===- Syntax.cpp - Fuzz the parsers and verifiers of both dialects -------===//
// A kernel that is accepted must print as one that is accepted too.

#include "source.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tilewright;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::unique_ptr<KernelSource> source =
      readSource(llvm::toStringRef(ArrayRef(data, size)));
  if (!source)
    return 0;
  note_accepted();
  std::string printed;
  llvm::raw_string_ostream out(printed);
  source->getKernel()->print(
      out, OpPrintingFlags().assumeVerified().useLocalScope());
  REQUIRE(readSource(printed));
  return 0;
}
