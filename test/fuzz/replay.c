//===- replay.c - Run files through a target, without libFuzzer -----------===//

#include "fuzz.h"

int main(int argc, char **argv) {
  static uint8_t bytes[1 << 20];
  for (int i = 1; i < argc; ++i) {
    FILE *file = fopen(argv[i], "rb");
    REQUIRE(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    REQUIRE(feof(file));
    fclose(file);
    LLVMFuzzerTestOneInput(bytes, size);
  }
  return 0;
}
