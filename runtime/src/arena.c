//===- arena.c - Allocations that are freed together ----------------------===//

#include "arena.h"

#include <stdint.h>
#include <stdlib.h>

struct ArenaBlock {
  struct ArenaBlock *older;
  max_align_t items[];
};

void *twi_arena_alloc(Arena *arena, size_t count, size_t size) {
  if (count > (SIZE_MAX - sizeof(struct ArenaBlock)) / size)
    return NULL;
  struct ArenaBlock *block = calloc(1, sizeof *block + count * size);
  if (!block)
    return NULL;
  block->older = arena->newest;
  arena->newest = block;
  return block->items;
}

void twi_arena_free(Arena *arena) {
  while (arena->newest) {
    struct ArenaBlock *block = arena->newest;
    arena->newest = block->older;
    free(block);
  }
}
