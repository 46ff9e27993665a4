//===- capacity.h - The most that a module may hold -----------------------===//
// The compiler uses this too, to refuse a kernel that would not load.

#ifndef TILEWRIGHT_RUNTIME_CAPACITY_H
#define TILEWRIGHT_RUNTIME_CAPACITY_H

/// A launch keeps its state on the stack, in arrays of these sizes.
enum {
  MAX_TENSOR_RANK = 5,
  MAX_ARGUMENTS = 64,
  MAX_PARAMS = 256,
  MAX_TENSOR_MAPS = 32,
  MAX_VARIANTS = 1024
};

#endif // TILEWRIGHT_RUNTIME_CAPACITY_H
