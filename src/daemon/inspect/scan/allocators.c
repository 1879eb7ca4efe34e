#include "daemon/inspect/scan/allocators.h"

#include "common/ptrace/remote.h"
#include "daemon/inspect/scan/library.h"
#include "protocol/allocator_notes.h"

#include <stdlib.h>

struct finder {
    struct allocators *out;
    struct freeze *freeze;
    const struct roots *roots;
    const struct memory *memory;
    bool out_of_memory;
};

static void add(struct finder *finder, struct array *spans, uint64_t start, uint64_t end)
{
    finder->out_of_memory |= !spans_add(spans, start, end);
}

static void add_ranges(struct finder *finder, const struct allocator_notes *notes)
{
    struct allocators *out = finder->out;
    size_t count = MIN(notes->range_count, ALLOCATOR_MAX_RANGES);
    if (!count)
        return;
    struct allocator_range *rows = calloc(count, sizeof *rows);
    finder->out_of_memory |= !rows;
    if (!rows)
        return;
    out->is_incomplete |= !memory_read(finder->memory, notes->ranges, rows, count * sizeof *rows);
    add(finder, &out->owned, notes->ranges, notes->ranges + ALLOCATOR_MAX_RANGES * sizeof *rows);
    for (const struct allocator_range *row = rows; row < rows + count; row++) {
        add(finder, row->mapper == MAPPER_UNSURE ? &out->unsure : &out->owned, row->start,
            row->end);
        out->has_built_in |= row->mapper == MAPPER_CALL;
    }
    free(rows);
}

static int by_value(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

static void add_usable_sizes(struct finder *finder, const struct allocator_notes *notes)
{
    struct array *sizes = &finder->out->usable_sizes;
    finder->out->is_incomplete |= notes->lacks_sizes;
    for (size_t i = 0; i < ALLOCATOR_MAX_SIZES; i++) {
        uint64_t size = notes->usable_sizes[i];
        finder->out_of_memory |= size && !array_append(sizes, sizeof size, &size, 1);
    }
    array_sort(sizes, sizeof(uint64_t), by_value);
}

/* A thread's control block has the function that the thread began with, and no other code. */
static bool began_in(const struct finder *finder, const struct frozen_thread *thread,
                     struct span code)
{
    uint64_t words[MEMORY_PAGE / sizeof(uint64_t)];
    size_t size = MIN(finder->freeze->shared->control_block_size, sizeof words);
    if (!memory_read(finder->memory, thread->thread_pointer, words, size))
        return false;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        if (words[i] >= code.start && words[i] < code.end)
            return true;
    }
    return false;
}

static void add_own_threads(struct finder *finder, const struct library *library)
{
    ARRAY_EACH (&finder->freeze->threads, struct frozen_thread, thread) {
        if (!began_in(finder, thread, library->code))
            continue;
        thread->word_count = 0;
        ARRAY_EACH (&finder->roots->ranges, const struct root_range, range) {
            if (range->kind == ROOT_STACK && range->start == thread->stack_pointer)
                add(finder, &finder->out->owned, range->start, range->end);
        }
    }
}

static void add_library(struct finder *finder, uint64_t start, bool is_only_allocator)
{
    struct library library;
    if (!library_read(finder->memory, start, &library))
        return;
    struct array *spans = is_only_allocator ? &finder->out->owned : &finder->out->unsure;
    add(finder, spans, library.data.start, library.data.end);
    ARRAY_EACH (&finder->roots->thread_pointers, const uint64_t, thread) {
        uint64_t tls = *thread + library.tls_offset;
        add(finder, spans, tls, tls + library.tls_size);
    }
    if (is_only_allocator)
        add_own_threads(finder, &library);
}

static void add_libraries(struct finder *finder, uint64_t malloc_module)
{
    const struct array *mappings = &finder->roots->mappings;
    ARRAY_EACH (mappings, const struct remote_mapping, mapping) {
        bool is_only_allocator = is_allocator_library(mapping->path);
        /* A file that is only mapped to be read has no variables after it. */
        const struct remote_mapping *next = remote_mapping_at(mappings, mapping->end);
        bool is_loaded = !mapping->offset && next && next->inode == mapping->inode && next->offset;
        if (is_only_allocator ? is_loaded : mapping->start == malloc_module)
            add_library(finder, mapping->start, is_only_allocator);
    }
}

bool allocators_find(struct allocators *out, struct freeze *freeze, const struct memory *memory,
                     const struct roots *roots)
{
    struct finder finder = {out, freeze, roots, memory, .out_of_memory = false};
    struct allocator_notes notes;
    /* An agent of an earlier version has none. */
    if (!memory_read(memory, freeze->shared->allocator_notes, &notes, sizeof notes))
        return true;
    out->has_cleared = notes.has_cleared;
    out->is_incomplete = notes.lacks_ranges;
    add_ranges(&finder, &notes);
    if (notes.uses_slack)
        add_usable_sizes(&finder, &notes);
    add_libraries(&finder, notes.malloc_module);
    ARRAY_EACH (&roots->thread_pointers, const uint64_t, thread)
        add(&finder, &out->owned, *thread + notes.tls_offset,
            *thread + notes.tls_offset + notes.tls_size);
    spans_sort(&out->owned);
    spans_sort(&out->unsure);
    return !finder.out_of_memory;
}

static bool add_part(struct array *ranges, struct root_range range, uint64_t start, uint64_t end)
{
    range.start = start;
    range.end = end;
    return start >= end || array_append(ranges, sizeof range, &range, 1);
}

bool allocators_remove_roots(const struct allocators *allocators, struct roots *roots)
{
    const struct array *owned = &allocators->owned;
    struct array kept = {0};
    bool is_whole = true;
    ARRAY_EACH (&roots->ranges, const struct root_range, range) {
        uint64_t at = range->start;
        /* A region that the program has registered is a root wherever it lies. */
        for (size_t i = spans_from(owned, at); !range->copy && i < owned->count; i++) {
            const struct span *hole = ARRAY_AT(owned, struct span, i);
            if (hole->start >= range->end)
                break;
            is_whole &= add_part(&kept, *range, at, hole->start);
            at = hole->end;
        }
        is_whole &= add_part(&kept, *range, at, range->end);
    }
    array_deinit(is_whole ? &roots->ranges : &kept);
    if (is_whole)
        roots->ranges = kept;
    return is_whole;
}

bool allocators_have_blocks(const struct allocators *allocators, const struct blocks *blocks)
{
    ARRAY_EACH (&allocators->owned, const struct span, span) {
        uint32_t index = blocks_from(blocks, span->start);
        if (index < blocks->count && blocks_at(blocks, index).start < span->end)
            return true;
    }
    return false;
}

void allocators_deinit(struct allocators *allocators)
{
    array_deinit(&allocators->owned);
    array_deinit(&allocators->unsure);
    array_deinit(&allocators->usable_sizes);
}
