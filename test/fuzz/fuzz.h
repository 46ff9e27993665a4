//===- fuzz.h - What each fuzz target defines and uses --------------------===//

#ifndef TILEWRIGHT_TEST_FUZZ_FUZZ_H
#define TILEWRIGHT_TEST_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/// An assertion that holds in every build type.
#define REQUIRE(condition)                                                     \
  ((condition) ? (void)0                                                       \
               : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__,           \
                          #condition " does not hold"),                        \
                  abort()))

#ifdef __cplusplus
extern "C" {
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#ifdef __cplusplus
}
#endif

/// A target says so when its parser takes an input, which shows that the seeds
/// still reach past the first check.
static inline void note_accepted(void) {
  if (getenv("FUZZ_SHOW_ACCEPTED"))
    puts("accepted");
}

#endif // TILEWRIGHT_TEST_FUZZ_FUZZ_H
