//===- arc4random.c - What LLVM takes from glibc 2.36 ---------------------===//
// LLVM's archives call it if they were built where it exists, to name temporary
// files. With this one, the compiler's library loads on older systems too.

#include <stdint.h>
#include <sys/random.h>
#include <time.h>

__attribute__((visibility("hidden"))) uint32_t arc4random(void) {
  uint32_t bits = 0;
  if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) == sizeof bits)
    return bits;
  // A name that turns out to be taken is drawn again, so the clock will do.
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint32_t)now.tv_nsec * 2654435761U >> 8;
}
