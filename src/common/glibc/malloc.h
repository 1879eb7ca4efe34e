/*
 * glibc's allocator. A scan verifies the arenas as it goes: a block that lies in none that it has
 * recognized makes the heapshot partial.
 */
#ifndef COMMON_GLIBC_MALLOC_H
#define COMMON_GLIBC_MALLOC_H

#include "common/macros.h"

#include <stdbool.h>
#include <stdint.h>

/* The main arena is the break. Each heap of another arena starts at a multiple of this size. */
enum { GLIBC_HEAP_SIZE = 64 << 20, GLIBC_CHUNK_ALIGNMENT = 16 };

/* The start of `heap_info`. 2.35 added a field after these. */
struct glibc_heap {
    uint64_t arena, previous, size, usable_size;
};

/* The arena follows the header of its first heap. */
static inline bool glibc_is_heap(const struct glibc_heap *heap)
{
    return heap->arena && heap->arena % GLIBC_HEAP_SIZE < 2 * sizeof *heap &&
           heap->previous % GLIBC_HEAP_SIZE == 0 && heap->size && heap->size <= heap->usable_size &&
           heap->usable_size <= GLIBC_HEAP_SIZE && heap->usable_size % PAGE_BYTES == 0;
}

/* It adds a word to a block, and rounds that up to 16 bytes and to at least 32. */
ALWAYS_INLINE uint64_t glibc_block_overhead(uint64_t size)
{
    uint64_t chunk = (size + 8 + GLIBC_CHUNK_ALIGNMENT - 1) & -(uint64_t)GLIBC_CHUNK_ALIGNMENT;
    return (chunk < 32 ? 32 : chunk) - size;
}

/* The word before a block has the size of its chunk, and three flags. */
enum { GLIBC_CHUNK_IS_MAPPED = 2, GLIBC_CHUNK_FLAGS = 7 };

/* Of a block that was mapped alone, this is a word too much. */
ALWAYS_INLINE uint64_t glibc_usable_size(const void *block)
{
    return (((const uint64_t *)block)[-1] & ~(uint64_t)GLIBC_CHUNK_FLAGS) - sizeof(uint64_t);
}

/* Whether a new block is from an arena. A rest that is too small for a chunk stays with it. */
ALWAYS_INLINE bool glibc_is_arena_block(const void *block, uint64_t size)
{
    uint64_t least = size + glibc_block_overhead(size) - sizeof(uint64_t);
    return !(((const uint64_t *)block)[-1] & GLIBC_CHUNK_IS_MAPPED) &&
           glibc_usable_size(block) - least <= 2 * (uint64_t)GLIBC_CHUNK_ALIGNMENT;
}

/* Its lists point at the headers of free chunks, which share a word with the block before. */
static inline bool glibc_is_next_chunk(uint64_t block_start, uint64_t block_end, uint64_t pointer)
{
    return pointer != block_start && pointer % GLIBC_CHUNK_ALIGNMENT == 0 &&
           block_end - pointer <= sizeof pointer;
}

/* Outside its arenas, it has only blocks that it mapped alone, at the start of their pages. */
static inline bool glibc_could_be_mapped_alone(uint64_t block_start)
{
    uint64_t offset = block_start % PAGE_BYTES;
    return !(offset & (offset - 1));
}

/* What comes before a block. In a mapped chunk, `previous_size` is the padding before it. */
struct glibc_chunk {
    uint64_t previous_size, size;
};

/* 0 unless the chunk at this address was mapped alone. */
static inline uint64_t glibc_mapped_chunk_end(const struct glibc_chunk *chunk, uint64_t address)
{
    uint64_t end = address + (chunk->size & ~(uint64_t)GLIBC_CHUNK_FLAGS);
    bool is_whole_pages = ((address - chunk->previous_size) | end) % PAGE_BYTES == 0;
    return (chunk->size & GLIBC_CHUNK_FLAGS) == GLIBC_CHUNK_IS_MAPPED && is_whole_pages ? end : 0;
}

/*
 * What holds a lock of the allocator or the loader while it blocks or calls out. These are aliases,
 * because an attach redirects the plain names. Each version lacks a few.
 */
#define GLIBC_LOCKING_FUNCTIONS                                                                    \
    "__libc_malloc", "__libc_free", "__libc_calloc", "__libc_realloc", "__libc_memalign",          \
        "__libc_valloc", "__libc_pvalloc", "__libc_mallopt", "mallinfo", "mallinfo2",              \
        "malloc_trim", "malloc_stats", "malloc_info", "__libc_fork", "__register_atfork",          \
        "dl_iterate_phdr", "exit", "__cxa_finalize", "dlerror", "__vfork", "abort"

#endif
