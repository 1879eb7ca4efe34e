/*
 * Merges lanes whose events interleave, as those of threads that run side by side do. Workers
 * decode a lane each, and then sort a slice of time each. The order is the merger's: by tick, and
 * then by lane.
 */
#ifndef DECODE_STREAM_SORTER_H
#define DECODE_STREAM_SORTER_H

#include "common/workers.h"
#include "decode/packed.h"
#include "decode/stream/lane.h"

enum { SORTER_SLOTS = 4 };

/* Holds only memory, which is kept from one cut to the next. All zeros is a new one. */
struct sorter {
    struct array lanes, slices;
    struct packed_batch decoded, sorted[SORTER_SLOTS];
    size_t capacity;
};

struct sorter_job {
    struct array *lanes; /* of struct lane */
    uint64_t cut;        /* the last tick to take */
    struct tick_scale scale;
    uint64_t time_ns; /* of the latest event, and kept up to date */
    struct workers *workers;
    struct packed_sink sink; /* may be called on another thread, while the next window is sorted */
    bool damaged;            /* set if a lane held something that is not an event */
};

/* Yields all events up to the cut. False, with none taken, if memory is short or lanes too many. */
bool sorter_run(struct sorter *sorter, struct sorter_job *job);
void sorter_deinit(struct sorter *sorter);

#endif
