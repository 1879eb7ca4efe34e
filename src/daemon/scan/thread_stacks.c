#include "daemon/scan/thread_stacks.h"

#include "common/glibc/threads.h"

/* A thread that ends gives back all but the top of its stack, so few pages need to be searched. */
enum { MAX_SEARCHED_PAGES = 2048, BLOCK_WORDS = 2048 / sizeof(uint64_t) };

/* Memory above a guard, up to the next guard or the mapping's end. */
struct guarded {
    uint64_t guard_start, start, end;
};

bool thread_stacks_read(const struct memory *memory, uint64_t address, struct thread_stack *out)
{
    union {
        struct glibc_control_block head;
        uint64_t words[BLOCK_WORDS];
    } block;
    if (!memory_read(memory, address, &block, sizeof block) ||
        !glibc_is_control_block(&block.head, address))
        return false;
    *out = (struct thread_stack){.control_block = address};
    for (size_t i = 0; i + 1 < BLOCK_WORDS && !out->start; i++)
        out->start = glibc_stack_start(&block.words[i], address);
    return true;
}

static bool search_page(const struct memory *memory, struct guarded part, uint64_t page,
                        struct thread_stack *out)
{
    _Alignas(struct glibc_control_block) char bytes[MEMORY_PAGE];
    if (!memory_read(memory, page, bytes, sizeof bytes))
        return false;
    for (size_t at = 0; at < sizeof bytes; at += GLIBC_CONTROL_BLOCK_ALIGNMENT) {
        if (glibc_is_control_block((const void *)(bytes + at), page + at) &&
            thread_stacks_read(memory, page + at, out) && out->start >= part.guard_start &&
            out->start <= part.start)
            return true;
    }
    return false;
}

/* The control block is mostly on top, but the kernel may have joined other memory on above it. */
static bool search(struct memory *memory, struct guarded part, struct thread_stack *out)
{
    if (search_page(memory, part, part.end - MEMORY_PAGE, out))
        return true;
    size_t searched = 0;
    for (uint64_t page = part.start, end = part.end;
         searched < MAX_SEARCHED_PAGES && memory_find_touched(memory, &page, &end);
         end = part.end) {
        for (; page < end && searched < MAX_SEARCHED_PAGES; page += MEMORY_PAGE, searched++) {
            if (search_page(memory, part, page, out))
                return true;
        }
    }
    return false;
}

static uint64_t skip_pages(struct memory *memory, uint64_t at, uint64_t end, bool guards)
{
    while (at < end && memory_is_guard(memory, at) == guards)
        at += MEMORY_PAGE;
    return at;
}

bool thread_stacks_find(struct memory *memory, const struct array *mappings,
                        const struct remote_mapping *mapping, struct array *found)
{
    const struct remote_mapping *below = remote_mapping_at(mappings, mapping->start - 1);
    struct guarded part = {below && !below->readable ? below->start : mapping->start,
                           .end = mapping->start};
    for (; part.end < mapping->end; part.guard_start = part.end) {
        part.start = skip_pages(memory, part.end, mapping->end, true);
        part.end = skip_pages(memory, part.start, mapping->end, false);
        struct thread_stack stack;
        if (part.guard_start < part.start && part.start < part.end &&
            search(memory, part, &stack) && !array_append(found, sizeof stack, &stack, 1))
            return false;
    }
    return true;
}
