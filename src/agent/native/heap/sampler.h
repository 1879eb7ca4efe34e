/*
 * Picks allocations for --sample and for MODE_THINNED. Each byte is picked with the same chance,
 * independently, so a block of `size` bytes is recorded with probability 1 - exp(-(size + 1) /
 * sample_bytes).
 */
#ifndef AGENT_NATIVE_HEAP_SAMPLER_H
#define AGENT_NATIVE_HEAP_SAMPLER_H

#include "agent/core/session.h"

enum { SAMPLER_PLACES = 1 << 18, SAMPLER_PLACES_IN_A_BIT = 8 };

struct sampler {
    uint64_t bytes_to_skip;
    uint64_t bytes_after_pick; /* what bytes_to_skip was just after the last pick */
    uint64_t session;          /* that it was drawn in; another attach may ask for another mean */
    uint64_t mean;             /* that it was drawn for */
    uint64_t pick_mean; /* that of the last pick, or 0 if that was the session's first mean */
    uint64_t random;    /* 0 before the thread's first allocation */
};

extern INTERNAL THREAD_LOCAL struct sampler sampler;

/* A child inherits it along with the blocks. */
struct sampler_filter {
    /* Whether any of a few neighbouring places is in use. Unlike them, this stays in the cache. */
    _Atomic uint64_t bits[SAMPLER_PLACES / SAMPLER_PLACES_IN_A_BIT / 64];
    _Atomic uint8_t counts[SAMPLER_PLACES]; /* of the picked blocks that hash to each place */
};

extern INTERNAL struct sampler_filter sampler_filter;

ALWAYS_INLINE bool sampler_skips(size_t size)
{
    if (UNLIKELY(size >= sampler.bytes_to_skip || sampler.session != session_serial))
        return false;
    sampler.bytes_to_skip -= size + 1;
    return true;
}

ALWAYS_INLINE bool sampler_has_skipped(void)
{
    return sampler.bytes_to_skip != sampler.bytes_after_pick;
}

ALWAYS_INLINE size_t sampler_place(const void *block)
{
    return ((uintptr_t)block >> 4) % SAMPLER_PLACES;
}

/* Never false for a picked block. */
ALWAYS_INLINE bool sampler_may_hold(const void *block)
{
    size_t bit = sampler_place(block) / SAMPLER_PLACES_IN_A_BIT;
    /* The pick happened before whatever handed this thread the block. */
    uint64_t word = atomic_load_explicit(&sampler_filter.bits[bit / 64], memory_order_relaxed);
    return UNLIKELY(word >> bit % 64 & 1) &&
           atomic_load_explicit(&sampler_filter.counts[sampler_place(block)], memory_order_relaxed);
}

/* For an allocation that sampler_skips did not skip: says if it is picked. */
bool sampler_picks(size_t size);
/* For any allocation that was wanted. If it is picked, remembers it and emits any PICK event. */
bool sampler_keep(const void *block, size_t size);
/* For a free that was wanted: says if the daemon may have the block. */
bool sampler_release(const void *block, uint32_t mode);
void sampler_remember(const void *block);
/* Says if the block had been picked. */
bool sampler_forget(const void *block);

#endif
