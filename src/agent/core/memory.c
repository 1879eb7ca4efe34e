/* The agent's memory comes straight from the kernel, and a forked child inherits none of it. */
#include "common/memory.h"

#include "agent/core/agent.h"

#include <sys/mman.h>

enum { HUGE_PAGE_SIZE = 2 << 20, LEDGER_ROWS = 1 << 16 };

/* A row without a start is free. One without a size too was never used, nor any after it. */
struct row {
    void *_Atomic start;
    _Atomic size_t size;
};

/*
 * Every block, so that a detach can give them all back. Kept only after an attach. It has no lock,
 * because the handler that samples and a collector that has stopped the world need memory too.
 */
static PER_IMAGE struct row *_Atomic ledger;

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

static struct row *open_ledger(void)
{
    struct row *rows = atomic_load(&ledger);
    if (rows)
        return rows;
    size_t size = LEDGER_ROWS * sizeof *rows;
    struct row *fresh =
        advise(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
    if (!fresh || atomic_compare_exchange_strong(&ledger, &rows, fresh))
        return fresh;
    munmap(fresh, size);
    return rows;
}

static bool was_used(const struct row *rows, size_t index)
{
    return rows && index < LEDGER_ROWS && (rows[index].start || rows[index].size);
}

/* A block that cannot be listed is only never given back. */
static void list(void *start, size_t size)
{
    struct row *rows = start && agent_settings.attached ? open_ledger() : NULL;
    for (size_t i = 0; rows && i < LEDGER_ROWS; i++) {
        if (!rows[i].start &&
            atomic_compare_exchange_strong(&rows[i].start, &(void *){NULL}, start)) {
            rows[i].size = size;
            return;
        }
    }
}

static void unlist(const void *start)
{
    struct row *rows = start ? atomic_load(&ledger) : NULL;
    for (size_t i = 0; was_used(rows, i); i++) {
        if (rows[i].start == start) {
            rows[i].start = NULL;
            return;
        }
    }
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
    struct row *rows = atomic_exchange(&ledger, NULL);
    for (size_t i = 0; was_used(rows, i); i++) {
        if (rows[i].start)
            munmap(rows[i].start, rows[i].size);
    }
    if (rows)
        munmap(rows, LEDGER_ROWS * sizeof *rows);
}
