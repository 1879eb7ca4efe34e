/*
 * Method calls, as a tree of call paths for each thread. A path that is too deep, or new when the
 * tree is full, hangs from its last caller under a MARK_CUT: its figures and that caller stay
 * exact.
 */
#ifndef DECODE_PROFILE_MANAGED_CALLS_H
#define DECODE_PROFILE_MANAGED_CALLS_H

#include "decode/profile/profile.h"

enum { CALLS_MAX_PATHS = 1 << 20, CALLS_MAX_OPEN = 1 << 20, CALLS_STEP_SIZES = 32 };

struct call_row {
    uint64_t caller; /* an index, below this row's; row 0 is the top of every tree */
    uint64_t location, thread;
    uint64_t stack; /* the same path */
    uint64_t calls, self_ns;
    uint64_t total_ns; /* only of calls that are not inside another of the same method */
};

struct calls {
    struct array paths;

    struct array guesses; /* by path */
    struct map path_ids;
    struct map threads;                        /* struct call_thread, by thread id */
    uint64_t step_counts[CALLS_STEP_SIZES][2]; /* by size and `enters`, since the last settling */
};

/* An ENTER or a LEAVE, in a sixth of an event's size. */
struct call_step {
    uint64_t time_ns;
    uint32_t location; /* as in events */
    bool enters;
    uint8_t encoded_size; /* below CALLS_STEP_SIZES */
};

extern const struct part calls_part;

/* As profile_apply, for steps of one thread. The other events of their time must come first. */
void calls_apply_steps(struct profile *profile, uint32_t thread_id, const struct call_step *steps,
                       size_t count);

#endif
