//===- Tensor.cpp - Fuzz the readers of .npy and .safetensors -------------===//
// A tensor that is read must come back the same once it is written.

#include "fuzz.h"
#include "tilewright/Tensor/TensorFile.h"

using namespace llvm;
using namespace tilewright;

static std::string save(const HostTensor &tensor, bool asNpy) {
  std::string bytes;
  raw_string_ostream out(bytes);
  asNpy ? writeNpy(out, tensor) : writeSafetensors(out, tensor, "w");
  return bytes;
}

static void check(Expected<HostTensor> tensor, bool isNpy) {
  if (!tensor)
    return REQUIRE(!toString(tensor.takeError()).empty());
  note_accepted();
  std::string bytes = save(*tensor, isNpy);
  std::optional<HostTensor> again = expectedToOptional(
      isNpy ? parseNpy(bytes) : parseSafetensors(bytes, "w"));
  REQUIRE(again && again->getSizes() == tensor->getSizes() &&
          save(*again, isNpy) == bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef bytes(reinterpret_cast<const char *>(data), size);
  check(parseNpy(bytes), /*isNpy=*/true);
  for (StringRef name : {"", "w"})
    check(parseSafetensors(bytes, name), /*isNpy=*/false);
  return 0;
}
