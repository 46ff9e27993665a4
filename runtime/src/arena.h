//===- arena.h - Allocations that are freed together ----------------------===//

#ifndef TILEWRIGHT_RUNTIME_ARENA_H
#define TILEWRIGHT_RUNTIME_ARENA_H

#include <stddef.h>

/// A zeroed Arena is empty.
typedef struct Arena {
  struct ArenaBlock *newest;
} Arena;

/// Room for `count` zeroed items of `size` bytes, or NULL if memory runs out.
void *twi_arena_alloc(Arena *arena, size_t count, size_t size);

void twi_arena_free(Arena *arena);

#endif // TILEWRIGHT_RUNTIME_ARENA_H
