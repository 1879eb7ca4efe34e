#include "daemon/inspect/scan/thread_stacks.h"

#include "common/glibc/threads.h"

#include <string.h>

/* Looking for guards takes time by size, and a larger mapping is a reserve for some heap. */
#define MAX_SEARCHED_MAPPING (UINT64_C(8) << 30)

enum { MAX_BLANK_IN_FRAME = 32 << 10 };
enum { MAX_SEARCHED_PAGES = 2048, MAX_LISTED = 1 << 22, MAX_LIST_HEADS_SIZE = 64 << 10 };

/* Memory above a guard, up to the next guard or the mapping's end. */
struct guarded {
    uint64_t guard_start, start, end;
};

bool thread_stacks_read(const struct thread_stacks *stacks, uint64_t address, uint64_t *start)
{
    union {
        struct glibc_control_block head;
        uint64_t words[GLIBC_CONTROL_BLOCK_SEARCHED / sizeof(uint64_t)];
    } block;
    if (!memory_read(stacks->memory, address, &block, sizeof block) ||
        !glibc_is_control_block(&block.head, address))
        return false;
    *start = 0;
    for (size_t i = 0; i + 1 < ARRAY_SIZE(block.words) && !*start; i++)
        *start = glibc_stack_start(&block.words[i], address, stacks->tls_size);
    return true;
}

static void add(struct thread_stacks *stacks, uint64_t control_block, uint64_t start)
{
    stacks->out_of_memory |= start && !map_put(&stacks->starts, control_block, start);
}

/* False if the node lies in no control block. */
static bool add_owner_of(struct thread_stacks *stacks, uint64_t node)
{
    uint64_t start;
    for (uint64_t block = node & -(uint64_t)GLIBC_CONTROL_BLOCK_ALIGNMENT;
         node - block < GLIBC_CONTROL_BLOCK_SEARCHED; block -= GLIBC_CONTROL_BLOCK_ALIGNMENT) {
        if (thread_stacks_read(stacks, block, &start)) {
            add(stacks, block, start);
            return true;
        }
    }
    return false;
}

/* A stopped thread may have been changing the list, so one end that leads back is enough. */
static void add_list(struct thread_stacks *stacks, uint64_t head, struct glibc_list_node node)
{
    struct glibc_list_node first;
    struct glibc_list_node last;
    bool is_head =
        (memory_read(stacks->memory, node.next, &first, sizeof first) && first.previous == head) ||
        (memory_read(stacks->memory, node.previous, &last, sizeof last) && last.next == head);
    for (size_t count = 0; is_head && node.next != head && count < MAX_LISTED; count++) {
        atomic_fetch_add(stacks->memory->heartbeat, 1);
        if (!add_owner_of(stacks, node.next) ||
            !memory_read(stacks->memory, node.next, &node, sizeof node))
            break;
    }
}

static void add_lists_in(struct thread_stacks *stacks, const struct remote_mapping *data)
{
    uint64_t words[MAX_LIST_HEADS_SIZE / sizeof(uint64_t)];
    size_t count = MIN(data->end - data->start, sizeof words) / sizeof *words;
    if (!memory_read(stacks->memory, data->start, words, count * sizeof *words))
        return;
    for (size_t i = 0; i + 1 < count; i++) {
        const struct remote_mapping *first = remote_mapping_at(stacks->mappings, words[i]);
        if (first && first != data && remote_mapping_at(stacks->mappings, words[i + 1]))
            add_list(stacks, data->start + i * sizeof *words,
                     (struct glibc_list_node){words[i], words[i + 1]});
    }
}

void thread_stacks_add_listed(struct thread_stacks *stacks)
{
    ARRAY_EACH (stacks->mappings, const struct remote_mapping, mapping) {
        if (mapping->writable && glibc_has_thread_lists(glibc_library_of(mapping->path)))
            add_lists_in(stacks, mapping);
    }
}

static bool is_blank(const struct memory *memory, uint64_t page)
{
    static const char zeros[MEMORY_PAGE];
    char bytes[MEMORY_PAGE];
    return !memory_read(memory, page, bytes, sizeof bytes) || !memcmp(bytes, zeros, sizeof bytes);
}

/*
 * Once its thread has ended, a program may put data in a stack of its own. A thread's frames run
 * down from the top and end in blank pages. What lies below those is data, and so is everything
 * if the pages in use reach the bottom. Returns where the frames end, or 0.
 */
static uint64_t lowest_frame(const struct thread_stacks *stacks, uint64_t bottom, uint64_t top)
{
    uint64_t lowest = top & -(uint64_t)MEMORY_PAGE;
    for (uint64_t page = lowest; page > bottom && lowest - page < MAX_BLANK_IN_FRAME;) {
        page -= MEMORY_PAGE;
        lowest = is_blank(stacks->memory, page) ? lowest : page;
    }
    return lowest > bottom ? lowest : 0;
}

static bool search_page(struct thread_stacks *stacks, struct guarded part, uint64_t page)
{
    _Alignas(struct glibc_control_block) char bytes[MEMORY_PAGE];
    if (!memory_read(stacks->memory, page, bytes, sizeof bytes))
        return false;
    for (size_t at = 0; at < sizeof bytes; at += GLIBC_CONTROL_BLOCK_ALIGNMENT) {
        uint64_t start;
        if (glibc_is_control_block((const void *)(bytes + at), page + at) &&
            thread_stacks_read(stacks, page + at, &start) && start >= part.guard_start &&
            start <= part.start) {
            add(stacks, page + at, lowest_frame(stacks, part.start, page + at));
            return true;
        }
    }
    return false;
}

/* The control block is mostly on top, but the kernel may have joined other memory on above it. */
static void search(struct thread_stacks *stacks, struct guarded part)
{
    if (search_page(stacks, part, part.end - MEMORY_PAGE))
        return;
    size_t searched = 0;
    for (uint64_t page = part.start, end = part.end;
         searched < MAX_SEARCHED_PAGES && memory_find_touched(stacks->memory, &page, &end);
         end = part.end) {
        for (; page < end && searched < MAX_SEARCHED_PAGES; page += MEMORY_PAGE, searched++) {
            if (search_page(stacks, part, page))
                return;
        }
    }
}

static uint64_t skip_pages(struct memory *memory, uint64_t at, uint64_t end, bool guards)
{
    while (at < end && memory_is_guard(memory, at) == guards)
        at += MEMORY_PAGE;
    return at;
}

void thread_stacks_add_guarded(struct thread_stacks *stacks, const struct remote_mapping *mapping)
{
    if (mapping->end - mapping->start > MAX_SEARCHED_MAPPING)
        return;
    const struct remote_mapping *below = remote_mapping_at(stacks->mappings, mapping->start - 1);
    struct guarded part = {below && !below->readable ? below->start : mapping->start,
                           .end = mapping->start};
    for (; part.end < mapping->end; part.guard_start = part.end) {
        part.start = skip_pages(stacks->memory, part.end, mapping->end, true);
        part.end = skip_pages(stacks->memory, part.start, mapping->end, false);
        if (part.guard_start < part.start && part.start < part.end)
            search(stacks, part);
    }
}
