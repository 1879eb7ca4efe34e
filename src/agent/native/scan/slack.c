#include "agent/native/scan/slack.h"

#include "agent/core/modules/dynsym.h"
#include "agent/native/heap/allocator.h"
#include "agent/native/scan/allocator_ranges.h"

#include <malloc.h>

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static __typeof__(malloc_usable_size) *real_usable_size;
static bool is_known, may_ask;

static void find(void)
{
    /* A sanitizer gives no slack, and ends the program if it is asked about its earliest blocks. */
    is_known = !dynsym_in(allocator_module(), "__sanitizer_print_stack_trace") &&
               dynsym_behind("malloc_usable_size") == allocator_module() && !allocator_is_glibc() &&
               !allocator_is_bypassed();
    real_usable_size = dynsym_next("malloc_usable_size");
}

const struct agent_part slack_part = {.find = find};

bool slack_is_known(void)
{
    return is_known;
}

static void note(uint64_t size)
{
    size_t first = size * GOLDEN_RATIO >> 32;
    for (size_t i = 0; i < ALLOCATOR_MAX_SIZES && !allocator_notes.lacks_sizes; i++) {
        _Atomic uint64_t *slot = &allocator_notes.usable_sizes[(first + i) % ALLOCATOR_MAX_SIZES];
        uint64_t found = *slot;
        if ((!found && atomic_compare_exchange_strong(slot, &found, size)) || found == size)
            return;
    }
    if (!allocator_notes.lacks_sizes)
        allocator_notes.lacks_sizes = true;
}

void slack_note(size_t size, bool is_asked)
{
    if (is_asked && !allocator_notes.uses_slack)
        allocator_notes.uses_slack = true;
    note(size);
}

static size_t noted_size(void *block)
{
    size_t size = real_usable_size(block);
    note(size);
    return size;
}

/* Until its own constructor has run, which is before ours, tcmalloc allocates in order to answer.
 */
__attribute__((constructor)) static void allow_asking(void)
{
    may_ask = true;
}

size_t slack_usable_size(void *block)
{
    return may_ask ? noted_size(block) : 0;
}

EXPORT size_t malloc_usable_size(void *block)
{
    if (UNLIKELY(!real_usable_size))
        thread_ensure_started();
    if (!is_known)
        return real_usable_size(block);
    if (UNLIKELY(!allocator_notes.uses_slack) && thread_slot.state == THREAD_OUTSIDE)
        allocator_notes.uses_slack = true;
    return noted_size(block);
}
