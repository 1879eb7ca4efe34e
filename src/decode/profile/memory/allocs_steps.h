/* The rules for a heap event, shared by the code that applies them in turn and in parallel. */
#ifndef DECODE_PROFILE_MEMORY_ALLOCS_STEPS_H
#define DECODE_PROFILE_MEMORY_ALLOCS_STEPS_H

#include "decode/profile/memory/allocs.h"

struct known_site {
    uint32_t stack; /* as in events */
    uint32_t site;
};

struct freed {
    struct live_block block;
    bool was_temporary;
};

/* What a temporary would be. */
struct last_allocation {
    uint64_t address;
    uint32_t site;
};

struct allocating_thread {
    /* Direct-mapped by stack. It grows with its misses, so a quiet thread's stays small. */
    struct known_site *known;
    uint32_t mask, misses;
    struct last_allocation last;
    struct freed resizing; /* what a realloc in progress has freed */
    uint64_t thinned_bytes;
    bool ignores;
};

/* NULL when out of memory. The next call may move it. */
struct allocating_thread *allocs_thread(struct profile *profile, uint32_t id);
/* The site of an allocation, which is made if need be; 0 when out of memory. */
uint32_t allocs_site_of(struct profile *profile, const struct heap_event *event);

/* Spreads the events over the profile's workers. False, with none applied, if they do not suit
 * that. */
bool allocs_apply_in_parallel(struct profile *profile, const struct heap_event *events,
                              size_t count);

/* 0 if the thread does not have it at hand. */
ALWAYS_INLINE uint32_t thread_known_site(const struct allocating_thread *thread, uint32_t stack)
{
    struct known_site known = thread->known[stack & thread->mask];
    return known.stack == stack ? known.site : 0;
}

/* The site too, since another thread may have freed that block and been given its address. */
ALWAYS_INLINE bool ends_temporary(const struct heap_event *free, uint32_t site,
                                  struct last_allocation last)
{
    return !heap_event_is_late(free) & (last.address == free->address) & (last.site == site);
}

/* Before a site changes: keeps what it held at the latest peak, if this is its first change since.
 */
ALWAYS_INLINE struct site_row *site_after_peak(struct site_row *site, uint64_t peak_number)
{
    if (site->peak_number != peak_number) {
        site->peak_count = site->live_count;
        site->peak_bytes = site->live_bytes;
        site->peak_number = peak_number;
    }
    return site;
}

/* After an allocation. Returns whether it has made a new peak. */
ALWAYS_INLINE bool totals_note_height(struct alloc_totals *totals, uint64_t time_ns)
{
    if (totals->live_bytes <= totals->high_bytes)
        return false;
    totals->high_bytes = totals->live_bytes;
    if (totals->live_bytes <= totals->peak_bytes)
        return false;
    totals->peak_overhead_bytes = totals->overhead_bytes;
    totals->peak_bytes = totals->live_bytes;
    totals->peak_time_ns = time_ns;
    totals->peak_number++;
    return true;
}

#endif
