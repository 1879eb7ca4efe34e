/*
 * Runs a producer and a consumer side by side, on slots that the caller owns and that are used in
 * turn. While no worker is free to consume, the producer's thread does that too.
 */
#ifndef COMMON_RING_H
#define COMMON_RING_H

#include "common/workers.h"

struct ring;

struct ring_ends {
    size_t slots; /* at least two */
    /* Fills slot 0 first, and calls ring_pass for each slot that it has filled. */
    void (*produce)(void *context, struct ring *ring);
    /* Gets the slots in order, one at a time, though not always on the same thread. */
    void (*consume)(void *context, size_t slot);
    void *context;
};

/* Returns once everything has been consumed. `workers` may be NULL. */
void ring_run(struct workers *workers, struct ring_ends ends);
/* Returns the slot to fill next, which the consumer has finished with. */
size_t ring_pass(struct ring *ring);

#endif
