#include "clients/attach/copies.h"

#include "common/io.h"
#include "common/macros.h"
#include "common/ptrace/remote.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

enum { PAGES_AT_ONCE = 64, BUDGET_BYTES = 64 << 20, MAX_GUARD_BYTES = 64 << 10 };

struct search {
    const struct attach_addresses *addresses;
    int memory, pagemap;
    int64_t budget;
    const char *function;
    uint64_t found_at;
};

static const char *function_at(const struct attach_addresses *addresses, uint64_t word)
{
    return word == addresses->malloc    ? "malloc"
           : word == addresses->calloc  ? "calloc"
           : word == addresses->realloc ? "realloc"
           : word == addresses->free    ? "free"
                                        : NULL;
}

static void search_pages(struct search *search, uint64_t start, size_t count)
{
    static uint64_t words[PAGES_AT_ONCE * (PAGE_BYTES / sizeof(uint64_t))];
    const struct attach_addresses *addresses = search->addresses;
    ssize_t size = pread(search->memory, words, count * PAGE_BYTES, (off_t)start);
    search->budget -= (int64_t)count * PAGE_BYTES;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *words && !search->function; i++) {
        const char *function = function_at(addresses, words[i]);
        search->found_at = start + (size_t)i * sizeof *words;
        if (function &&
            (search->found_at < addresses->agent_start || search->found_at >= addresses->agent_end))
            search->function = function;
    }
}

/* Only pages that are present, so that none is brought in for our sake. */
static void search_mapping(struct search *search, const struct remote_mapping *mapping)
{
    uint64_t pages[PAGES_AT_ONCE];
    for (uint64_t at = mapping->start; at < mapping->end && search->budget > 0 && !search->function;
         at += (uint64_t)PAGES_AT_ONCE * PAGE_BYTES) {
        size_t count = (mapping->end - at) / PAGE_BYTES;
        count = MIN(count, PAGES_AT_ONCE);
        search->budget -= PAGE_BYTES;
        if (pread(search->pagemap, pages, count * sizeof *pages,
                  (off_t)(at / PAGE_BYTES * sizeof *pages)) <= 0)
            return;
        for (size_t first = 0, end; first < count && !search->function; first = end + 1) {
            for (end = first; end < count && pages[end] & PAGE_IS_PRESENT;)
                end++;
            if (end > first)
                search_pages(search, at + first * PAGE_BYTES, end - first);
        }
    }
}

/* Stacks are full of leftovers, the loader's among them. */
static bool is_stack(const struct remote_mapping *mapping, const struct remote_mapping *below)
{
    return strcmp(mapping->path, "[stack]") == 0 || (below && !below->readable && !below->inode &&
                                                     below->end - below->start <= MAX_GUARD_BYTES);
}

static int open_file(pid_t pid, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void search_all(struct search *search, const struct array *mappings, bool variables)
{
    const struct remote_mapping *allocator = remote_mapping_at(mappings, search->addresses->malloc);
    ARRAY_EACH (mappings, const struct remote_mapping, mapping) {
        const struct remote_mapping *below = remote_mapping_at(mappings, mapping->start - 1);
        /* Variables that start as zeros lie just above a module's others. */
        bool has_variables = mapping->inode || (below && below->inode && below->writable);
        if (allocator && mapping->writable && !mapping->shared && has_variables == variables &&
            mapping->inode != allocator->inode && !is_stack(mapping, below))
            search_mapping(search, mapping);
    }
}

bool copies_find(struct host *host, const struct attach_addresses *addresses, struct error *warning)
{
    if (!addresses->malloc)
        return false;
    struct search search = {addresses, open_file(host->alive, "mem"),
                            open_file(host->alive, "pagemap"), .budget = BUDGET_BYTES};
    search_all(&search, &host->mappings, true);
    search_all(&search, &host->mappings, false);
    io_close(&search.memory);
    io_close(&search.pagemap);
    if (search.function)
        error_format(warning, 0,
                     "the program copied the address of %s before the attach (to 0x%" PRIx64
                     "), and calls "
                     "through such a copy are not seen; 'tapline run' sees them",
                     search.function, search.found_at);
    return search.function;
}
