#include "agent/core/memo.h"

uint32_t memo_search(struct memo *memo, const uint64_t *frame)
{
    uint64_t from = (uintptr_t)frame / sizeof *frame;
    uint64_t value = frame[MEMO_RETURN_SLOT];
    uint64_t *path = memo->latest;
    memo->latest_frame = NULL;
    for (const uint64_t *check; (check = memo_follow(memo, from, value));) {
#pragma GCC unroll 4
        while ((value = frame[*check & MEMO_SLOT_MASK]) == *check >> MEMO_SLOT_BITS)
            *path++ = *check++;
        uint32_t stack = memo_result(*check);
        if (stack != MEMO_MISS) {
            *path = *check;
            memo->latest_frame = frame;
            memo->latest_return = frame[MEMO_RETURN_SLOT];
            return stack;
        }
        *path++ = value << MEMO_SLOT_BITS | (*check & MEMO_SLOT_MASK);
        from = (uint64_t)(check - (const uint64_t *)memo->checks.items);
    }
    return MEMO_MISS;
}

void memo_add(struct memo *memo, const uint64_t *frame, uint64_t *checks, size_t count,
              uint32_t stack)
{
    uint64_t from = (uintptr_t)frame / sizeof *frame;
    uint64_t value = frame[MEMO_RETURN_SLOT];
    /* Such a frame could not be told from an index, or would not fit in an edge. */
    if (from <= MEMO_INDEX_MASK || from >> (64 - MEMO_INDEX_BITS))
        return;
    if (memo->checks.count + count >= MEMO_INDEX_MASK)
        memo_deinit(memo);
    /* Index 0 stays unused, since an edge from there would look like no edge. */
    if (!array_reach(&memo->checks, sizeof *checks, 0))
        return;

    size_t known = 0;
    for (const uint64_t *check; (check = memo_follow(memo, from, value));) {
        for (; known < count && *check == checks[known]; check++)
            known++;
        if (known == count || (*check & MEMO_SLOT_MASK) != (checks[known] & MEMO_SLOT_MASK))
            return;
        from = (uint64_t)(check - (const uint64_t *)memo->checks.items);
        value = checks[known++] >> MEMO_SLOT_BITS;
    }

    checks[count] = ~(uint64_t)stack << MEMO_SLOT_BITS | MEMO_RETURN_SLOT;
    uint64_t edge = from << MEMO_INDEX_BITS | memo->checks.count;
    if (array_append(&memo->checks, sizeof *checks, checks + known, count + 1 - known))
        map_put(&memo->edges, value ^ from << MEMO_INDEX_BITS, edge);
}

void memo_deinit(struct memo *memo)
{
    memo->latest_frame = NULL;
    array_deinit(&memo->checks);
    map_deinit(&memo->edges);
}
