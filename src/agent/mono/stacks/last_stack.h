/*
 * The frames of a thread's latest stack, outermost first. The next stack mostly has the same outer
 * frames, so its walk can stop as soon as it meets the last stack, provided that the stack slots
 * which the last stack's frames came from still hold the same values. Those loads are independent
 * and cheap.
 */
#ifndef AGENT_MONO_STACKS_LAST_STACK_H
#define AGENT_MONO_STACKS_LAST_STACK_H

#include "agent/core/stacks/walk_x86_64.h"

enum { LAST_STACK_MAX_FRAMES = 3 * MAX_FRAMES };

struct last_stack_frame {
    uintptr_t sp;
    uintptr_t return_address;
    uint64_t needed_bp; /* what rbp must hold for the frames from here outwards; 0 for anything */
    uint64_t hash;      /* of the locations from here outwards */
    uint32_t location;  /* 0 for a native frame */
    uint32_t depth;     /* how many from here outwards have one */
    size_t check_count;
};

struct last_stack_check {
    const uint64_t *slot;
    uint64_t value;
};

/* All zeros is an empty one. Frame 0 stands before the outermost, and stays all zeros. */
struct last_stack {
    size_t top;
    bool is_cut; /* the stack went on beyond the outermost frame */
    struct last_stack_frame frames[1 + LAST_STACK_MAX_FRAMES];
    struct last_stack_check checks[3 * LAST_STACK_MAX_FRAMES];
};

/* A frame that a walk has been through, still to be added. */
struct last_stack_step {
    uintptr_t sp;
    uintptr_t return_address;
    uint64_t used_bp;        /* 0 unless rbp led to the caller */
    uintptr_t saved_bp;      /* the slot of the caller's rbp; 0 if rbp was left alone */
    const uint64_t *context; /* a slot that the location depends on, or NULL */
    uint64_t rule;
    uint32_t location;
};

/* Where a walk has got to in the last stack. Starts as {last->top}. */
struct last_stack_search {
    size_t next;
    uintptr_t stale_slot; /* no frame that lies below it can be met */
};

/* Whether the rest of the walk would be the last stack from frame `search->next` outwards. */
ALWAYS_INLINE bool last_stack_meets(const struct last_stack *last, struct last_stack_search *search,
                                    const struct walk_position *at)
{
    while (search->next && last->frames[search->next].sp < at->sp)
        search->next--;
    const struct last_stack_frame *frame = &last->frames[search->next];
    if (frame->sp != at->sp || frame->return_address != at->return_address ||
        at->sp <= search->stale_slot ||
        (frame->needed_bp && frame->needed_bp != *(const uint64_t *)at->bp_slot))
        return false;
        /* From the inside, so that each slot that is read is known to be on this stack. */
#pragma GCC unroll 4
    for (size_t i = frame->check_count; i-- > 0;) {
        if (*last->checks[i].slot != last->checks[i].value) {
            search->stale_slot = (uintptr_t)last->checks[i].slot;
            return false;
        }
    }
    return true;
}

/* `hash` must be 0 or an earlier result: two plain numbers would only be added, and so collide. */
ALWAYS_INLINE uint64_t last_stack_mix(uint64_t hash, uint64_t location)
{
    hash = (hash + location) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

/* Replaces the frames inside frame `kept` by `steps`, which come innermost first and must fit. */
ALWAYS_INLINE void last_stack_extend(struct last_stack *last, size_t kept,
                                     const struct last_stack_step *steps, size_t count)
{
    struct last_stack_frame *frame = &last->frames[kept];
    struct last_stack_check *check = &last->checks[frame->check_count];
    uint64_t needed_bp = frame->needed_bp;
    uint64_t hash = frame->hash;
    uint32_t depth = frame->depth;
    for (const struct last_stack_step *step = steps + count; step-- > steps; frame++) {
        if (step->saved_bp && needed_bp)
            *check++ = (struct last_stack_check){(const uint64_t *)step->saved_bp, needed_bp};
        if (frame->sp)
            *check++ =
                (struct last_stack_check){(const uint64_t *)frame->sp - 1, frame->return_address};
        if (step->context)
            *check++ = (struct last_stack_check){step->context, *step->context};
        if (step->used_bp || step->saved_bp)
            needed_bp = step->used_bp;
        if (step->location) {
            hash = last_stack_mix(hash, step->location);
            depth++;
        }
        frame[1] = (struct last_stack_frame){
            step->sp, step->return_address,          needed_bp, hash, step->location,
            depth,    (size_t)(check - last->checks)};
    }
    last->top = kept + count;
}

#endif
