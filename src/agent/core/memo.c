#include "agent/core/memo.h"

#include "common/hash.h"

#include <string.h>

enum { MAX_STACKS_KNOWN = MEMO_LINK_MASK / 2, MAX_PLACE = MEMO_LINK_MASK - MEMO_MAX_SLOTS };

static uint64_t add_shape(struct memo *memo, struct memo_shape shape, const uint32_t *slots)
{
    for (size_t i = 0; i < shape.group_count * MEMO_GROUP; i++)
        shape.reach = slots[i] > shape.reach ? slots[i] : shape.reach;
    size_t header = sizeof shape / sizeof(struct memo_group);
    uint64_t place = memo->shapes.count + header;
    if (!array_reserve(&memo->shapes, sizeof(struct memo_group), header + shape.group_count) ||
        !map_put(&memo->places, shape.seed, place))
        return 0;
    array_append(&memo->shapes, sizeof(struct memo_group), &shape, header);
    array_append(&memo->shapes, sizeof(struct memo_group), slots, shape.group_count);
    return place;
}

struct memo_guess memo_learn(struct memo *memo, const uint64_t *frame, uint32_t *slots,
                             size_t count)
{
    /* With alloca, one stack has any number of shapes and digests. */
    if (memo->shapes.count > MAX_PLACE || memo->stacks.count == MAX_STACKS_KNOWN)
        memo_deinit(memo);
    own_stack_explore(frame);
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
    return (struct memo_guess){digest, place};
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
    memo->previous = NULL;
}
