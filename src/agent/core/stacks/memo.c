#include "agent/core/stacks/memo.h"

#include "common/hash.h"

#include <string.h>

enum { MAX_STACKS_KNOWN = MEMO_LINK_MASK / 2, MAX_PLACE = MEMO_LINK_MASK - MEMO_MAX_SLOTS };

static uint64_t add_shape(struct memo *memo, struct memo_shape shape, const uint32_t *slots)
{
    for (size_t i = 0; i < shape.group_count * MEMO_GROUP; i++)
        shape.reach = MAX(slots[i], shape.reach);
    size_t header = sizeof shape / sizeof(struct memo_group);
    uint64_t place = memo->shapes.count + header;
    if (!array_reserve(&memo->shapes, sizeof(struct memo_group), header + shape.group_count) ||
        !map_put(&memo->places, shape.seed, place))
        return 0;
    array_append(&memo->shapes, sizeof(struct memo_group), &shape, header);
    array_append(&memo->shapes, sizeof(struct memo_group), slots, shape.group_count);
    return place;
}

/*
 * Reads the shape's slots for as long as each new page is one that an equal walk went on to, which
 * this stack's own walk would then do too. Returns the crossing that is not known, or 0.
 */
static uint64_t unknown_crossing(const struct memo *memo, const struct memo_shape *shape,
                                 const uint64_t *frame)
{
    const uint32_t *slots = (const uint32_t *)(shape + 1);
    uintptr_t page = (uintptr_t)&frame[MEMO_RETURN_SLOT] / PAGE_BYTES;
    uintptr_t last_page = (uintptr_t)&frame[shape->reach] / PAGE_BYTES;
    uint64_t read = shape->seed;
    for (; page < last_page; slots++) {
        if ((uintptr_t)&frame[*slots] / PAGE_BYTES != page && !map_get(&memo->crossings, read | 1))
            return read | 1;
        page = (uintptr_t)&frame[*slots] / PAGE_BYTES;
        read = (read ^ frame[*slots]) * MEMO_FACTOR;
    }
    return 0;
}

bool memo_may_read(const struct memo *memo, const struct memo_shape *shape, const uint64_t *frame)
{
    return !unknown_crossing(memo, shape, frame);
}

struct memo_guess memo_learn(struct memo *memo, const uint64_t *frame, uint32_t *slots,
                             size_t count)
{
    /* With alloca, one stack has any number of shapes and digests. */
    if (memo->shapes.count > MAX_PLACE || memo->stacks.count == MAX_STACKS_KNOWN ||
        memo->crossings.count > MAX_STACKS_KNOWN)
        memo_deinit(memo);
    own_stack_explore(frame, frame + slots[count - 1]);
    while (count % MEMO_GROUP)
        slots[count++] = MEMO_RETURN_SLOT;
    struct memo_shape shape = {.start = memo_start(frame), .group_count = count / MEMO_GROUP};
    shape.seed = hash_bytes(slots, count * sizeof *slots, shape.start);
    uint64_t digest = memo_digest(shape.seed, (struct memo_group *)slots, shape.group_count, frame);
    if (memo->previous)
        __builtin_prefetch(map_home(&memo->stacks, digest));

    uint64_t place = map_get(&memo->places, shape.seed);
    if ((!place && !(place = add_shape(memo, shape, slots))) ||
        !map_put(&memo->latest, shape.start, place))
        return (struct memo_guess){0};
    if (memo->previous)
        memo_link(memo, 0, place);
    const struct memo_shape *kept = memo_shape(memo, place);
    for (uint64_t crossing; !own_stack_holds(frame, frame + kept->reach) &&
                            (crossing = unknown_crossing(memo, kept, frame));) {
        if (!map_put(&memo->crossings, crossing, 1))
            break;
    }
    return (struct memo_guess){digest, .place = place};
}

void memo_add(struct memo *memo, struct memo_guess guess, uint32_t stack)
{
    uint64_t previous = memo->previous ? memo->previous->key : guess.digest;
    /* Until another has come after it, it is its own successor. */
    if (!guess.place ||
        !map_put(&memo->stacks, guess.digest, guess.place << MEMO_STACK_BITS | stack))
        return;
    memo->previous = map_probe(&memo->stacks, previous);
    memo_find(memo, guess);
}

void memo_deinit(struct memo *memo)
{
    array_deinit(&memo->shapes);
    map_deinit(&memo->latest);
    map_deinit(&memo->stacks);
    map_deinit(&memo->places);
    map_deinit(&memo->crossings);
    memo->previous = NULL;
}
