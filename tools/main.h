//===- main.h - Where each tool starts ------------------------------------===//
// The tools live in the compiler's shared library, so they share one copy of
// LLVM with each other and with Python.

#ifndef TILEWRIGHT_TOOL_MAIN_H
#define TILEWRIGHT_TOOL_MAIN_H

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): these are C's.
#pragma GCC visibility push(default)
int tilewright_main(int argc, char **argv);
int tilewright_lsp_main(int argc, char **argv);
int tilewright_opt_main(int argc, char **argv);
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif // TILEWRIGHT_TOOL_MAIN_H
