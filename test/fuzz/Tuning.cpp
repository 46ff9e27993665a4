//===- Tuning.cpp - Fuzz the reader of tuning results ---------------------===//
// No mutation would find the kernel's digest, so DIGEST stands for it.

#include "fuzz.h"
#include "tilewright/Driver/TuningFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SHA256.h"

using namespace llvm;
using namespace tilewright;

static constexpr StringLiteral kernel = R"(
#BM = #tile.any_of<4, 8>
tile.kernel @k(%x: f32[M, N], %by: f32) {
  tile.grid (%m) to (%M) step (#BM) {}
})";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const KernelSource *source =
      KernelSource::parse("k.mlir", kernel, {}, nulls()).release();
  static const std::string digest =
      toHex(SHA256::hash(arrayRefFromStringRef(kernel)), /*LowerCase=*/true);
  REQUIRE(source);
  std::string text =
      join(split(toStringRef(ArrayRef(data, size)), "DIGEST"), digest);
  Expected<std::vector<TunedChoice>> results = parseTuning(text, *source);
  if (!results)
    REQUIRE(!toString(results.takeError()).empty());
  else if (!results->empty() && source->with(results->front().choice, nulls(),
                                             /*shareContext=*/true))
    note_accepted();
  return 0;
}
