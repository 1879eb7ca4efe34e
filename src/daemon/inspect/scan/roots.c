#include "daemon/inspect/scan/roots.h"

#include "common/glibc/malloc.h"
#include "common/glibc/threads.h"
#include "common/io.h"
#include "common/map.h"
#include "common/procfs/maps.h"
#include "common/procfs/stat.h"
#include "common/ptrace/remote.h"
#include "daemon/inspect/scan/thread_stacks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOT_A_ROOT ROOT_KIND_COUNT
/* Even to ask which pages of a larger mapping are in use would take too long. */
#define MAX_MAPPING (UINT64_C(1) << 40)

/* Shared memory must be read during the pause, and when large it is data for other processes. */
enum { MAX_SHARED_KIB = 16 << 10 };

enum { MAX_LAST_THREADS = 1 << 15 };

enum { HAS_DATA = 1, NOT_FORKED = 2, IS_OURS = 4 };

struct finder {
    const struct freeze *freeze;
    struct memory *memory;
    bool heap_is_unknown;
    uint64_t tls_size, control_block_size;
    struct thread_stacks stacks;
    size_t threads_without_stack;
    struct array mappings;
    struct map traits;    /* by the start of a mapping */
    struct array patches; /* root ranges that take the place of parts of mappings */
    struct array dead;
    const struct array *own_mappings;
    struct array thread_pointers;
    bool out_of_memory, has_large_shared;
};

static void note_traits(void *context, const struct maps_entry *entry)
{
    struct finder *finder = context;
    const char *flags = entry->flags;
    bool is_shared = strstr(flags, " sh");
    bool is_device = strstr(flags, " io") || strstr(flags, " pf");
    bool has_data = entry->private_bytes ||
                    (is_shared && entry->resident_bytes &&
                     entry->resident_bytes / 1024 <= MAX_SHARED_KIB && strstr(flags, " wr"));
    bool is_ours = strstr(flags, " wf") || (strstr(flags, " dc") && strstr(flags, " dd"));
    finder->has_large_shared |= is_shared && entry->resident_bytes && strstr(flags, " wr") &&
                                !has_data && !is_device && !is_ours;
    unsigned traits = (has_data && !is_device ? HAS_DATA : 0U) |
                      (is_shared || strstr(flags, " dc") ? NOT_FORKED : 0U) |
                      (is_ours ? IS_OURS : 0U);
    finder->out_of_memory |= traits && !map_put(&finder->traits, entry->start, traits);
}

static int read_traits(struct finder *finder, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/smaps", pid);
    struct maps_buffer buffer;
    return maps_read(path, &buffer, note_traits, finder);
}

static void patch(struct finder *finder, uint64_t start, uint64_t end, enum root_kind kind,
                  pid_t thread)
{
    struct root_range range = {start, end, kind, .base = start};
    if (thread)
        snprintf(range.name, sizeof range.name, "thread %d", thread);
    finder->out_of_memory |=
        start < end && !array_append(&finder->patches, sizeof range, &range, 1);
}

static void patch_heap(struct finder *finder, uint64_t start, uint64_t end)
{
    patch(finder, start, end, finder->heap_is_unknown ? ROOT_UNKNOWN : NOT_A_ROOT, 0);
}

/* What the program has taken from the break itself is not the allocator's. */
static void patch_break(struct finder *finder, uint64_t start, uint64_t end)
{
    ARRAY_EACH (finder->own_mappings, const struct own_mapping, own) {
        if (own->end > start && own->start < end) {
            patch_heap(finder, start, own->start);
            start = own->end;
        }
    }
    patch_heap(finder, start, end);
}

/* Returns whether the whole mapping is one. */
static bool patch_arenas(struct finder *finder, const struct remote_mapping *mapping)
{
    bool is_one = false;
    for (uint64_t at = (mapping->start + GLIBC_HEAP_SIZE - 1) & -(uint64_t)GLIBC_HEAP_SIZE;
         at < mapping->end; at += GLIBC_HEAP_SIZE) {
        struct glibc_heap heap;
        if (memory_read(finder->memory, at, &heap, sizeof heap) && glibc_is_heap(&heap)) {
            patch_heap(finder, at, at + heap.usable_size);
            is_one |= at == mapping->start && at + heap.usable_size == mapping->end;
        }
    }
    return is_one;
}

/* Without address randomization, the heap's mapping may begin with the program's variables. */
static uint64_t heap_start(pid_t pid)
{
    return stat_read_field(pid, STAT_START_BRK);
}

static uint64_t tls_start(const struct finder *finder, const struct frozen_thread *thread)
{
    return thread->thread_pointer + finder->control_block_size - finder->tls_size;
}

/* Below a stack pointer is only rubbish. A thread that is on another stack may come back to any. */
static void patch_stack(struct finder *finder, const struct frozen_thread *thread, uint64_t start,
                        uint64_t end)
{
    uint64_t low = thread->stack_pointer - start < end - start ? thread->stack_pointer : start;
    struct root_range dead = {start, .end = low};
    finder->out_of_memory |= !array_append(&finder->dead, sizeof dead, &dead, 1);
    patch(finder, start, low, NOT_A_ROOT, 0);
    patch(finder, low, end, ROOT_STACK, thread->tracee.tid);
}

static void patch_first_stack(struct finder *finder, const struct remote_mapping *mapping)
{
    ARRAY_EACH (&finder->freeze->threads, const struct frozen_thread, thread) {
        if (thread->stack_pointer - mapping->start < mapping->end - mapping->start) {
            patch_stack(finder, thread, mapping->start, mapping->end);
            return;
        }
    }
    patch(finder, mapping->start, mapping->end, ROOT_STACK, 0);
}

/* The agent's variables are no roots, or the last lock that it saw could not leak. */
static void patch_storage(struct finder *finder, uint64_t start, uint64_t end,
                          uint64_t thread_pointer, pid_t thread)
{
    const struct shared_scan *shared = finder->freeze->shared;
    uint64_t own = MIN(MAX(thread_pointer + shared->own_tls_offset, start), end);
    uint64_t own_end = own + MIN(shared->own_tls_size, end - own);
    finder->out_of_memory |=
        start < end &&
        !array_append(&finder->thread_pointers, sizeof thread_pointer, &thread_pointer, 1);
    patch(finder, start, own, ROOT_THREAD_LOCAL, thread);
    patch(finder, own, own_end, NOT_A_ROOT, 0);
    patch(finder, own_end, end, ROOT_THREAD_LOCAL, thread);
}

static void patch_thread(struct finder *finder, const struct frozen_thread *thread)
{
    patch_storage(finder, tls_start(finder, thread),
                  thread->thread_pointer + finder->control_block_size, thread->thread_pointer,
                  thread->tracee.tid);
    map_remove(&finder->stacks.starts, thread->thread_pointer);
    uint64_t start;
    if (!thread_stacks_read(&finder->stacks, thread->thread_pointer, &start))
        return;
    if (start)
        patch_stack(finder, thread, start, tls_start(finder, thread));
    else
        finder->threads_without_stack++;
}

/* Gives the set of their thread pointers. */
static struct map read_last_threads(struct finder *finder)
{
    const struct shared_scan *shared = finder->freeze->shared;
    struct map threads = {0};
    uint64_t pointer;
    for (size_t i = 0; i < MIN(shared->last_thread_count, MAX_LAST_THREADS) &&
                       memory_read(finder->memory, shared->last_threads + i * sizeof pointer,
                                   &pointer, sizeof pointer);
         i++)
        finder->out_of_memory |= !map_put(&threads, pointer, true);
    return threads;
}

static bool is_released(const struct finder *finder, uint64_t control_block)
{
    uint64_t words[GLIBC_CONTROL_BLOCK_SEARCHED / sizeof(uint64_t)];
    return memory_read(finder->memory, control_block, words, sizeof words) &&
           glibc_thread_is_released(words, control_block);
}

/*
 * Of a thread that has ended, only what glibc keeps in the control block counts. If it ended while
 * the program was exiting, so do its thread-local variables.
 */
static void patch_threads(struct finder *finder)
{
    thread_stacks_add_listed(&finder->stacks);
    ARRAY_EACH (&finder->freeze->threads, const struct frozen_thread, thread)
        patch_thread(finder, thread);
    struct map last_threads = read_last_threads(finder);
    MAP_EACH (&finder->stacks.starts, dead) {
        if (!dead->value)
            continue;
        uint64_t kept = dead->key;
        uint64_t end = dead->key + finder->control_block_size;
        uint64_t kept_end = end;
        if (map_get(&last_threads, dead->key))
            kept -= finder->tls_size - finder->control_block_size;
        else if (is_released(finder, dead->key))
            kept_end = dead->key + offsetof(struct glibc_control_block, self);
        patch(finder, dead->value, kept, NOT_A_ROOT, 0);
        patch_storage(finder, kept, dead->key, dead->key, 0);
        patch(finder, dead->key, kept_end, ROOT_RUNTIME, 0);
        patch(finder, kept_end, end, NOT_A_ROOT, 0);
    }
    map_deinit(&last_threads);
    finder->out_of_memory |= finder->stacks.out_of_memory;
}

static int by_start(const void *first, const void *second)
{
    const struct root_range *a = first;
    const struct root_range *b = second;
    return COMPARE(a->start, b->start);
}

static bool is_wanted(const struct finder *finder, const struct remote_mapping *mapping)
{
    return (map_get(&finder->traits, mapping->start) & (HAS_DATA | IS_OURS)) == HAS_DATA &&
           strcmp(mapping->path, "/memfd:tapline") != 0;
}

static bool is_unforked(const struct finder *finder, const struct remote_mapping *mapping)
{
    return map_get(&finder->traits, mapping->start) & NOT_FORKED;
}

static void find_patches(struct finder *finder, pid_t pid)
{
    const struct shared_scan *shared = finder->freeze->shared;
    patch(finder, shared->agent_start, shared->agent_end, NOT_A_ROOT, 0);
    ARRAY_EACH (&finder->mappings, const struct remote_mapping, mapping) {
        if (mapping->inode || !is_wanted(finder, mapping) ||
            mapping->end - mapping->start > MAX_MAPPING)
            continue;
        if (strcmp(mapping->path, "[heap]") == 0) {
            uint64_t start = heap_start(pid);
            patch_break(finder, MAX(start, mapping->start), mapping->end);
        } else if (strcmp(mapping->path, "[stack]") == 0) {
            patch_first_stack(finder, mapping);
        } else if (!patch_arenas(finder, mapping)) {
            thread_stacks_add_guarded(&finder->stacks, mapping);
        }
    }
    patch_threads(finder);
    if (finder->patches.count)
        qsort(finder->patches.items, finder->patches.count, sizeof(struct root_range), by_start);
}

static struct root_range describe(const struct finder *finder, const struct remote_mapping *mapping)
{
    struct root_range range = {mapping->start, mapping->end, ROOT_MAPPING, .base = mapping->start};
    /* A module's zeroed variables follow its others, in memory with no name. */
    const struct remote_mapping *file =
        mapping->inode ? mapping : remote_mapping_at(&finder->mappings, mapping->start - 1);
    if (file && file->inode && !file->shared && (file == mapping || file->writable)) {
        const char *name = basename(file->path);
        range.kind = glibc_library_of(name) == GLIBC_LOADER ? ROOT_RUNTIME : ROOT_STATIC;
        range.in_libc = file == mapping && glibc_library_of(name) == GLIBC_LIBC;
        snprintf(range.name, sizeof range.name, "%s", name);
    } else if (*mapping->path) {
        snprintf(range.name, sizeof range.name, "%s", basename(mapping->path));
    } else {
        snprintf(range.name, sizeof range.name, "0x%" PRIx64, mapping->start);
    }
    return range;
}

static void add_range(struct finder *finder, struct roots *out, struct root_range range,
                      uint64_t start, uint64_t end)
{
    range.start = start;
    range.end = end;
    if (start < end && range.kind != NOT_A_ROOT)
        finder->out_of_memory |= !array_append(&out->ranges, sizeof range, &range, 1);
}

static void add_mapping(struct finder *finder, struct root_range whole, size_t *next_patch,
                        struct roots *out)
{
    uint64_t at = whole.start;
    for (; *next_patch < finder->patches.count; ++*next_patch) {
        struct root_range part = *ARRAY_AT(&finder->patches, struct root_range, *next_patch);
        if (part.start >= whole.end)
            break;
        if (part.end <= at)
            continue;
        uint64_t start = MAX(part.start, at);
        add_range(finder, out, whole, at, start);
        at = MIN(part.end, whole.end);
        add_range(finder, out, part, start, at);
        if (part.end > whole.end)
            break;
    }
    add_range(finder, out, whole, at, whole.end);
}

int roots_list_unforked(pid_t pid, struct roots *out)
{
    struct finder finder = {0};
    int rc = remote_read_mappings(pid, &finder.mappings);
    rc = rc < 0 ? rc : read_traits(&finder, pid);
    ARRAY_EACH (&finder.mappings, const struct remote_mapping, mapping) {
        struct root_range range = describe(&finder, mapping);
        if (is_wanted(&finder, mapping) && is_unforked(&finder, mapping))
            finder.out_of_memory |= !array_append(&out->unforked, sizeof range, &range, 1);
    }
    out->skipped_shared |= finder.has_large_shared;
    remote_free_mappings(&finder.mappings);
    map_deinit(&finder.traits);
    return finder.out_of_memory ? -ENOMEM : rc;
}

bool roots_add_region(struct roots *roots, uint64_t start, uint64_t size)
{
    uint64_t mask = sizeof(uint64_t) - 1;
    struct root_range range = {(start + mask) & ~mask, (start + size) & ~mask, ROOT_MAPPING, start,
                               .name = "root region"};
    roots->skipped_some |= size > MAX_MAPPING;
    return range.start >= range.end || size > MAX_MAPPING ||
           array_append(&roots->regions, sizeof range, &range, 1);
}

int roots_copy(struct memory *program, const struct array *ranges, struct roots *roots)
{
    ARRAY_EACH (ranges, const struct root_range, whole) {
        for (struct root_range run = *whole; memory_find_touched(program, &run.start, &run.end);
             run.start = run.end, run.end = whole->end) {
            if (!(run.copy = calloc(1, run.end - run.start)) ||
                !array_append(&roots->ranges, sizeof run, &run, 1)) {
                free(run.copy);
                return -ENOMEM;
            }
            roots->skipped_some |= !memory_read(program, run.start, run.copy, run.end - run.start);
        }
    }
    return 0;
}

void roots_deinit(struct roots *roots)
{
    ARRAY_EACH (&roots->ranges, struct root_range, range)
        free(range->copy);
    array_deinit(&roots->ranges);
    array_deinit(&roots->unforked);
    array_deinit(&roots->regions);
    array_deinit(&roots->dead);
    array_deinit(&roots->own_mappings);
    remote_free_mappings(&roots->mappings);
    array_deinit(&roots->thread_pointers);
}

int roots_find(const struct freeze *freeze, pid_t image, struct memory *memory,
               bool heap_is_unknown, struct roots *out)
{
    struct finder finder = {freeze, memory, .heap_is_unknown = heap_is_unknown,
                            .own_mappings = &out->own_mappings};
    /* These come from the program, which may change them. */
    finder.control_block_size = MIN(freeze->shared->control_block_size, MEMORY_PAGE);
    finder.tls_size = MAX(freeze->shared->tls_size, finder.control_block_size);
    finder.stacks = (struct thread_stacks){memory, &finder.mappings, .tls_size = finder.tls_size};
    pid_t pid = image ? image : freeze_some_thread(freeze);
    int rc = remote_read_mappings(pid, &finder.mappings);
    rc = rc < 0 ? rc : read_traits(&finder, pid);
    find_patches(&finder, pid);
    array_sort(&finder.dead, sizeof(struct root_range), by_start);
    out->dead = finder.dead;
    out->thread_pointers = finder.thread_pointers;
    out->skipped_shared |= finder.has_large_shared;
    /* Only the first thread has a stack that glibc has not made. */
    out->has_unknown_threads = !finder.control_block_size || finder.threads_without_stack > 1;
    size_t next_patch = 0;
    ARRAY_EACH (&finder.mappings, const struct remote_mapping, mapping) {
        struct root_range whole = describe(&finder, mapping);
        if (!is_wanted(&finder, mapping) || (image && is_unforked(&finder, mapping)))
            continue;
        if (whole.end - whole.start > MAX_MAPPING)
            out->skipped_some = true;
        else
            add_mapping(&finder, whole, &next_patch, out);
    }
    if (rc == 0 && !finder.traits.count)
        rc = -ESRCH;
    out->mappings = finder.mappings;
    map_deinit(&finder.traits);
    map_deinit(&finder.stacks.starts);
    array_deinit(&finder.patches);
    return finder.out_of_memory ? -ENOMEM : rc;
}
