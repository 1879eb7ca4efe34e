/*
 * One thread's memory of the stacks that it has walked.
 *
 * A walk is a sequence of loads from the stack, and where each goes depends only on what the ones
 * before it found. So if the same slots hold the same values again, it is the same stack, and the
 * loads can be checked all at once instead of being chased. The checks form a trie with compressed
 * paths: runs of checks, joined by edges that say where to go on when a slot holds another value.
 */
#ifndef AGENT_CORE_MEMO_H
#define AGENT_CORE_MEMO_H

#include "common/array.h"
#include "common/macros.h"
#include "common/map.h"
#include "protocol/kinds.h"

enum {
    /* A check is the expected value above the slot, which counts words from the hook's frame. */
    MEMO_SLOT_BITS = 17,
    MEMO_SLOT_MASK = (1 << MEMO_SLOT_BITS) - 1,
    /* A run ends with a check of this slot that must fail. It holds the stack's id, inverted. */
    MEMO_RETURN_SLOT = 1,
    /* An edge is where it starts (a frame's word address, or a check's index) above its target. */
    MEMO_INDEX_BITS = 20,
    MEMO_MAX_CHECKS = 3 * MAX_FRAMES + 1,
    MEMO_INDEX_MASK = (1 << MEMO_INDEX_BITS) - 1,
};

#define MEMO_MISS UINT32_MAX

struct memo {
    struct array checks; /* of uint64_t */
    struct map edges;
    /* The path of the latest search as one run, since a loop will ask for it again. */
    const uint64_t *latest_frame;
    uint64_t latest_return;
    uint64_t latest[MEMO_MAX_CHECKS];
};

/* The run that follows when `value` is found at `from`, or NULL. */
ALWAYS_INLINE const uint64_t *memo_follow(const struct memo *memo, uint64_t from, uint64_t value)
{
    uint64_t edge = map_get(&memo->edges, value ^ from << MEMO_INDEX_BITS);
    if (UNLIKELY(edge >> MEMO_INDEX_BITS != from))
        return NULL;
    return ARRAY_AT(&memo->checks, const uint64_t, edge &MEMO_INDEX_MASK);
}

/* Returns the first check of a run that fails. */
ALWAYS_INLINE const uint64_t *memo_pass(const uint64_t *check, const uint64_t *frame)
{
#pragma GCC unroll 4
    while (frame[*check & MEMO_SLOT_MASK] == *check >> MEMO_SLOT_BITS)
        check++;
    return check;
}

ALWAYS_INLINE uint32_t memo_result(uint64_t check)
{
    return (check & MEMO_SLOT_MASK) == MEMO_RETURN_SLOT ? ~(uint32_t)(check >> MEMO_SLOT_BITS)
                                                        : MEMO_MISS;
}

uint32_t memo_search(struct memo *memo, const uint64_t *frame);

/* `frame` is a frame pointer: it points at the caller's rbp, with the return address above. */
ALWAYS_INLINE uint32_t memo_find(struct memo *memo, const uint64_t *frame)
{
    if (frame == memo->latest_frame && frame[MEMO_RETURN_SLOT] == memo->latest_return) {
        uint32_t stack = memo_result(*memo_pass(memo->latest, frame));
        if (stack != MEMO_MISS)
            return stack;
    }
    return memo_search(memo, frame);
}

/* The check for a load from `slot`; 0 if there can be none, and the walk cannot be remembered. */
static inline uint64_t memo_check(const uint64_t *frame, const uint64_t *slot)
{
    uintptr_t offset = (uintptr_t)slot - (uintptr_t)frame;
    uint64_t words = offset / sizeof *slot;
    if (offset % sizeof *slot || words > MEMO_SLOT_MASK || words == MEMO_RETURN_SLOT ||
        *slot >> (64 - MEMO_SLOT_BITS))
        return 0;
    return *slot << MEMO_SLOT_BITS | words;
}

/* Remembers a walk. `checks` leaves out the first return address, and has room for one more. */
void memo_add(struct memo *memo, const uint64_t *frame, uint64_t *checks, size_t count,
              uint32_t stack);
void memo_deinit(struct memo *memo);

#endif
