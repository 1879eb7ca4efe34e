/*
 * Puts SGen's moves in the order in which they happened.
 *
 * A forced collection that meets a concurrent one ends that and then collects again, in one pause.
 * SGen reports the collecting thread's moves in batches of 32, which run across the two
 * collections. The moves of its worker, which all belong to the first, follow at the end of the
 * pause. Within one collection order does not matter, since no address is used twice.
 */
#ifndef DECODE_PROFILE_MANAGED_MOVE_ORDER_H
#define DECODE_PROFILE_MANAGED_MOVE_ORDER_H

#include "common/array.h"
#include "decode/event.h"

struct move {
    uint64_t from, to;
    uint64_t serial; /* for the caller's use */
};

/* All zeros is a new one. */
struct move_order {
    bool has_started, has_ended_concurrent; /* in this pause */
    bool defers;                            /* moves must go to move_order_defer */
    struct array moves;
    size_t count_at_end; /* of the second collection */
};

struct move_sink {
    void (*apply)(void *context, const struct move *move);
    /* Whether an object is known at the address. Decides where the moves alone fit two orders. */
    bool (*is_occupied)(void *context, uint64_t address);
    void *context;
};

/* False when out of memory. */
bool move_order_defer(struct move_order *order, struct move move);
/* Takes each `enum gc_phase`. At the end of a pause, it applies the deferred moves. */
void move_order_follow(struct move_order *order, uint64_t phase, struct move_sink sink);
/* Applies the deferred moves now. Call it before a heap walk. */
void move_order_flush(struct move_order *order, struct move_sink sink);
void move_order_deinit(struct move_order *order);

#endif
