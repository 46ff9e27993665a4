//===- sanitizers.c - Options that every fuzzer needs ---------------------===//

/// LLVM's archives are not instrumented, so they would use memory that our
/// copies of their allocators have poisoned.
__attribute__((visibility("default"))) const char *
__asan_default_options(void) {
  return "allow_user_poisoning=0:handle_abort=1:handle_sigill=1";
}
