//===- main.c - The executable of the tool that TOOL_MAIN names -----------===//

#include "main.h"

int main(int argc, char **argv) { return TOOL_MAIN(argc, argv); }
