/* The agent's memory comes straight from the kernel, and a forked child inherits none of it. */
#include "common/memory.h"

#include "agent/core/agent.h"

#include <sys/mman.h>
#include <threads.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

struct block {
    void *start;
    size_t size;
};

/* Every block, so that a detach can give them all back. Kept only after an attach. */
static PER_IMAGE mtx_t lock;
static PER_IMAGE struct block *blocks;
static PER_IMAGE size_t block_count;
static PER_IMAGE size_t ledger_size;

static void *advise(void *block, size_t size)
{
    if (block == MAP_FAILED)
        return NULL;
    madvise(block, size, MADV_DONTFORK);
    /* The two together tell a scan for pointers that it is ours. */
    madvise(block, size, MADV_DONTDUMP);
    if (size >= HUGE_PAGE_SIZE)
        madvise(block, size, MADV_HUGEPAGE);
    return block;
}

static void *remap(void *block, size_t size, size_t new_size)
{
    if (block && new_size <= PAGE_BYTES)
        return block;
    if (block)
        return advise(mremap(block, size, new_size, MREMAP_MAYMOVE), new_size);
    /* These are hash tables, so every page is about to be touched. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (new_size < HUGE_PAGE_SIZE ? MAP_POPULATE : 0);
    return advise(mmap(NULL, new_size, PROT_READ | PROT_WRITE, flags, -1, 0), new_size);
}

/* A block that cannot be listed is only never given back. */
static void list(void *start, size_t size)
{
    if (!start || !agent_settings.attached)
        return;
    mtx_lock(&lock);
    size_t larger = ledger_size ? 2 * ledger_size : PAGE_BYTES;
    void *grown =
        block_count * sizeof *blocks == ledger_size ? remap(blocks, ledger_size, larger) : NULL;
    if (grown) {
        blocks = grown;
        ledger_size = larger;
    }
    if (block_count * sizeof *blocks < ledger_size)
        blocks[block_count++] = (struct block){start, size};
    mtx_unlock(&lock);
}

static void unlist(const void *start)
{
    if (!start || !agent_settings.attached)
        return;
    mtx_lock(&lock);
    size_t after = block_count;
    while (after && blocks[after - 1].start != start)
        after--;
    if (after)
        blocks[after - 1] = blocks[--block_count];
    mtx_unlock(&lock);
}

void *memory_get(size_t size)
{
    return memory_grow(NULL, 0, size);
}

void *memory_grow(void *block, size_t size, size_t new_size)
{
    unlist(block);
    void *grown = remap(block, size, new_size);
    list(grown ? grown : block, grown ? new_size : size);
    return grown;
}

void memory_put(void *block, size_t size)
{
    unlist(block);
    if (block)
        munmap(block, size);
}

void memory_put_all(void)
{
    for (; block_count; block_count--)
        munmap(blocks[block_count - 1].start, blocks[block_count - 1].size);
    if (blocks)
        munmap(blocks, ledger_size);
    blocks = NULL;
    ledger_size = 0;
}
